#include "tests/fuzz/harness.h"

#include "tests/support/check.h"
#include "tests/support/scenario.h"

#include <stdio.h>
#include <string.h>
#include <uv.h>
#include <zlib.h>

enum { LARGEST_SEED_BYTES = 256 * 1024 };

static uint64_t turn; /* a function of the input, so that a finding repeats */

void plant(struct bytes seed)
{
    static unsigned count;
    char path[1024];
    snprintf(path, sizeof path, "%s/seed-%u", getenv("FUZZ_CORPUS"), count++);
    FILE *file = seed.count <= LARGEST_SEED_BYTES ? fopen(path, "wb") : NULL;
    if (file) {
        fwrite(seed.items, 1, seed.count, file);
        fclose(file);
    }
    ARRAY_FREE(&seed);
}

static void drop_repeats(char *text)
{
    for (char *every; (every = strstr(text, " every "));) {
        char *until = strstr(every, " until "), *end = until ? until + strlen(" until ") : NULL;
        if (end && end < every + strcspn(every, "\n"))
            memset(every, ' ', (size_t)(end - every) + strcspn(end, " "));
        text = every + 1;
    }
}

void plant_program(void)
{
    struct bytes elf = {0};
    FILE *small_program = fopen("/bin/true", "rb");
    for (int byte; small_program && (byte = fgetc(small_program)) != EOF;)
        bytes_put_u8(&elf, (uint8_t)byte);
    if (small_program)
        fclose(small_program);
    plant(elf);
}

void each_small_scenario(void (*take)(struct bytes trace))
{
    uv_fs_t listing;
    uv_dirent_t entry;
    uv_fs_scandir(NULL, &listing, TESTS_FOLDER "/scenarios", 0, NULL);
    while (uv_fs_scandir_next(&listing, &entry) == 0) {
        char name[256];
        snprintf(name, sizeof name, "scenarios/%s", entry.name);
        struct bytes text = read_test_file(name);
        drop_repeats((char *)text.items);
        take(synthesize((const char *)text.items));
        ARRAY_FREE(&text);
    }
    uv_fs_req_cleanup(&listing);
}

void exercise(struct rig *rig)
{
    enum { IDLE_TAB = 1, HWP_TAB = 3 };
    unsigned tab = (unsigned)(turn % (rig->view.tab_count + 2));
    if (view_slot_of(&rig->view, rig->model, tab)) {
        rig->view.tab = tab;
        rig->grid.width = 150;
        rig->grid.height = 36;
        rig_screen(rig);
        rig_keys(rig, tab == IDLE_TAB ? "Home n" : tab > HWP_TAB ? "Enter |" : "Down o");
    } else {
        const struct figures *figures =
            model_figures(rig->model, history_span(&rig->model->history));
        report_figures(rig->model, figures, tab % 2 ? REPORT_JSON : REPORT_TEXT);
    }
    rig_close(rig);
}

void exercise_file(const struct bytes *file, enum file_kind kind)
{
    struct rig rig;
    if (file_kind_identify(file->items, MIN(file->count, IDENTIFY_BYTES), &(struct fault){0}) !=
        kind)
        return;
    rig_open(&rig, file, 20, 2);
    exercise(&rig);
}

/* NOLINTBEGIN(readability-identifier-naming): libFuzzer's names */
int LLVMFuzzerInitialize(const int *count, char ***arguments)
{
    (void)count, (void)arguments;
    if (getenv("FUZZ_CORPUS"))
        plant_seeds();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    turn = hash_with(1, crc32(0, data, (uInt)size));
    fuzz(&(struct bytes){(uint8_t *)data, size, size});
    return 0;
}
/* NOLINTEND(readability-identifier-naming) */
