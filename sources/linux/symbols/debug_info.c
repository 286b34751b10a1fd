#include "sources/linux/symbols/debug_info.h"

#include "decode/support/bytes.h"
#include "decode/support/text.h"
#include "sources/linux/symbols/debug_sections.h"
#include "sources/linux/symbols/elf_symbols.h"
#include "sources/linux/symbols/unit_index.h"
#include "sources/symbols/stores/system.h"

#include <dwarf.h>
#include <limits.h>

struct debug_unit {
    Dwarf_Die entry;
    bool is_indexed;
    struct unit_index index;
};

struct debug_info {
    const struct elf_file *file;
    char *folder;  /* the file's real one */
    char *package; /* the path that its .dwp would have */
    struct fault *damage;
    struct debug_sections sections;
    uint64_t lowest; /* address of its code */
    ARRAY(struct debug_unit) units;
    struct code_spans spans; /* of the units */
    struct entry_names names;
};

static void note_damage(struct debug_info *info)
{
    if (!fault_is_set(info->damage))
        fault_set(info->damage, "the DWARF in %s is damaged", info->file->name);
}

static const char *text_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr(entry, name, &attribute));
}

static uint64_t lowest_code(const struct elf_file *file)
{
    uint64_t lowest = UINT64_MAX;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf_file_next_section(file, &section, &header);)
        if (header.sh_flags & SHF_EXECINSTR)
            lowest = MIN(lowest, header.sh_addr);
    return lowest;
}

/* In strict DWARF 2, only .debug_aranges tells where a unit with several sections lies. */
static void add_listed_spans(struct debug_info *info, const struct id_map *unplaced)
{
    Dwarf_Aranges *list;
    size_t count;
    if (dwarf_getaranges(info->sections.dwarf, &list, &count) != 0)
        return;
    for (size_t i = 0; i < count; i++) {
        Dwarf_Addr from;
        Dwarf_Word size;
        Dwarf_Off unit;
        if (dwarf_getarangeinfo(dwarf_onearange(list, i), &from, &size, &unit) == 0 &&
            from >= info->lowest && id_map_get(unplaced, unit))
            spans_add(&info->spans, (struct address_range){from, from + size},
                      id_map_get(unplaced, unit) - 1);
    }
}

/* Each unit is asked where it lies, since clang leaves its own out of .debug_aranges. */
static void list_units(struct debug_info *info)
{
    struct id_map unplaced = {0};
    Dwarf_CU *unit = NULL;
    Dwarf_Die entry;
    uint8_t type;
    int end;
    while (!(end = dwarf_get_units(info->sections.dwarf, unit, &unit, NULL, &type, &entry, NULL))) {
        size_t spans_before = info->spans.count;
        if (type == DW_UT_type || type == DW_UT_partial)
            continue;
        if (!entry.addr || dwarf_tag(&entry) == DW_TAG_invalid ||
            !unit_index_add_spans(&info->spans, &entry, info->lowest, info->units.count)) {
            info->spans.count = spans_before;
            note_damage(info);
            continue;
        }
        *ARRAY_PUSH(&info->units) = (struct debug_unit){.entry = entry};
        if (info->spans.count == spans_before)
            id_map_put(&unplaced, dwarf_dieoffset(&entry), (uint32_t)info->units.count);
    }
    if (end < 0 || info->units.count == 0)
        note_damage(info);
    if (unplaced.count > 0)
        add_listed_spans(info, &unplaced);
    id_map_free(&unplaced);
    spans_sort(&info->spans);
}

/* Whether libdw may open `name` as seen from `folder`, which is seen from the file's own. A device
 * or a pipe could act or block. */
static bool may_open(struct debug_info *info, const char *folder, const char *name)
{
    struct bytes path = {0};
    struct stat status;
    if (name[0] != '/' && folder[0] != '/')
        bytes_printf(&path, "%s/", info->folder);
    if (name[0] != '/')
        bytes_printf(&path, "%s/", folder);
    bytes_printf(&path, "%s", name);
    const char *whole = (const char *)path.items;
    bool may =
        stat(whole, &status) != 0 ||
        (S_ISREG(status.st_mode) && (os_may_follow(NULL, whole) ||
                                     debug_sections_refuse_part(info->file, whole, info->damage)));
    ARRAY_FREE(&path);
    return may;
}

/* Only libdw can join the halves of a split unit. It opens whatever has the name that the skeleton
 * gives, beside the file or in the compiler's folder, and takes it if the ids match. */
static bool find_split_unit(struct debug_info *info, Dwarf_Die *skeleton, Dwarf_Die *split)
{
    const char *name = text_of(skeleton, DW_AT_dwo_name);
    const char *compiled_in = text_of(skeleton, DW_AT_comp_dir);
    uint8_t type;
    if (!name && !(name = text_of(skeleton, DW_AT_GNU_dwo_name)))
        return false;
    if (may_open(info, ".", name) && may_open(info, ".", info->package) &&
        (!compiled_in || may_open(info, compiled_in, name)) &&
        dwarf_cu_info(skeleton->cu, NULL, &type, NULL, split, NULL, NULL, NULL) == 0 &&
        (type != DW_UT_skeleton || split->addr))
        return type == DW_UT_skeleton;
    if (fault_is_set(info->damage))
        return false;
    if (stat(info->package, &(struct stat){0}) == 0)
        return fault_set(
            info->damage,
            "%s has part of its DWARF in %s, which cannot be read; keep the .dwo files",
            info->file->name, text_base_name(info->package));
    return fault_set(info->damage,
                     "%s has part of its DWARF in %s, which is missing or of another build",
                     info->file->name, text_base_name(name));
}

