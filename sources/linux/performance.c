/* Everything here is read once and never written: reading another CPU's register wakes it, and so
 * do several of cpufreq's files. */
#include "sources/linux/performance.h"

#include "decode/performance/registers.h"
#include "decode/support/text.h"
#include "sources/linux/sysfs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct opening {
    struct batch batch;
    size_t from_registers, from_files;
    int device_error;
    bool follows_changes;
};

uint32_t request_register(int root)
{
    return cpuinfo_has(root, "flags", "hwp")    ? MSR_HWP_REQUEST
           : cpuinfo_has(root, "flags", "cppc") ? MSR_AMD_REQUEST
                                                : 0;
}

static struct event *add_event(struct opening *self, enum event_kind kind, unsigned cpu)
{
    struct event *event = event_add(&self->batch.events, kind, cpu, 0);
    event->about = event->cpu;
    return event;
}

static bool read_register(int device, uint32_t address, uint64_t *value)
{
    uint8_t bytes[8];
    if (pread(device, bytes, sizeof bytes, address) != sizeof bytes)
        return false;
    *value = load_u64(bytes);
    return *value != 0;
}

static int64_t cppc_number(int root, unsigned cpu, const char *name)
{
    return sysfs_number(root, CPU_FOLDER "/cpu%u/acpi_cppc/%s", cpu, name);
}

static int64_t cpufreq_khz(int root, unsigned cpu, const char *name)
{
    return sysfs_number(root, CPU_FOLDER "/cpu%u/cpufreq/%s", cpu, name);
}

static uint8_t cppc_level(int root, unsigned cpu, const char *name)
{
    int64_t level = cppc_number(root, cpu, name);
    return level > 0 && level <= UINT8_MAX ? (uint8_t)level : 0;
}

static void add_register(struct opening *self, struct event like, uint32_t address, uint64_t value)
{
    like.msr.address = address;
    like.msr.value = value;
    *ARRAY_PUSH(&self->batch.events) = like;
}

/* `like` has the CPU's package and nominal level, which later writes need even if this fails. */
static bool read_registers(struct opening *self, int root, uint32_t address, struct event like)
{
    char path[64];
    snprintf(path, sizeof path, "dev/cpu/%u/msr", like.cpu);
    int device = openat(root, path, O_RDONLY | O_CLOEXEC);
    uint64_t value, request;
    self->device_error = device < 0 ? errno : self->device_error;
    bool has_request = device >= 0 && read_register(device, address, &request);
    uint32_t capability = address == MSR_HWP_REQUEST ? MSR_HWP_CAPABILITIES : MSR_AMD_CAPABILITY;
    if (has_request && read_register(device, capability, &value)) {
        struct event fact = event_make(FACT_CAPABILITY, like.cpu, 0);
        read_capability(capability, value, &fact);
        fact_put(&self->batch.facts, &fact, NULL);
        like.msr.nominal_level =
            like.msr.nominal_level ? like.msr.nominal_level : fact.capability.nominal;
    }
    if (has_request && address == MSR_HWP_REQUEST &&
        read_register(device, MSR_HWP_REQUEST_PACKAGE, &value))
        add_register(self, like, MSR_HWP_REQUEST_PACKAGE, value);
    add_register(self, like, has_request ? address : 0, has_request ? request : 0);
    if (device >= 0)
        close(device);
    return has_request;
}

/* The names stand for values that differ a little between processors; these are the usual ones. */
static uint8_t read_preference(int root, unsigned cpu)
{
    static const struct {
        const char *name;
        unsigned value;
    } names[] = {
        {"performance", 0}, {"balance_performance", 128}, {"balance_power", 192}, {"power", 255}};
    char text[32], *end;
    if (!sysfs_text(root, text, sizeof text,
                    CPU_FOLDER "/cpu%u/cpufreq/energy_performance_preference", cpu))
        return 0;
    unsigned long value = strtoul(text, &end, 10);
    value = end == text ? UINT8_MAX + 1 : value;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        value = strcmp(text, names[i].name) == 0 ? names[i].value : value;
    return value <= UINT8_MAX ? (uint8_t)(1 + (100 * value + UINT8_MAX / 2) / UINT8_MAX) : 0;
}

static uint16_t percent_of(int64_t khz, int64_t nominal_khz)
{
    return khz > 0 && khz < INT32_MAX && nominal_khz > 0
               ? percent_plus_one(
                     (uint32_t)MIN((100 * khz + nominal_khz / 2) / nominal_khz, UINT32_MAX))
               : 0;
}

