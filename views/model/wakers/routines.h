/* The names of interrupts, DPCs, IPIs and callbacks. */
#pragma once

#include "views/model/model.h"

enum { WAKER_NAME_BYTES = 64 };

struct routine_name {
    enum routine_kind kind;
    /* A driver or an interrupt line. The Linux kernel's own code goes by its function. */
    char module[WAKER_NAME_BYTES];
    char function[WAKER_NAME_BYTES]; /* or module+0xoffset */
    bool has_function;               /* and no offset in its place */
    bool is_profiler;                /* it takes some tool's samples of the CPU */
};

struct routine_name routine_named(const struct model *model, uint32_t id);
const char *routine_kind_name(enum routine_kind kind);

uint32_t model_evidence(const struct model *model);
