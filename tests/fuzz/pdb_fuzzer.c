/* PDBs: their identity, code, types and symbols. */
#include "tests/fuzz/harness.h"

#include "decode/image/pdb/pdb.h"
#include "tests/support/pdb_example.h"

static void look_up(struct pdb *pdb, uint64_t offset)
{
    struct source_frames frames = {0};
    struct image_function functions[] = {{0x1408, .size = 0x20}, {0x1490, 0x20, .whole = 0x1400}};
    struct function_table unwinding = {.all = {.items = functions, .count = COUNT_OF(functions)}};
    if (!pdb_look_up(pdb, offset, &frames))
        pdb_correct(pdb, &unwinding, offset, &frames);
    pdb_fell_short(pdb, &(struct fault){0});
    if (frames.extent.to != 0 && !range_holds(frames.extent, offset))
        abort();
    frames_free(&frames);
}

void fuzz(const struct bytes *input)
{
    static const char *const members[] = {NULL, "Armed", "Timer.Armed", "Farther", "None"};
    static const char *const symbols[] = {"KeWait", "private_id", "twice"};
    static const uint64_t stretches[] = {0x1000, 0x1080, 0x1100, 0x1180, 0x1400,
                                         0x1480, 0x1500, 0x1800, 0x3000};
    struct fault fault;
    pdb_read_identity(view_of(input), &(struct build_identity){0}, &fault);
    struct pdb *pdb = pdb_open(view_of(input), &fault);
    if (!pdb)
        return;
    for (size_t i = 0; i < COUNT_OF(stretches); i++)
        for (uint64_t offset = 0; offset < 0x80; offset += 6)
            look_up(pdb, stretches[i] + offset);
    for (size_t i = 0; i < COUNT_OF(members); i++)
        pdb_find_member(pdb, "_KPRCB", members[i], &(uint32_t){0});
    for (size_t i = 0; i < COUNT_OF(symbols); i++)
        pdb_find_symbol(pdb, symbols[i], &(uint64_t){0});
    pdb_close(pdb);
}

void plant_seeds(void)
{
    struct pdb_plan plain = pdb_example(), reordered = pdb_example();
    plant(planned_pdb(&plain));
    pdb_example_add_frames(&reordered);
    pdb_example_reorder(&reordered);
    reordered.is_x86 = reordered.is_scattered = reordered.has_v2_contributions = true;
    plant(planned_pdb(&reordered));
}
