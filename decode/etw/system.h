/* Processes, threads, images and processors.
 *
 * Command lines and folders are stepped over on purpose: they hold user names and secrets, and
 * whatever is decoded here goes into recordings. */
#pragma once

#include "decode/etw/payload.h"

payload_decoder etw_decode_process, etw_decode_thread, etw_decode_thread_name, etw_decode_image,
    etw_decode_cpu_model, etw_decode_cpu_numbers, etw_decode_cpu_groups, etw_decode_processor_id;
