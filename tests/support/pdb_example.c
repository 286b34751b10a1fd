#include "tests/support/pdb_example.h"

enum {
    S_END = 0x6,
    S_THUNK32 = 0x1102,
    S_BLOCK32 = 0x1103,
    S_LDATA32 = 0x110c,
    S_PUB32 = 0x110e,
    S_LPROC32 = 0x110f,
    S_GPROC32 = 0x1110,
    S_LPROCREF = 0x1127,
    S_TRAMPOLINE = 0x112c,
    S_SEPCODE = 0x1132,
    S_LPROC32_ID = 0x1146,
    S_GPROC32_ID = 0x1147,
    S_INLINESITE = 0x114d,
    S_INLINESITE_END = 0x114e,
    S_PROC_ID_END = 0x114f,
    S_LPROC32_DPC = 0x1155,
    S_LPROC32_DPC_ID = 0x1156,
    S_INLINESITE2 = 0x115d,
};

enum {
    LF_MODIFIER = 0x1001,
    LF_FIELDLIST = 0x1203,
    LF_BITFIELD = 0x1205,
    LF_BCLASS = 0x1400,
    LF_INDEX = 0x1404,
    LF_STRUCTURE = 0x1505,
    LF_UNION = 0x1506,
    LF_MEMBER = 0x150d,
    LF_FUNC_ID = 0x1601,
    LF_MFUNC_ID = 0x1602,
    LF_SUBSTR_LIST = 0x1604,
    LF_STRING_ID = 0x1605,
    LF_CLASS2 = 0x1608,
    LF_UNION2 = 0x160a,
    T_INT4 = 0x74,
    FORWARD = 0x80,
    UNIQUE = 0x200,
};

enum { LINES = 0xf2, FILES = 0xf4, INLINEES = 0xf6, IMPORTS = 0xf7, EXPORTS = 0xf8 };
enum { MAIN, OTHER, STRIPPED, LINKER };
enum { CODE = 0x60000020, DATA = 0x40000040, PUBLIC_FUNCTION = 2 };

#define STRUCTURE "22444 2s"
#define MEMBER "2242s"

struct example_ids {
    uint32_t read, size, distant;
};

static void add_section(struct bytes *sections, unsigned rva, unsigned size, unsigned flags)
{
    put_fields(sections, "44 444 4444 4", 0, 0, size, rva, size, 0, 0, 0, 0, flags);
}

static void contribute(struct pdb_plan *plan, unsigned section, unsigned offset, unsigned size,
                       unsigned flags, unsigned compiland)
{
    put_fields(&plan->contributions, "4444444", section, offset, size, flags, compiland, 0, 0);
}

static uint32_t open_procedure(struct bytes *symbols, unsigned kind, unsigned offset, unsigned size,
                               const char *name)
{
    return plan_symbol(symbols, kind, "444 4444 421s", 0, 0, 0, size, 0, 0, 0, offset, 1, 0, name);
}

static uint32_t add_procedure(struct bytes *symbols, unsigned kind, unsigned offset, unsigned size,
                              const char *name)
{
    uint32_t opening = open_procedure(symbols, kind, offset, size, name);
    plan_end(symbols, opening, S_END);
    return opening;
}

static uint32_t open_chunk(struct bytes *symbols, unsigned offset, unsigned owner)
{
    return plan_symbol(symbols, S_SEPCODE, "44 44 44 22", 0, 0, 0x20, 0, offset, owner, 1, 1);
}

static void add_site(struct bytes *symbols, uint32_t inlinee, const char *annotations)
{
    plan_end(symbols, plan_symbol(symbols, S_INLINESITE, "444x", 0, 0, inlinee, annotations),
             S_INLINESITE_END);
}

