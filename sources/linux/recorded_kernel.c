#include "sources/files/recorded_kernel.h"

#include "decode/support/text.h"
#include "sources/linux/sysfs.h"
#include "sources/linux/tracefs.h"
#include "sources/linux/tracepoint_format.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>

#define RUNNING_SYMBOLS "/proc/kallsyms"

/* The kernel proper, from a list in the form of /proc/kallsyms. */
struct kernel_symbols {
    ARRAY(struct kernel_symbol {
        uint64_t address;
        size_t name;
        bool is_function;
    }) all; /* by address, as the kernel lists them */
    struct bytes names;
};

/* Without the right to see them, the addresses read as zero. Modules' symbols have a tab. */
static void read_symbols(const char *path, struct kernel_symbols *symbols)
{
    FILE *list = fopen(path, "re");
    char *line = NULL, *rest;
    uint64_t previous = 1;
    for (size_t capacity = 0; list && getline(&line, &capacity, list) > 0;) {
        uint64_t address = strtoull(line, &rest, 16);
        if (address < previous || strlen(rest) < 4 || strchr(rest, '\t'))
            continue;
        previous = address;
        *ARRAY_PUSH(&symbols->all) =
            (struct kernel_symbol){address, symbols->names.count, strchr("tTwW", rest[1])};
        put_bytes(&symbols->names, rest + 3, strcspn(rest + 3, "\n"));
        put_u8(&symbols->names, 0);
    }
    free(line);
    if (list)
        fclose(list);
}

static void free_symbols(struct kernel_symbols *symbols)
{
    ARRAY_FREE(&symbols->all);
    ARRAY_FREE(&symbols->names);
}

/* Zero when there is none. */
static uint64_t address_of(const struct kernel_symbols *symbols, const char *name)
{
    ARRAY_EACH (symbol, &symbols->all)
        if (strcmp((const char *)symbols->names.items + symbol->name, name) == 0)
            return symbol->address;
    return 0;
}

static bool has_build_id(const struct perf_mapping *kernel)
{
    return memcmp(kernel->build_id, (uint8_t[BUILD_ID_BYTES]){0}, BUILD_ID_BYTES) != 0;
}

