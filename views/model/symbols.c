#include "views/model/symbols.h"

#include "decode/image/address.h"
#include "decode/stacks/tenancy.h"
#include "decode/support/text.h"

#include <inttypes.h>

static const struct fact *find_inlined(const struct fact_table *facts, uint32_t pid,
                                       uint64_t address, unsigned depth)
{
    struct event key = event_make(FACT_INLINED, 0, 0);
    key.inlined.pid = pid;
    key.inlined.address = address;
    key.inlined.depth = (uint8_t)depth;
    return fact_find(facts, &key);
}

/* All but the module, which an inlined function shares with the one that holds it. */
static void set_function(struct code_name *name, const struct frame_name *frame)
{
    text_copy(name->text, sizeof name->text, frame->function);
    text_copy(name->file, sizeof name->file, frame->file);
    name->line = frame->line;
    name->has_function = frame->function[0] != '\0';
    name->has_library_source = frame->is_library;
}

void symbol_name_of(const struct fact_table *facts, uint32_t pid, uint64_t address,
                    bool is_return_address, struct code_name *name)
{
    struct event key = event_make(FACT_SYMBOL, 0, 0);
    key.symbol.pid = pid;
    key.symbol.address = address - is_return_address;
    const struct fact *fact = fact_find(facts, &key);
    struct frame_name frame = {0};
    uint64_t offset = 0;
    if (fact) {
        names_read_frame(&fact->event, fact->text, &frame);
        offset = fact->event.symbol.offset + is_return_address;
    } else if ((fact = fact_find_image(facts, pid, key.symbol.address))) {
        text_copy(frame.module, sizeof frame.module, fact->text);
        offset = address - fact->event.image.base;
    }
    set_function(name, &frame);
    text_copy(name->module, sizeof name->module, frame.module);
    name->is_inlined = false;
    if (!name->has_function)
        address_format(name->text, sizeof name->text, name->module,
                       name->module[0] ? offset : tenancy_plain(address));
}

unsigned symbol_inlined_count(const struct fact_table *facts, uint32_t pid, uint64_t address,
                              bool is_return_address)
{
    unsigned count = 0;
    while (count < INLINED_LIMIT &&
           find_inlined(facts, pid, address - is_return_address, count + 1))
        count++;
    return count;
}

void symbol_inlined_name(const struct fact_table *facts, uint32_t pid, uint64_t address,
                         bool is_return_address, unsigned depth, struct code_name *name)
{
    const struct fact *fact =
        depth > 0 ? find_inlined(facts, pid, address - is_return_address, depth) : NULL;
    struct frame_name frame;
    symbol_name_of(facts, pid, address, is_return_address, name);
    if (!fact)
        return;
    names_read_frame(&fact->event, fact->text, &frame);
    set_function(name, &frame);
    name->is_inlined = true;
    if (!name->has_function)
        text_copy(name->text, sizeof name->text, "(unnamed)");
}

struct source_place symbol_place(const struct code_name *name)
{
    struct source_place place = {""};
    if (name->file[0] && name->line > 0)
        text_append(place.text, sizeof place.text, "%s:%" PRIu32, name->file, name->line);
    return place;
}

/* Windows's debuggers leave out a module's extension, and call its kernel "nt". */
static void put_module(const char *module, char *text, size_t size)
{
    static const char *const kernels[] = {"ntoskrnl.exe", "ntkrnlmp.exe", "ntkrnlpa.exe",
                                          "ntkrpamp.exe", NULL};
    static const char *const extensions[] = {".dll", ".exe", ".sys", NULL};
    const char *dot = strrchr(module, '.');
    if (text_is_among(module, kernels))
        text_copy(text, size, "nt");
    else if (dot && text_is_among(dot, extensions))
        text_copy(text, MIN(size, (size_t)(dot - module) + 1), module);
    else
        text_copy(text, size, module);
}

void symbol_with_module(const struct code_name *name, char *text, size_t size)
{
    bool has_module = name->has_function && strcmp(name->module, "kernel") != 0;
    put_module(has_module ? name->module : "", text, size);
    text_append(text, size, "%s%s", text[0] ? "!" : "", name->text);
}