static void add_kernel_types(struct planned_types *types)
{
    uint32_t forward =
        plan_type(types, LF_UNION, "224 2ss", 0, FORWARD | UNIQUE, 0, 0, "<unnamed-tag>", ".?AT1");
    uint32_t qualified = plan_type(types, LF_MODIFIER, "42", forward, 2);
    uint32_t bits = plan_type(types, LF_BITFIELD, "411", T_INT4, 3, 5);
    uint32_t fields = plan_type(types, LF_FIELDLIST, MEMBER, LF_MEMBER, 3, bits, 4, "Armed");
    plan_type(types, LF_UNION2, "442 2ss", UNIQUE, fields, 1, 8, "<unnamed-tag>", ".?AT1");
    fields = plan_type(types, LF_FIELDLIST, MEMBER, LF_MEMBER, 3, T_INT4, 12, "Armed");
    plan_type(types, LF_UNION, "224 2ss", 1, UNIQUE, fields, 16, "<unnamed-tag>", ".?AT2");

    uint32_t more =
        plan_type(types, LF_FIELDLIST, "224 22s x 224 24s", LF_MEMBER, 3, T_INT4, 0x8002, 0x8100,
                  "Far", "", LF_MEMBER, 3, T_INT4, 0x8004, 0x12340, "Farther");
    fields = plan_type(types, LF_FIELDLIST, MEMBER "x" MEMBER "x" MEMBER "224", LF_MEMBER, 3,
                       T_INT4, 0x24, "Number", "f3f2f1", LF_MEMBER, 3, qualified, 0x40, "", "f1",
                       LF_MEMBER, 3, qualified, 0x80, "Timer", LF_INDEX, 0, more);
    plan_type(types, LF_STRUCTURE, STRUCTURE, 0, FORWARD, 0, 0, 0, 0, "_KPRCB");
    plan_type(types, LF_STRUCTURE, "22444 24s", 5, 0, fields, 0, 0, 0x8004, 0x20000, "_KPRCB");
    plan_type(types, LF_STRUCTURE, STRUCTURE, 0, 0, 0, 0, 0, 0x700, "_KPRCB");
    plan_type(types, LF_STRUCTURE, STRUCTURE, 0, FORWARD, 0, 0, 0, 0, "_OPAQUE");

    /* It is its own base, and its list goes on in itself. */
    uint32_t next = 0x1000 + types->count;
    fields =
        plan_type(types, LF_FIELDLIST, "2242 224", LF_BCLASS, 3, next + 1, 0, LF_INDEX, 0, next);
    plan_type(types, LF_STRUCTURE, STRUCTURE, 1, 0, fields, 0, 0, 8, "Endless");
}

static struct example_ids add_ids(struct pdb_plan *plan)
{
    struct planned_types *ids = &plan->ids;
    struct example_ids made;
    uint32_t class =
        plan_type(&plan->types, LF_CLASS2, "4444 22s", FORWARD, 0, 0, 0, 0, 0, "Buffer");
    uint32_t start = plan_type(ids, LF_STRING_ID, "4s", 0, "app::");
    uint32_t list = plan_type(ids, LF_SUBSTR_LIST, "44", 1, start);
    uint32_t scope = plan_type(ids, LF_STRING_ID, "4s", list, "io");
    made.read = plan_type(ids, LF_FUNC_ID, "44s", scope, 0, "read");
    made.size = plan_type(ids, LF_MFUNC_ID, "44s", class, 0, "size");
    made.distant = plan_type(ids, LF_FUNC_ID, "44s", 0, 0, "distant");
    return made;
}

static void add_parse(struct bytes *symbols, struct example_ids ids)
{
    uint32_t parse = open_procedure(symbols, S_GPROC32_ID, 0x10, 0x100, "parse");
    uint32_t block = plan_symbol(symbols, S_BLOCK32, "44442s", 0, 0, 0x40, 0x20, 1, "");
    /* 0x10 to 0x30 and 0x40 to 0x48, a line on; and 4 to 0xc of the first chunk, three lines on. */
    uint32_t read = plan_symbol(symbols, S_INLINESITE2, "4444x", 0, 0, ids.read, 77,
                                "0602 0c2010 0c0830 0201 0604 0c0804");
    /* With columns: 0x14 to 0x18, two lines back; and to 0x1c, a line on from that, elsewhere. */
    add_site(symbols, ids.size, "0905 0d09 0801 0701 0a02 0605 0314 0500 0b24 0404");
    plan_end(symbols, read, S_INLINESITE_END);
    plan_end(symbols, block, S_END);
    /* The second id from the second exporter: 0x90 to 0x98, 0x4000 lines on. */
    add_site(symbols, 0x80100001, "06c0008000 018080 0310 0408");
    plan_end(symbols, parse, S_PROC_ID_END);

    plan_end(symbols, open_chunk(symbols, 0x800, 0x10), S_END);
    uint32_t second = open_chunk(symbols, 0x820, 0x10);
    add_site(symbols, ids.size, "0c0410");
    plan_end(symbols, second, S_END);
}

