#include "sources/linux/bpf.h"

#include "decode/support/text.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel lends the helpers that read memory and print names only under such a licence. */
#define PROGRAM_LICENCE "Dual MIT/GPL"

int bpf_call(enum bpf_cmd command, void *attributes, size_t size_bytes)
{
    int result = (int)syscall(SYS_bpf, command, attributes, size_bytes);
    return result < 0 ? -errno : result;
}

int bpf_map_open(struct bpf_map_shape shape)
{
    union bpf_attr attributes;
    memset(&attributes, 0, sizeof attributes);
    attributes.map_type = shape.type;
    attributes.key_size = shape.key_bytes;
    attributes.value_size = shape.value_bytes;
    attributes.max_entries = shape.capacity;
    attributes.map_flags = shape.flags;
    return bpf_call(BPF_MAP_CREATE, &attributes, sizeof attributes);
}

int bpf_map_copy(enum bpf_cmd command, int map, const void *value)
{
    uint32_t key = 0;
    union bpf_attr attributes;
    memset(&attributes, 0, sizeof attributes);
    attributes.map_fd = (uint32_t)map;
    attributes.key = (uintptr_t)&key;
    attributes.value = (uintptr_t)value;
    return bpf_call(command, &attributes, sizeof attributes);
}

int bpf_program_load(struct bpf_source source)
{
    union bpf_attr attributes;
    memset(&attributes, 0, sizeof attributes);
    attributes.prog_type = source.type;
    attributes.expected_attach_type = source.attach_type;
    attributes.insns = (uintptr_t)source.code;
    attributes.insn_cnt = (uint32_t)source.count;
    attributes.license = (uintptr_t)PROGRAM_LICENCE;
    text_copy(attributes.prog_name, sizeof attributes.prog_name, source.name);
    return bpf_call(BPF_PROG_LOAD, &attributes, sizeof attributes);
}
