#include "sources/linux/symbols/kernel_lines.h"

#include "decode/support/text.h"
#include "sources/linux/symbols/elf_file.h"
#include "sources/linux/symbols/kernel_files.h"
#include "sources/symbols/places.h"

#include <limits.h>
#include <sys/utsname.h>

#define UNASKED_LIMIT_BYTES (16 * MIB)

struct kernel_part {
    struct build_identity identity;
    struct symbol_reader reader;
};

static bool lies_in(const char *path, const char *folder)
{
    char real_path[PATH_MAX], real_folder[PATH_MAX];
    return realpath(path, real_path) && realpath(folder, real_folder) &&
           text_starts_with(real_path, real_folder) && strchr("/", real_path[strlen(real_folder)]);
}

/* The search may have found the system's copy of a file that the user named. */
static bool is_named(const char *path, const struct module *module)
{
    const struct symbol_places *places = places_all();
    bool is = false;
    ARRAY_EACH (place, places) {
        if (place->kind == PLACE_FILE)
            is |= elf_file_is_of_build(place->path, module);
        else if (place->kind != PLACE_SERVER)
            is |= lies_in(path, place->path);
    }
    return is;
}

static bool may_read(const char *path, const struct module *module)
{
    struct stat status;
    return (stat(path, &status) == 0 && (size_t)status.st_size <= UNASKED_LIMIT_BYTES) ||
           is_named(path, module);
}

static struct symbol_reader open_part(const char *name, const struct build_identity *identity,
                                      struct fault *problem)
{
    struct utsname system;
    struct symbol_files files;
    struct symbol_reader reader = {0};
    struct module module =
        kernel_files_describe(uname(&system) == 0 ? system.release : "", name, identity);
    search_files(&module, &files, problem);
    const char *largest = files.debug ? files.debug : files.image;
    if (largest && may_read(largest, &module))
        reader = providers_open(&module, &files, problem);
    search_free(&files);
    module_free(&module);
    return reader;
}

/* A module may have been replaced by another build since it was last asked about. */
static struct symbol_reader reader_of_part(struct kernel_lines *lines, const char *name)
{
    const struct module running = {.identity = kernel_files_running_identity(name)};
    struct fault problem = {""};
    if (!module_has_build_id(&running))
        return (struct symbol_reader){0};
    for (size_t i = 0; i < lines->parts.count; i++)
        if (module_build_id_is(&running, &lines->parts.items[i].identity))
            return lines->parts.items[i].reader;
    struct symbol_reader reader = open_part(name, &running.identity, &problem);
    *ARRAY_PUSH(&lines->parts) = (struct kernel_part){running.identity, reader};
    if (!fault_is_set(&lines->problem))
        lines->problem = problem;
    return reader;
}

void kernel_lines_look_up(struct kernel_lines *lines, const char *module, const char *symbol,
                          uint64_t distance, struct symbol_name *name)
{
    struct symbol_reader reader = reader_of_part(lines, module);
    uint64_t offset;
    if (fault_is_set(&lines->problem))
        name->damage = lines->problem.text;
    if (reader.provider && reader.provider->find_symbol &&
        reader.provider->find_symbol(reader.state, symbol, &offset))
        reader.provider->look_up(reader.state, offset + distance, name);
    name->frames.extent = (struct address_range){0}; /* it counts from another base */
}

void kernel_lines_free(struct kernel_lines *lines)
{
    ARRAY_EACH (part, &lines->parts)
        if (part->reader.provider)
            part->reader.provider->close(part->reader.state);
    ARRAY_FREE(&lines->parts);
}