static void add_main_lines(struct pdb_plan *plan, struct example_ids ids)
{
    struct bytes *out = &plan->compilands[MAIN].subsections;
    const unsigned main_c = 0, io_h = 24, statement = 0x80000000;
    /* With columns, and out of order. */
    plan_subsection(out, LINES, "4224 444 44 44 44 44 4444 444 44 44 44 444", 0x10, 1, 1, 0x100,
                    main_c, 4, 60, 0x90, statement | 14, 0, statement | 10, 0, statement | 11, 0x10,
                    statement | 12, 1, 1, 1, 1, io_h, 3, 48, 0x60, 70, 0x70, 0xfeefee, 0x78,
                    0xf00f00, 1, 1, 1);
    plan_subsection(out, 0x80000000 | LINES, "x", "ff"); /* to be ignored */
    plan_subsection(out, LINES, "4224 444 44", 0x800, 1, 0, 0x40, main_c, 1, 20, 0, 19);
    plan_subsection(out, LINES, "4224 444 44", 0x140, 1, 0, 0x10, main_c, 1, 20, 0, 30);
    plan_subsection(out, LINES, "4224 444 44", 0x140, 1, 0, 0x10, main_c, 1, 20, 0, 40);
    plan_subsection(out, INLINEES, "4 444 444", 1, ids.size, io_h, 200, 2, main_c, io_h);
    plan_subsection(out, INLINEES, "4 444", 0, ids.read, io_h, 100);
    uint32_t main_name = plan_string(plan, "main.c");
    plan_subsection(out, FILES, "411 4444 2 411 2", main_name, 16, 1, 0, 0, 0, 0, 0,
                    plan_string(plan, "io.h"), 0, 0, 0);
    plan_subsection(out, IMPORTS, "444 4444", main_name, 1, 0, plan_string(plan, "OTHER.OBJ"), 2,
                    0x80001001, 0x80001005);
}

static void add_global(struct pdb_plan *plan, unsigned kind, unsigned section, unsigned offset,
                       const char *name)
{
    put_fields(&plan->globals, "4",
               plan_symbol(&plan->symbol_records, kind, "442s", 0, offset, section, name));
}

static void add_private_code(struct pdb_plan *plan)
{
    struct example_ids ids = add_ids(plan);
    struct bytes *symbols = &plan->compilands[MAIN].symbols;
    contribute(plan, 1, 0x800, 0x40, CODE, MAIN);
    contribute(plan, 1, 0x10, 0x1f0, CODE, MAIN);
    add_parse(symbols, ids);
    add_global(plan, S_LPROCREF, MAIN + 1,
               add_procedure(symbols, S_LPROC32_ID, 0x110, 8, "private_id"), "private_id");
    add_procedure(symbols, S_LPROC32_DPC, 0x120, 8, "parallel");
    add_procedure(symbols, S_LPROC32_DPC_ID, 0x130, 8, "parallel_id");
    add_procedure(symbols, S_GPROC32, 0x140, 0x10, "folded_first");
    add_procedure(symbols, S_GPROC32, 0x140, 0x10, "folded_second");
    uint32_t outer = open_procedure(symbols, S_GPROC32, 0x160, 0x30, "outer");
    add_procedure(symbols, S_LPROC32, 0x170, 0x10, "nested");
    plan_end(symbols, outer, S_END);
    add_main_lines(plan, ids);

    struct bytes *other = &plan->compilands[OTHER].subsections;
    plan_subsection(other, EXPORTS, "44 44", 0x80001001, ids.read, 0x80001005, ids.distant);
    plan_subsection(other, INLINEES, "4 444", 0, ids.distant, 0, 5);
    plan_subsection(other, FILES, "411", plan_string(plan, "other.c"), 0, 0);
}

