/* Asks the symbol service for the kernel's routines that the other collectors come across. */
#pragma once

#include "sources/live/collector.h"

extern const struct collector kernel_names_collector;
