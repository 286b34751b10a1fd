/* The ELF and PE files of --image, and of the modules that get names. */
#include "tests/fuzz/harness.h"

#include "decode/image/elf.h"
#include "decode/image/image.h"
#include "decode/image/reach.h"
#include "tests/support/traced_program.h"

#include <stdio.h>

void fuzz(const struct bytes *input)
{
    struct image image;
    struct function_table functions = {0};
    uint8_t page[CODE_PAGE_BYTES];
    if (image_open(&image, view_of(input), input->count % 2, &(struct fault){0})) {
        image_list_functions(&image, PROGRAM_BASE, &functions);
        functions_settle(&functions);
        image_find_symbol(&image, "main", &(uint64_t){0});
        for (size_t i = 0; i < MIN(functions.all.count, 8); i++)
            reach_from_entry(&image, functions.all.items[i].address - PROGRAM_BASE,
                             functions.all.items[i].size);
        if (image.kind == IMAGE_ELF)
            elf_read_debugging(&image);
        for (size_t i = 0; i < MIN(image.segments.count, 8); i++)
            image_read(&image, PROGRAM_BASE, image.segments.items[i].offset, page, sizeof page);
    }
    image_close(&image);
    functions_free(&functions);
}

void plant_seeds(void)
{
    plant_program();
    plant(program_as_pe());
}
