/* The event that carries a thread's PT ring after one of the kernel events chosen to trigger it. */
#pragma once

#include "decode/etw/payload.h"

payload_decoder etw_decode_pt;