static bool runs_build(const uint8_t build_id[BUILD_ID_BYTES])
{
    enum { NOTE_BUILD_ID = 3 };
    struct bytes loaded = {0};
    uint8_t running[BUILD_ID_BYTES] = {0};
    int file = open("/sys/kernel/notes", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    read_whole(file, &loaded);
    close(file);
    for (struct reader notes = bytes_reader(&loaded); notes.left >= 12;) {
        int64_t name_size = read_u32(&notes), size = read_u32(&notes), type = read_u32(&notes);
        const uint8_t *name = read_bytes(&notes, (uint64_t)round_up(name_size, 4));
        const uint8_t *value = read_bytes(&notes, (uint64_t)round_up(size, 4));
        if (!notes.overrun && type == NOTE_BUILD_ID && name_size == 4 && !memcmp(name, "GNU", 4))
            memcpy(running, value, (size_t)MIN(size, BUILD_ID_BYTES));
    }
    ARRAY_FREE(&loaded);
    return memcmp(running, build_id, BUILD_ID_BYTES) == 0;
}

/* A file that was piped or cut may lack the build id. The kernel must then lie where it lay, which
 * changes with each boot, and have the same length to the byte. */
static bool is_running(const struct perf_data *data, const struct perf_mapping *kernel,
                       const struct kernel_symbols *running)
{
    struct utsname system;
    char release[sizeof system.release];
    if (has_build_id(kernel))
        return runs_build(kernel->build_id);
    perf_feature_text(&data->features, FEATURE_OS_RELEASE, release, sizeof release);
    if (release[0] && (uname(&system) != 0 || strcmp(release, system.release) != 0))
        return false;
    return address_of(running, data->kernel_symbol) == kernel->range.from &&
           (address_of(running, "_etext") == kernel->range.to ||
            address_of(running, "_edata") == kernel->range.to);
}

/* `perf record` keeps a copy of each build's symbols, and `perf archive` carries it elsewhere. */
static void read_cached_symbols(const struct perf_mapping *kernel, struct kernel_symbols *symbols)
{
    char path[PATH_MAX] = "";
    const char *home = getenv("HOME");
    if (!home || !has_build_id(kernel))
        return;
    text_append(path, sizeof path, "%s/.debug/" PERF_KERNEL_NAME "/", home);
    for (size_t i = 0; i < BUILD_ID_BYTES; i++)
        text_append(path, sizeof path, "%02x", kernel->build_id[i]);
    text_append(path, sizeof path, "/kallsyms");
    read_symbols(path, symbols);
}

/* A routine is logged by its first byte, so a function that starts elsewhere is not it. */
static void name_routine(const struct kernel_symbols *symbols, uint64_t address,
                         struct kernel_routine *routine)
{
    size_t after = ARRAY_UP_TO(&symbols->all, address);
    for (; after > 0 && symbols->all.items[after - 1].address == address; after--)
        if (symbols->all.items[after - 1].is_function)
            text_copy(routine->function, sizeof routine->function,
                      (const char *)symbols->names.items + symbols->all.items[after - 1].name);
}

void os_name_recorded_routines(const struct perf_data *data, struct kernel_routine *routines,
                               size_t count)
{
    struct kernel_symbols symbols = {0};
    const struct perf_mapping *kernel = perf_data_kernel(data);
    if (!kernel || count == 0)
        return;
    read_cached_symbols(kernel, &symbols);
    if (symbols.all.count == 0 && (!has_build_id(kernel) || runs_build(kernel->build_id))) {
        read_symbols(RUNNING_SYMBOLS, &symbols);
        if (!is_running(data, kernel, &symbols))
            free_symbols(&symbols);
    }
    uint64_t anchor = address_of(&symbols, data->kernel_symbol); /* maybe of another boot */
    for (struct kernel_routine *routine = routines; anchor && routine < routines + count; routine++)
        if (routine->address >= kernel->range.from && routine->address < kernel->range.to)
            name_routine(&symbols, routine->address - data->kernel_symbol_address + anchor, routine);
    free_symbols(&symbols);
}

/* One build gives its own tracepoints the same ids at every boot. */
static bool read_running_formats(const struct perf_data *data,
                                 struct tracepoint_format formats[TRACEPOINT_COUNT])
{
    struct kernel_symbols symbols = {0};
    const struct perf_mapping *kernel = perf_data_kernel(data);
    if (kernel && !has_build_id(kernel))
        read_symbols(RUNNING_SYMBOLS, &symbols);
    int root = kernel && is_running(data, kernel, &symbols)
                   ? open("/", O_PATH | O_DIRECTORY | O_CLOEXEC)
                   : -1;
    free_symbols(&symbols);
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

static void parse_format(struct reader text, enum tracepoint tracepoint,
                         struct tracepoint_format *format)
{
    struct bytes copy = {0};
    put_bytes(&copy, text.next, text.left);
    if (copy.count > 0)
        tracepoint_format_parse(&copy, tracepoint, format);
    ARRAY_FREE(&copy);
}

bool os_read_recorded_formats(const struct perf_data *data,
                              struct tracepoint_format formats[TRACEPOINT_COUNT],
                              struct fault *fault)
{
    if (data->features.of[FEATURE_TRACING_DATA].count == 0)
        return read_running_formats(data, formats) ||
               fail(fault, "its end is missing, where perf describes the tracepoints. Open it as "
                           "root on the machine that recorded it, before that boots again");
    for (enum tracepoint tracepoint = 0; tracepoint < TRACEPOINT_COUNT; tracepoint++) {
        const struct tracepoint_name *name = tracepoint_name(tracepoint);
        struct reader text = perf_format_text(&data->features, name->system, name->event);
        /* `perf timechart record` takes this one, which has the same fields and comes later. */
        if (text.left == 0 && tracepoint == TRACE_WAKING)
            text = perf_format_text(&data->features, name->system, "sched_wakeup");
        parse_format(text, tracepoint, &formats[tracepoint]);
    }
    return true;
}