static void add_public_code(struct pdb_plan *plan)
{
    struct bytes *symbols = &plan->compilands[LINKER].symbols;
    contribute(plan, 1, 0, 0x10, CODE, LINKER);
    contribute(plan, 1, 0x400, 0x80, CODE, STRIPPED);
    contribute(plan, 1, 0x480, 0x20, CODE, STRIPPED);
    contribute(plan, 1, 0x4a0, 0x20, DATA, STRIPPED);
    contribute(plan, 1, 0x500, 0x10, CODE, LINKER);
    contribute(plan, 1, 0x840, 0x20, CODE, LINKER);
    contribute(plan, 3, 0, 0x100, CODE, STRIPPED);
    plan_symbol(symbols, S_TRAMPOLINE, "22 44 22", 0, 5, 5, 0x10, 1, 1);
    plan_symbol(symbols, S_TRAMPOLINE, "22 44 22", 0, 5, 10, 10, 1, 1); /* to itself */
    plan_end(symbols,
             plan_symbol(symbols, S_THUNK32, "444 4221s", 0, 0, 0, 0x500, 1, 6, 0, "Sleep"), S_END);
    plan_end(symbols, open_chunk(symbols, 0x840, 0x400), S_END);

    plan_symbol(&plan->symbol_records, S_PUB32, "442s", PUBLIC_FUNCTION, 0x408, 1, "stale");
    plan_public(plan, PUBLIC_FUNCTION, 1, 0x10, "?parse@@YAXXZ");
    plan_public(plan, PUBLIC_FUNCTION, 1, 0x160, "outer");
    plan_public(plan, 0, 1, 0x400, "??_C@_00@");
    plan_public(plan, PUBLIC_FUNCTION, 1, 0x400, "_KeWait@8");
    plan_public(plan, PUBLIC_FUNCTION, 1, 0x410, "@KfRaise@4");
    plan_public(plan, PUBLIC_FUNCTION, 1, 0x420, "Vector@@16");
    plan_public(plan, 1, 1, 0x430, "?Run@Job@@QAEXXZ");
    plan_public(plan, 0, 1, 0x440, "??_7Job@@6B@");
    plan_public(plan, 0, 1, 0x450, "__label");
    plan_public(plan, 0, 1, 0x4a0, "Table");
    plan_public(plan, 0, 2, 0x20, "KiProcessorBlock");
    plan_public(plan, PUBLIC_FUNCTION, 3, 0x40, "Paged");
    add_global(plan, S_LDATA32, 2, 0x30, "once");
    add_global(plan, S_LDATA32, 2, 0x40, "twice");
    add_global(plan, S_LDATA32, 2, 0x50, "twice");
}

struct pdb_plan pdb_example(void)
{
    struct pdb_plan plan = {.compilands = {[MAIN] = {.name = "main.obj"},
                                           [OTHER] = {.name = "other.obj"},
                                           [STRIPPED] = {.name = "stripped.obj"},
                                           [LINKER] = {.name = "* Linker *"}}};
    add_section(&plan.sections, 0x1000, 0x900, CODE);
    add_section(&plan.sections, 0x2000, 0x100, DATA);
    add_section(&plan.sections, 0x3000, 0x100, CODE);
    add_kernel_types(&plan.types);
    add_private_code(&plan);
    add_public_code(&plan);
    return plan;
}

void pdb_example_add_frames(struct pdb_plan *plan)
{
    /* `KeWait`, and a private function after `__label`. */
    put_fields(&plan->fpo, "4444 4444", 0x1400, 9, 0, 0, 0x1460, 0x10, 0, 0);
    /* `Paged`, and the end of its prologue. */
    put_fields(&plan->frame_data, "4 44444444 44444444", 0, 0x3040, 0x20, 0, 0, 0, 0, 0, 4, 0x3043,
               8, 0, 0, 0, 0, 0, 0);
}

void pdb_example_reorder(struct pdb_plan *plan)
{
    plan->original_sections = plan->sections;
    plan->sections = (struct bytes){0};
    add_section(&plan->sections, 0x1000, 0x8000, CODE);
    /* Two pieces of `parse` change places, a third goes far off, and `private_id` is dropped. */
    put_fields(&plan->omap_to_original, "44 44 44 44 44 44 44 44 44", 0x1100, 0x1400, 0x1110,
               0x1030, 0x1130, 0x1010, 0x1150, 0, 0x1200, 0x1050, 0x12c0, 0x1120, 0x12d0, 0, 0x7000,
               0x2000, 0x7100, 0);
    put_fields(&plan->omap_from_original, "44 44 44 44 44 44 44 44 44 44", 0x1010, 0x1130, 0x1030,
               0x1110, 0x1050, 0x1200, 0x1110, 0, 0x1120, 0x12c0, 0x1130, 0, 0x1400, 0x1100, 0x1410,
               0, 0x2000, 0x7000, 0x2100, 0);
}
