/* The bpf system call. Each returns a descriptor or zero, or a negative errno. */
#pragma once

#include "decode/support/basics.h"

#include <linux/bpf.h>

int bpf_call(enum bpf_cmd command, void *attributes, size_t size_bytes);

struct bpf_map_shape {
    uint32_t type, key_bytes, value_bytes, capacity, flags;
};

int bpf_map_open(struct bpf_map_shape shape);
/* For an array of one value. The command is BPF_MAP_LOOKUP_ELEM or BPF_MAP_UPDATE_ELEM. */
int bpf_map_copy(enum bpf_cmd command, int map, const void *value);

struct bpf_source {
    const char *name;
    uint32_t type, attach_type;
    const struct bpf_insn *code;
    size_t count;
};

int bpf_program_load(struct bpf_source source);
