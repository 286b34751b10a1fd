#include "sources/files/recorded_kernel.h"
#include "decode/support/text.h"
#include "sources/linux/sysfs.h"
#include "sources/linux/tracefs.h"
#include "sources/linux/tracepoint_format.h"

#include <fcntl.h>
#include <limits.h>
#include <regex.h>
#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>

/* From a list in the form of /proc/kallsyms. */
struct recorded_symbols {
    ARRAY(struct listed_symbol {
        uint64_t address;
        size_t name; /* a place in `names`; a module's name follows after a tab, in brackets */
    }) all;          /* by address */
    struct bytes names;
    const struct perf_data *data;
    uint64_t shift; /* from the recorded boot's addresses to the list's, in the kernel proper */
};

/* Of the aliases at one address, the first that is listed comes last. */
static int by_address(const void *a, const void *b)
{
    const struct listed_symbol *one = a, *other = b;
    return one->address != other->address ? ORDER(one->address, other->address)
                                          : ORDER(other->name, one->name);
}

/* Without the right to see them, the addresses read as zero. */
static struct recorded_symbols *read_symbols(const char *path)
{
    struct recorded_symbols *symbols = array_allocate(1, sizeof *symbols);
    FILE *list = fopen(path, "re");
    char *line = NULL, *rest;
    for (size_t capacity = 0; list && getline(&line, &capacity, list) > 0;) {
        uint64_t address = strtoull(line, &rest, 16);
        if (address == 0 || strlen(rest) < 4)
            continue;
        *ARRAY_PUSH(&symbols->all) = (struct listed_symbol){address, symbols->names.count};
        bytes_put(&symbols->names, rest + 3, strcspn(rest + 3, "\n"));
        bytes_put_u8(&symbols->names, 0);
    }
    free(line);
    if (list)
        fclose(list);
    ARRAY_SORT(&symbols->all, by_address);
    return symbols;
}

void os_close_recorded_symbols(struct recorded_symbols *symbols)
{
    if (!symbols)
        return;
    ARRAY_FREE(&symbols->all);
    ARRAY_FREE(&symbols->names);
    free(symbols);
}

/* Zero when there is none. */
static uint64_t address_of(const struct recorded_symbols *symbols, const char *name)
{
    ARRAY_EACH (symbol, &symbols->all)
        if (strcmp((const char *)symbols->names.items + symbol->name, name) == 0)
            return symbol->address;
    return 0;
}