static void index_unit(struct debug_info *info, struct debug_unit *unit)
{
    Dwarf_Die split;
    bool is_split = find_split_unit(info, &unit->entry, &split);
    unit->is_indexed = true;
    if (!unit_index_build(&unit->index, is_split ? &split : &unit->entry, info->lowest))
        note_damage(info);
    /* libdw has mapped that file, and the next build may cut it short. So it is read only now. */
    if (is_split)
        ARRAY_EACH (copy, &unit->index.copies)
            unit_index_describe(copy, dwarf_cu_getdwarf(split.cu), &info->names);
}

static const char *find_line(struct debug_info *info, Dwarf_Die *unit, uint64_t address,
                             uint32_t *line)
{
    Dwarf_Lines *rows;
    size_t count;
    int number;
    if (dwarf_hasattr(unit, DW_AT_stmt_list) && dwarf_getsrclines(unit, &rows, &count) != 0)
        note_damage(info);
    Dwarf_Line *row = dwarf_getsrc_die(unit, address);
    if (!row || dwarf_lineno(row, &number) != 0)
        return NULL;
    *line = (uint32_t)MAX(number, 0);
    return dwarf_linesrc(row, NULL, NULL);
}

static const char *path_of_call(Dwarf_Die *unit, const struct function_copy *copy)
{
    Dwarf_Files *files;
    return dwarf_getsrcfiles(unit, &files, NULL) == 0
               ? dwarf_filesrc(files, copy->call_file, NULL, NULL)
               : NULL;
}

static void add_frame(struct source_frames *frames, Dwarf_Die *unit, const char *function,
                      const char *path, uint32_t line)
{
    const char *folder = text_of(unit, DW_AT_comp_dir);
    struct bytes whole = {0};
    if (path && strcmp(path, "???") != 0) { /* libdw's word for none */
        if (path[0] != '/' && folder && folder[0] == '/') {
            bytes_put(&whole, folder, strlen(folder));
            bytes_put_u8(&whole, '/');
        }
        bytes_put(&whole, path, strlen(path) + 1);
    }
    frames_add(frames, elf_symbols_public_name(function), (const char *)whole.items,
               whole.items ? line : 0);
    ARRAY_FREE(&whole);
}

void debug_info_look_up(struct debug_info *info, uint64_t offset, struct source_frames *frames,
                        uint64_t *start)
{
    uint64_t base = info->file->base, address = base + offset;
    const struct code_span *span = spans_find(&info->spans, address);
    if (!span)
        return;
    struct debug_unit *unit = &info->units.items[span->value];
    if (!unit->is_indexed && !info->sections.has_only_lines)
        index_unit(info, unit);
    struct address_range extent;
    uint32_t line = 0;
    const char *path = find_line(info, &unit->entry, address, &line);
    struct function_copy *copy = unit_index_at(&unit->index, address, &extent);
    if (copy)
        frames->extent = (struct address_range){extent.from - base, extent.to - base};
    else if (path)
        add_frame(frames, &unit->entry, "", path, line);
    for (; copy; copy = unit_index_caller(&unit->index, copy)) {
        unit_index_describe(copy, info->sections.dwarf, &info->names);
        add_frame(frames, &unit->entry, copy->name, path, line);
        path = path_of_call(&unit->entry, copy);
        line = copy->call_line;
        *start = unit_index_start(&unit->index, copy) - base;
    }
}

static void set_paths(struct debug_info *info)
{
    char real[PATH_MAX];
    struct bytes package = {0};
    info->folder = text_duplicate(realpath(info->file->path, real) ? real : info->file->path);
    bytes_printf(&package, "%s.dwp", info->folder);
    info->package = (char *)package.items;
    info->folder[text_base_name(info->folder) - info->folder] = '\0';
}

struct debug_info *debug_info_open(struct elf_file *file, const struct module *module,
                                   struct fault *damage)
{
    if (!debug_sections_are_in(file))
        return NULL;
    struct debug_info *info = array_allocate(1, sizeof *info);
    *info = (struct debug_info){file, .damage = damage, .lowest = lowest_code(file)};
    set_paths(info);
    if (!debug_sections_open(&info->sections, file, module, damage)) {
        debug_info_close(info);
        return NULL;
    }
    list_units(info);
    return info;
}

void debug_info_close(struct debug_info *info)
{
    if (!info)
        return;
    ARRAY_EACH (unit, &info->units)
        unit_index_free(&unit->index);
    ARRAY_FREE(&info->units);
    ARRAY_FREE(&info->spans);
    entry_names_free(&info->names);
    debug_sections_close(&info->sections);
    free(info->folder);
    free(info->package);
    free(info);
}
