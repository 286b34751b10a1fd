#include "sources/linux/symbols/kernel_printer.h"

#include "decode/support/array.h"
#include "sources/linux/bpf.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* This gives "function+0xoffset/0xsize [module]", or else the bare address. */
static const char format[] = "%pS";

struct exchange {
    uint64_t address;
    char text[600];
};

struct kernel_printer {
    int format, exchange, program;
};

/* The helper takes only a format that can never change. */
static int open_format(void)
{
    int map = bpf_map_open(
        (struct bpf_map_shape){BPF_MAP_TYPE_ARRAY, 4, sizeof format, 1, BPF_F_RDONLY_PROG});
    if (map >= 0 && bpf_map_copy(BPF_MAP_UPDATE_ELEM, map, format) == 0)
        bpf_call(BPF_MAP_FREEZE, &map, sizeof map); /* the verifier notices a failure */
    return map;
}

/* clang-format off */
#define SET(to, constant) {BPF_ALU64 | BPF_MOV, to, .imm = (constant)}
#define POINT(to, map, offset_bytes) \
    {BPF_LD | BPF_DW, to, BPF_PSEUDO_MAP_VALUE, .imm = (map)}, {.imm = (offset_bytes)}
/* clang-format on */

static int load_program(const struct kernel_printer *printer)
{
    const struct bpf_insn code[] = {
        POINT(BPF_REG_1, printer->exchange, offsetof(struct exchange, text)),
        SET(BPF_REG_2, sizeof(struct exchange) - offsetof(struct exchange, text)),
        POINT(BPF_REG_3, printer->format, 0),
        POINT(BPF_REG_4, printer->exchange, offsetof(struct exchange, address)),
        SET(BPF_REG_5, sizeof(uint64_t)),
        {BPF_JMP | BPF_CALL, .imm = BPF_FUNC_snprintf},
        SET(BPF_REG_0, 0),
        {.code = BPF_JMP | BPF_EXIT},
    };
    return bpf_program_load((struct bpf_source){"waketop_names", BPF_PROG_TYPE_RAW_TRACEPOINT,
                                                .code = code, .count = COUNT_OF(code)});
}

struct kernel_printer *kernel_printer_open(void)
{
    struct kernel_printer *printer = array_allocate(1, sizeof *printer);
    printer->format = open_format();
    printer->exchange =
        bpf_map_open((struct bpf_map_shape){BPF_MAP_TYPE_ARRAY, 4, sizeof(struct exchange), 1, 0});
    printer->program = load_program(printer);
    if (printer->program >= 0)
        return printer;
    kernel_printer_close(printer);
    return NULL;
}

void kernel_printer_name(const struct kernel_printer *printer, uint64_t address, char *out,
                         size_t size)
{
    struct exchange exchange = {.address = address};
    union bpf_attr run;
    memset(&run, 0, sizeof run);
    run.test.prog_fd = (uint32_t)printer->program;
    if (bpf_map_copy(BPF_MAP_UPDATE_ELEM, printer->exchange, &exchange) != 0 ||
        bpf_call(BPF_PROG_TEST_RUN, &run, sizeof run) != 0 ||
        bpf_map_copy(BPF_MAP_LOOKUP_ELEM, printer->exchange, &exchange) != 0)
        return;
    const char *end = strstr(exchange.text, "+0x0/"), *module = strstr(exchange.text, " [");
    if (end)
        snprintf(out, size, "%.*s%s%s", (int)(end - exchange.text), exchange.text,
                 module ? "\t" : "", module ? module + 1 : "");
}

void kernel_printer_close(struct kernel_printer *printer)
{
    const int files[] = {printer->program, printer->exchange, printer->format};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (files[i] >= 0)
            close(files[i]);
    free(printer);
}