static bool runs_build(const struct module *kernel)
{
    struct bytes notes = {0};
    struct build_identity running = {0};
    int file = open("/sys/kernel/notes", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    sysfs_read_whole(file, &notes);
    close(file);
    identity_read_elf_notes(&running, bytes_reader(&notes));
    ARRAY_FREE(&notes);
    return module_build_id_is(kernel, &running);
}

/* A file that was piped or cut may lack the build id. The kernel must then lie where it lay, which
 * is chosen anew at each boot, and have the same length to the byte. */
static bool lies_as_recorded(const struct perf_data *data, const struct module *kernel,
                             const struct recorded_symbols *running)
{
    struct utsname system;
    char release[sizeof system.release];
    perf_feature_text(&data->features, FEATURE_OS_RELEASE, release, sizeof release);
    if (release[0] && (uname(&system) != 0 || strcmp(release, system.release) != 0))
        return false;
    return address_of(running, data->kernel_symbol) == kernel->base &&
           (address_of(running, "_etext") == module_range(kernel).to ||
            address_of(running, "_edata") == module_range(kernel).to);
}

/* NULL unless the running kernel is the recorded build. */
static struct recorded_symbols *read_running_symbols(const struct perf_data *data)
{
    const struct module *kernel = perf_data_kernel(data);
    if (!kernel || (module_has_build_id(kernel) && !runs_build(kernel)))
        return NULL;
    struct recorded_symbols *symbols = read_symbols("/proc/kallsyms");
    if (module_has_build_id(kernel) || lies_as_recorded(data, kernel, symbols))
        return symbols;
    os_close_recorded_symbols(symbols);
    return NULL;
}

/* `perf record` keeps a copy of each build's symbols, and `perf archive` carries it elsewhere. */
static struct recorded_symbols *read_cached_symbols(const struct perf_data *data)
{
    char path[PATH_MAX] = "";
    const struct module *kernel = perf_data_kernel(data);
    const char *home = getenv("HOME");
    if (!home || !kernel || !module_has_build_id(kernel))
        return NULL;
    text_append(path, sizeof path, "%s/.debug/" PERF_KERNEL_NAME "/", home);
    for (size_t i = 0; i < BUILD_ID_BYTES; i++)
        text_append(path, sizeof path, "%02x", kernel->identity.build_id[i]);
    text_append(path, sizeof path, "/kallsyms");
    return read_symbols(path);
}

/* The copy may be of an earlier boot, so the running kernel is likelier to know the modules. */
struct recorded_symbols *os_open_recorded_symbols(const struct perf_data *data)
{
    for (int is_cached = 0; is_cached < 2; is_cached++) {
        struct recorded_symbols *symbols =
            is_cached ? read_cached_symbols(data) : read_running_symbols(data);
        uint64_t anchor = symbols ? address_of(symbols, data->kernel_symbol) : 0;
        if (anchor) {
            symbols->data = data;
            symbols->shift = anchor - data->kernel_symbol_address;
            return symbols;
        }
        os_close_recorded_symbols(symbols);
    }
    return NULL;
}

/* A module's path is "[name]", or that of its file, which may have a dash for an underscore. */
static bool had_module_at(const struct perf_data *data, const char *module, uint64_t address)
{
    size_t length = strcspn(module, "]");
    ARRAY_EACH (mapping, &data->mappings) {
        const char *path = mapping->module.path;
        const char *name = path[0] == '[' ? path + 1 : text_base_name(path);
        size_t same = 0;
        while (same < length && (name[same] == '-' ? '_' : name[same]) == module[same])
            same++;
        if (mapping->pid == PERF_UNTOLD && same == length && strchr(".]", name[length]) &&
            range_holds(module_range(&mapping->module), address))
            return true;
    }
    return false;
}

/* A module lies elsewhere each time that it is loaded. So the file must have the same one there,
 * and a function of it must start at that very byte. */
bool os_name_recorded_routine(const struct recorded_symbols *symbols, uint64_t address,
                              struct symbol_name *name)
{
    bool is_in_kernel = range_holds(module_range(perf_data_kernel(symbols->data)), address);
    uint64_t listed = is_in_kernel ? address + symbols->shift : address;
    size_t after = ARRAY_UP_TO(&symbols->all, listed);
    if (after == 0 || symbols->all.items[after - 1].address != listed)
        return false;
    const char *function = (const char *)symbols->names.items + symbols->all.items[after - 1].name;
    const char *tab = strstr(function, "\t["), *module = tab ? tab + 2 : "kernel";
    if (tab ? !had_module_at(symbols->data, module, address) : !is_in_kernel)
        return false;
    *name = (struct symbol_name){0};
    text_copy(name->function, MIN(sizeof name->function, strcspn(function, "\t") + 1), function);
    text_copy(name->module, MIN(sizeof name->module, strcspn(module, "]") + 1), module);
    return true;
}

/* One build gives its own tracepoints the same ids at every boot. */
static bool read_running_formats(const struct perf_data *data,
                                 struct tracepoint_format formats[TRACEPOINT_COUNT])
{
    struct recorded_symbols *symbols = read_running_symbols(data);
    int root = symbols ? open("/", O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    os_close_recorded_symbols(symbols);
    if (root < 0)
        return false;
    int tracefs = tracefs_open(root);
    close(root);
    if (tracefs < 0)
        return false;
    bool has_any = false;
    for (enum tracepoint tracepoint = 0; tracepoint < TRACEPOINT_COUNT; tracepoint++)
        has_any |= tracefs_read_format(tracefs, tracepoint, &formats[tracepoint]) == 0;
    close(tracefs);
    return has_any;
}

#define WORD "[A-Za-z_][A-Za-z0-9_]*"
#define BRACKETS "(\\[[A-Za-z0-9_]*])?"
#define FIELD                                                                                      \
    "(\tfield:" WORD "([ *]+" WORD BRACKETS ")+;\toffset:[0-9]+;\tsize:[0-9]+;(\tsigned:[01];)?"   \
    "\n)"
#define FORMAT "^name: " WORD "\nID: [0-9]+\nformat:\n" FIELD "+\n" FIELD "*\nprint fmt:"

/* libtraceevent trusts its text, and one wrong byte can crash it. So it gets only what has the form
 * that the kernel writes. False for anything else. */
static bool parse_format(const regex_t *form, struct reader text, enum tracepoint tracepoint,
                         struct tracepoint_format *format)
{
    struct bytes copy = {0};
    regmatch_t match;
    bytes_printf(&copy, "%.*s", (int)MIN(text.left, 8 * KIB), (const char *)text.next);
    bool is_sound = regexec(form, (const char *)copy.items, 1, &match, 0) == 0;
    if (is_sound) {
        copy.count = (size_t)match.rm_eo;
        tracepoint_format_parse(&copy, tracepoint, format);
    }
    ARRAY_FREE(&copy);
    return is_sound;
}

bool os_read_recorded_formats(const struct perf_data *data,
                              struct tracepoint_format formats[TRACEPOINT_COUNT],
                              struct fault *fault)
{
    regex_t form;
    bool breaks_off = false;
    if (regcomp(&form, FORMAT, REG_EXTENDED) != 0)
        return fault_set(fault, "there is no memory to read it");
    for (enum tracepoint tracepoint = 0; tracepoint < TRACEPOINT_COUNT; tracepoint++) {
        const struct tracepoint_name *name = tracepoint_name(tracepoint);
        struct reader text = perf_format_text(&data->features, name->system, name->event);
        breaks_off |= text.overrun;
        /* `perf timechart record` takes this one, which has the same fields and comes later. */
        if (text.left == 0 && tracepoint == TRACEPOINT_WAKING)
            text = perf_format_text(&data->features, name->system, "sched_wakeup");
        if (text.left > 0 && !parse_format(&form, text, tracepoint, &formats[tracepoint]))
            fault_set(fault, "its description of %s:%s is damaged", name->system, name->event);
    }
    regfree(&form);
    if (breaks_off && !read_running_formats(data, formats))
        fault_set(fault,
                  "its end is missing or damaged, where perf describes the tracepoints. Open it "
                  "as root on the machine that recorded it, before that boots again");
    return !fault_is_set(fault);
}
