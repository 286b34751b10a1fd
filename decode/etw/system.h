/* Processes, threads, images and processors.
 *
 * Command lines and folders stay out of the facts on purpose: they hold user names and secrets, and
 * facts go into recordings. */
#pragma once

#include "decode/etw/payload.h"
#include "decode/image/module.h"

payload_decoder etw_decode_process, etw_decode_thread, etw_decode_thread_name, etw_decode_image,
    etw_decode_cpu_model, etw_decode_cpu_numbers, etw_decode_cpu_groups, etw_decode_processor_id;

struct etw_process {
    uint32_t pid, parent_pid;
    bool has_ended;
    char name[256];
};

struct etw_image {
    uint32_t pid;
    struct module module; /* its path is the one below */
    char path[2048];
};

/* A driver that loads during the trace is logged under some process. */
static inline uint32_t etw_image_pid(uint64_t base, uint32_t logged_pid)
{
    return is_kernel_address(base) ? 0 : logged_pid;
}

/* For the records of etw_decode_process and etw_decode_image, and for Kernel-Process's images.
 * False when one is cut short. */
bool etw_read_process(const struct etw_record *record, struct etw_process *process);
bool etw_read_image(const struct etw_record *record, struct etw_image *image);
