/* The names of interrupts, DPCs, IPIs and callbacks. */
#pragma once

#include "views/model/model.h"

enum { WAKER_NAME_BYTES = 64, ROUTINE_FUNCTION_BYTES = 256 };

struct routine_name {
    uint32_t id;
    enum routine_kind kind;
    uint64_t key; /* the same for the ids of one routine */
    /* A driver or an interrupt line. The Linux kernel's own code goes by its function. */
    char module[WAKER_NAME_BYTES];
    char function[ROUTINE_FUNCTION_BYTES]; /* or module+0xoffset */
    char line[2 * WAKER_NAME_BYTES];       /* such as "timer.c:120"; empty when not known */
    bool has_function;                     /* and no offset in its place */
    bool has_driver;                       /* as its module */
    bool is_profiler;                      /* it takes some tool's samples of the CPU */
};

struct routine_name routine_named(const struct model *model, uint32_t id);
/* As debuggers write it, such as "nt!KiTimerExpiration". */
void routine_with_module(const struct routine_name *name, char *text, size_t size);
const char *routine_kind_name(enum routine_kind kind);

uint32_t model_evidence(const struct model *model);
