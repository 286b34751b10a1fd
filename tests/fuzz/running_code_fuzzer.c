/* What a running process says of its code: an image as it is loaded, and lines of a perf map. */
#include "tests/fuzz/harness.h"

#include "decode/image/loaded.h"
#include "decode/perf/jit_map.h"

#include <stdio.h>

static void measure_name(void *total, struct address_range range, const char *name)
{
    (void)range;
    *(size_t *)total += strlen(name);
}

void fuzz(const struct bytes *input)
{
    struct loaded_image image;
    struct file_view view = view_of(input);
    uint64_t base = 0;
    if (loaded_open(&image, &view, input->count % 2)) {
        loaded_find_base(&image, 0x7f0000002000, 0x2000, &base);
        loaded_list_functions(&image, base, 4096,
                              (struct function_sink){measure_name, &(size_t){0}});
    }
    struct bytes line = {0};
    bytes_put(&line, input->items, MIN(input->count, JIT_MAP_LINE_BYTES));
    bytes_put_u8(&line, 0);
    jit_map_read_line((const char *)line.items, &(struct jit_entry){0});
    ARRAY_FREE(&line);
}

void plant_seeds(void)
{
    static const char *const lines[] = {"7f00 2a JS:*get size file:///a b/c.js?d:7:21",
                                        "0x7f00 0x2a py::main:/a/b.py",
                                        "7f00 2a [JIT] go@a/b/go.rb:3"};
    plant_program();
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        struct bytes line = {0};
        bytes_printf(&line, "%s", lines[i]);
        plant(line);
    }
}
