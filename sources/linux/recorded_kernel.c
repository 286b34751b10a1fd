#include "sources/files/recorded_kernel.h"
#include "decode/support/text.h"
#include "sources/linux/symbols/kallsyms.h"
#include "sources/linux/symbols/kernel_files.h"
#include "sources/linux/tracefs.h"
#include "sources/linux/tracepoint_format.h"

#include <fcntl.h>
#include <limits.h>
#include <regex.h>
#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>

static bool runs_build(const struct module *kernel)
{
    struct build_identity running = kernel_files_running_identity(NULL);
    return module_build_id_is(kernel, &running);
}

/* A file that was piped or cut may lack the build id. The kernel must then lie where it lay, which
 * is chosen anew at each boot, and have the same length to the byte. */
static bool lies_as_recorded(const struct perf_data *data, const struct module *kernel)
{
    struct utsname system;
    char release[sizeof system.release];
    perf_feature_text(&data->features, FEATURE_OS_RELEASE, release, sizeof release);
    if (release[0] && (uname(&system) != 0 || strcmp(release, system.release) != 0))
        return false;
    return kallsyms_address_of(KERNEL_PATH, data->kernel_symbol) == kernel->base &&
           (kallsyms_address_of(KERNEL_PATH, "_etext") == module_range(kernel).to ||
            kallsyms_address_of(KERNEL_PATH, "_edata") == module_range(kernel).to);
}

static bool is_running(const struct perf_data *data)
{
    const struct module *kernel = perf_data_kernel(data);
    if (!kernel)
        return false;
    return module_has_build_id(kernel) ? runs_build(kernel) : lies_as_recorded(data, kernel);
}

/* `perf record` keeps a copy of each build's symbols, and `perf archive` carries it elsewhere. */
static bool find_copy(const struct perf_data *data, char path[PATH_MAX])
{
    const struct module *kernel = perf_data_kernel(data);
    const char *home = getenv("HOME");
    if (!home || !kernel || !module_has_build_id(kernel))
        return false;
    text_append(path, PATH_MAX, "%s/.debug/" PERF_KERNEL_NAME "/", home);
    for (size_t i = 0; i < kernel->identity.build_id_bytes; i++)
        text_append(path, PATH_MAX, "%02x", kernel->identity.build_id[i]);
    text_append(path, PATH_MAX, "/kallsyms");
    return true;
}

static bool use_list(const struct perf_data *data, const char *path, struct recorded_kernel *kernel)
{
    uint64_t anchor = kallsyms_address_of(path, data->kernel_symbol);
    if (anchor == 0)
        return false;
    /* A 32-bit kernel lies in the lower half. */
    struct module list = {anchor & KERNEL_BASE, KERNEL_BASE - 1, .path = KERNEL_LIST_NAME,
                          .contents_path = path};
    kernel->list = module_copy(&list);
    kernel->shift = anchor - data->kernel_symbol_address;
    return true;
}

/* The copy may be of an earlier boot, so the running kernel is likelier to know the modules. */
bool os_find_recorded_list(const struct perf_data *data, struct recorded_kernel *kernel)
{
    char copy[PATH_MAX] = "";
    return (is_running(data) && use_list(data, KERNEL_PATH, kernel)) ||
           (find_copy(data, copy) && use_list(data, copy, kernel));
}

struct module os_describe_recorded_file(const struct perf_data *data, const char *name,
                                        const struct build_identity *identity)
{
    char release[NAME_MAX];
    perf_feature_text(&data->features, FEATURE_OS_RELEASE, release, sizeof release);
    return kernel_files_describe(release, name, identity);
}

/* One build gives its own tracepoints the same ids at every boot. */
static bool read_running_formats(const struct perf_data *data,
                                 struct tracepoint_format formats[TRACEPOINT_COUNT])
{
    int root = is_running(data) ? open("/", O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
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
