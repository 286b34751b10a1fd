/* Names the addresses on standard input through the symbol service, as llvm-symbolizer does.
 *
 *   symbolize FILE [PLACE...]
 *
 * Each address is in hex, as the linker placed it. Each of its frames gives a line with the
 * function and a line with PATH:LINE, innermost first, and an empty line follows the last. */
#include "decode/fact.h"
#include "decode/image/image.h"
#include "sources/files/io.h"
#include "sources/symbols/places.h"
#include "sources/symbols/symbols.h"

#include <inttypes.h>
#include <stdio.h>

static bool read_module(const char *path, struct module *module, struct fault *fault)
{
    uv_stat_t status;
    struct image image = {0};
    uv_file file = io_open_for_reading(path);
    if (file < 0 || io_status(file, &status) != 0)
        return fault_set(fault, "cannot be opened");
    bool is_image = image_open(&image, io_view(&file, status.st_size), false, fault);
    *module =
        (struct module){image.preferred_base, image.size, .path = path, .identity = image.identity};
    image_close(&image);
    io_close(file);
    return is_image;
}

static void print_frames(const struct source_frames *frames)
{
    ARRAY_EACH (frame, frames)
        printf("%s\n%s:%" PRIu32 "\n", frame->function[0] ? frame->function : "??",
               frame->path[0] ? frame->path : "??", frame->line);
    printf("%s\n", frames->count > 0 ? "" : "??\n??:0\n");
}

static void print_notes(struct symbols *symbols)
{
    struct bytes facts = {0};
    struct event fact;
    char text[TEXT_LIMIT_BYTES], last[TEXT_LIMIT_BYTES] = "";
    symbols_take(symbols, &facts);
    for (struct reader reader = bytes_reader(&facts); fact_next(&reader, &fact, text);)
        if (fact.kind == FACT_NOTE)
            memcpy(last, text, sizeof last);
    if (last[0])
        fprintf(stderr, "%s\n", last);
    ARRAY_FREE(&facts);
}

int main(int count, char **arguments)
{
    struct module module;
    struct fault fault = {"no file was given"};
    uv_fs_t real = {0};
    bool is_ready = count >= 2 && uv_fs_realpath(NULL, &real, arguments[1], NULL) >= 0 &&
                    read_module(real.ptr, &module, &fault);
    for (int i = 2; i < count && is_ready; i++)
        is_ready = places_add(arguments[i], &fault);
    if (!is_ready) {
        fprintf(stderr, "symbolize: %s\n", fault.text);
        uv_fs_req_cleanup(&real);
        return 2;
    }
    struct symbols *symbols = symbols_open();
    if (symbols_download(symbols, &module))
        while (!symbols_await(symbols, true, NS_PER_S))
            continue;
    for (char line[64]; fgets(line, sizeof line, stdin);)
        print_frames(&symbols_look_up(symbols, &module, strtoull(line, NULL, 16))->frames);
    print_notes(symbols);
    symbols_close(symbols);
    uv_fs_req_cleanup(&real);
    return 0;
}