static bool read_files(struct opening *self, int root, unsigned cpu, int64_t nominal_khz)
{
    struct event fact = event_make(FACT_CAPABILITY, cpu, 0);
    fact.capability.lowest = cppc_level(root, cpu, "lowest_perf");
    fact.capability.efficient = cppc_level(root, cpu, "lowest_nonlinear_perf");
    fact.capability.nominal = cppc_level(root, cpu, "nominal_perf");
    fact.capability.highest = cppc_level(root, cpu, "highest_perf");
    if (fact.capability.highest)
        fact_put(&self->batch.facts, &fact, NULL);

    struct perf_request request = {
        .min_percent = percent_of(cpufreq_khz(root, cpu, "scaling_min_freq"), nominal_khz),
        .max_percent = percent_of(cpufreq_khz(root, cpu, "scaling_max_freq"), nominal_khz),
        .epp_percent = read_preference(root, cpu),
        .flags = REQUEST_FROM_RUNDOWN,
    };
    if (!request.max_percent && !request.epp_percent && !fact.capability.highest)
        return false;
    add_event(self, EVENT_REQUEST, cpu)->request = request;
    return true;
}

static int64_t read_nominal_khz(struct opening *self, int root, unsigned cpu)
{
    int64_t khz = MIN(cppc_number(root, cpu, "nominal_freq"), INT32_MAX) * 1000;
    khz = khz > 0 ? khz : cpufreq_khz(root, cpu, "base_frequency");
    khz = khz > 0 ? khz : cpufreq_khz(root, cpu, "cpuinfo_max_freq");
    struct event fact = event_make(FACT_NOMINAL, cpu, 0);
    fact.nominal.mhz = (uint32_t)CLAMP(khz / 1000, 0, INT32_MAX);
    if (khz > 0)
        fact_put(&self->batch.facts, &fact, NULL);
    return khz;
}

/* A driver with a table of states logs each change. Under the others this figure would go stale. */
static void read_frequency(struct opening *self, int root, unsigned cpu)
{
    if (!self->follows_changes || cpufreq_khz(root, cpu, "scaling_available_frequencies") <= 0)
        return;
    int64_t khz = cpufreq_khz(root, cpu, "scaling_cur_freq");
    if (khz <= 0 || khz >= INT32_MAX)
        return;
    struct event *event = add_event(self, EVENT_MEASURE, cpu);
    event->measure.measure = MEASURE_ASKED_MHZ;
    event->measure.value = (uint32_t)((khz + 500) / 1000);
}

static void read_cpu(struct opening *self, int root, unsigned cpu, uint32_t address)
{
    int64_t nominal_khz = read_nominal_khz(self, root, cpu);
    int64_t package = sysfs_number(root, CPU_FOLDER "/cpu%u/topology/physical_package_id", cpu);
    struct event like = event_make(EVENT_REGISTER, cpu, 0), fact = event_make(FACT_DOMAIN, cpu, 0);
    like.about = like.cpu;
    fact.domain.id = (uint16_t)CLAMP(package, 0, DOMAIN_LIMIT - 1);
    like.msr.package = fact.domain.id + 1;
    like.msr.nominal_level = cppc_level(root, cpu, "nominal_perf");
    if (address)
        fact_put(&self->batch.facts, &fact, NULL);
    if (address && read_registers(self, root, address, like))
        self->from_registers++;
    else
        self->from_files += read_files(self, root, cpu, nominal_khz);
    read_frequency(self, root, cpu);
}

static const char *device_remedy(int error)
{
    return error == ENOENT ? "`modprobe msr` would let waketop read the registers"
                           : "the registers need root";
}

static void performance_close(void *self)
{
    batch_free(&((struct opening *)self)->batch);
    free(self);
}

static void *performance_open(struct station *station, struct fault *fault)
{
    struct opening *self = allocate_zeroed(1, sizeof *self);
    int root = station->machine->root;
    uint32_t address = request_register(root);
    self->follows_changes = station->basis == BASIS_TRANSITIONS;
    ARRAY_EACH (cpu, &station->after)
        read_cpu(self, root, (unsigned)cpu->cpu, address);
    if (self->from_registers + self->from_files == 0 && !address) {
        fail(fault, "This machine offers no HWP, CPPC or cpufreq; a virtual one seldom does.");
        performance_close(self);
        return NULL;
    }
    if (address && self->from_registers == 0)
        note_put(&self->batch.facts, NOTE_NO_PERFORMANCE,
                 "Until a request changes, only cpufreq's limits can be known: %s.",
                 self->device_error ? device_remedy(self->device_error)
                                    : "the processor's requests are not in use");
    else if (!self->follows_changes)
        note_put(&self->batch.facts, NOTE_NO_PERFORMANCE,
                 "These are the requests at the start: following their changes needs root.");
    return self;
}

static void performance_poll(void *context, struct batch *out)
{
    batch_move(out, &((struct opening *)context)->batch);
}

static void performance_explain(void *context, struct bytes *text, bool specimens)
{
    const struct opening *self = context;
    (void)specimens;
    put_text(text, "  performance requests: %zu CPU%s from registers, %zu from cpufreq\n",
             self->from_registers, plural(self->from_registers), self->from_files);
}

const struct collector performance_collector = {
    .name = "performance",
    .description = "performance requests, from registers or cpufreq",
    .collects = COLLECT_PERF,
    .refusal_topic = NOTE_NO_PERFORMANCE,
    .open = performance_open,
    .poll = performance_poll,
    .close = performance_close,
    .explain = performance_explain,
};
