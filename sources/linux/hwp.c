/* Reading another CPU's register wakes it, and so do several of cpufreq's files. So a CPU is read
 * at the start and when it comes online, and after that only its limits are. Nothing is written. */
#include "sources/linux/hwp.h"

#include "decode/hwp/registers.h"
#include "decode/support/text.h"
#include "sources/linux/cpufreq.h"
#include "sources/linux/sysfs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A server's CPUs take turns at having their limits read. */
enum { CPUS_PER_REFRESH = 16 };

/* What is kept of a CPU whose request comes from cpufreq. */
struct policy {
    int64_t nominal_khz; /* zero for the other CPUs */
    struct hwp_request request;
};

struct requests {
    const struct collector_context *context;
    ARRAY(struct policy) policies; /* by CPU id */
    size_t turn;                   /* a position among the CPUs that are online */
    int64_t now_ns;
    int root;
    uint32_t address; /* of the request register, or zero */
    struct event epp_values;
    struct batch batch;
    size_t from_registers, from_files;
    int device_error;
    bool follows_changes;
};

uint32_t hwp_request_register(int root)
{
    return sysfs_cpuinfo_has(root, "flags", "hwp")    ? MSR_HWP_REQUEST
           : sysfs_cpuinfo_has(root, "flags", "cppc") ? MSR_AMD_REQUEST
                                                      : 0;
}

static struct event *add_event(struct requests *self, enum event_kind kind, unsigned cpu)
{
    struct event *event = event_add(&self->batch.events, kind, cpu, self->now_ns);
    event->about = event->cpu;
    return event;
}

static bool read_register(int device, uint32_t address, uint64_t *value)
{
    uint8_t bytes[8];
    if (pread(device, bytes, sizeof bytes, address) != sizeof bytes)
        return false;
    *value = load_u64(bytes);
    return true;
}

/* Each is zero where it is not known or not in use. */
struct registers {
    uint64_t request, package_request;
};

static struct registers read_registers(struct requests *self, unsigned cpu,
                                       struct event *capability)
{
    struct registers registers = {0};
    bool is_hwp = self->address == MSR_HWP_REQUEST;
    uint32_t levels_address = is_hwp ? MSR_HWP_CAPABILITIES : MSR_AMD_CAPABILITY;
    uint64_t enabled = 1, levels;
    char path[64];
    snprintf(path, sizeof path, "dev/cpu/%u/msr", cpu);
    int device = openat(self->root, path, O_RDONLY | O_CLOEXEC);
    if (device < 0) {
        self->device_error = errno;
        return registers;
    }
    read_register(device, is_hwp ? MSR_HWP_ENABLE : MSR_AMD_ENABLE, &enabled);
    if (enabled & 1 && read_register(device, self->address, &registers.request) &&
        read_register(device, levels_address, &levels))
        hwp_read_capability(levels_address, levels, capability);
    if (is_hwp && registers.request)
        read_register(device, MSR_HWP_REQUEST_PACKAGE, &registers.package_request);
    close(device);
    return registers;
}

static void add_register(struct requests *self, struct event like, uint32_t address, uint64_t value)
{
    like.msr.address = address;
    like.msr.value = value;
    *ARRAY_PUSH(&self->batch.events) = like;
}

/* The scale comes first, since later writes need it even where the registers cannot be read. */
static void add_registers(struct requests *self, unsigned cpu, struct registers registers,
                          const struct event *capability, int64_t nominal_khz)
{
    int64_t package =
        sysfs_number(self->root, CPU_FOLDER "/cpu%u/topology/physical_package_id", cpu);
    struct event like = event_make(EVENT_REGISTER, cpu, self->now_ns);
    struct event fact = event_make(FACT_DOMAIN, cpu, 0);
    fact.domain.id = (uint16_t)CLAMP(package, 0, DOMAIN_LIMIT - 1);
    fact_put(&self->batch.facts, &fact, NULL);
    like.about = like.cpu;
    like.msr.package = fact.domain.id + 1;
    like.msr.nominal_mhz = (uint16_t)MIN(nominal_khz / 1000, UINT16_MAX);
    like.msr.nominal_level = capability->capability.nominal;
    like.msr.highest_level = capability->capability.highest;
    if (self->address == MSR_HWP_REQUEST)
        like.msr.level_khz = cpufreq_read_hwp_level_khz(self->root, cpu, capability, nominal_khz);
    if (registers.package_request)
        add_register(self, like, MSR_HWP_REQUEST_PACKAGE, registers.package_request);
    add_register(self, like, registers.request ? self->address : 0, registers.request);
}

/* The kernel's name for the value in a register is better than what it is known to use. */
static void learn_preference(struct requests *self, unsigned cpu, uint64_t request)
{
    int64_t number;
    enum epp_name name = cpufreq_read_preference(self->root, cpu, &number);
    if (name < EPP_NAME_COUNT)
        self->epp_values.epp.values[name] = hwp_fields(request).epp; /* AMD's lies there too */
}

static uint16_t percent_of(int64_t khz, int64_t nominal_khz)
{
    return khz > 0 && nominal_khz > 0
               ? percent_plus_one(
                     (uint32_t)MIN((100 * khz + nominal_khz / 2) / nominal_khz, UINT32_MAX))
               : 0;
}

struct frequency_limits {
    int64_t min_khz, max_khz;
};

/* The kernel has these at hand, so this wakes no CPU. */
static struct frequency_limits read_limits(int root, unsigned cpu)
{
    struct frequency_limits limits = {cpufreq_number(root, cpu, "scaling_min_freq"),
                                      cpufreq_number(root, cpu, "scaling_max_freq")};
    if (cpufreq_is(root, cpu, "scaling_governor", "performance") &&
        cpufreq_is(root, cpu, "scaling_driver", "intel_pstate"))
        limits.min_khz = limits.max_khz; /* in the request, though not in the file */
    return limits;
}

/* scaling_cur_freq will not do: on x86 it is a sample of what was delivered. A driver with a table
 * of states reads back the one that it set. */
static int64_t requested_khz(int root, unsigned cpu, struct frequency_limits limits)
{
    if (cpufreq_number(root, cpu, "scaling_available_frequencies") > 0)
        return cpufreq_number(root, cpu, "cpuinfo_cur_freq");
    bool is_at_top = limits.min_khz == limits.max_khz ||
                     (cpufreq_is(root, cpu, "scaling_governor", "performance") &&
                      !cpufreq_is(root, cpu, "scaling_driver", "amd-pstate-epp"));
    return is_at_top ? limits.max_khz : 0;
}

static struct policy *policy_of(struct requests *self, unsigned cpu)
{
    while (self->policies.count <= cpu)
        *ARRAY_PUSH(&self->policies) = (struct policy){0};
    return &self->policies.items[cpu];
}

static bool read_policy(struct requests *self, unsigned cpu, int64_t nominal_khz)
{
    struct frequency_limits limits = read_limits(self->root, cpu);
    int64_t epp;
    enum epp_name name = cpufreq_read_preference(self->root, cpu, &epp);
    epp = name < EPP_NAME_COUNT ? self->epp_values.epp.values[name] : epp;
    if (limits.max_khz <= 0 && epp < 0)
        return false;
    struct hwp_request request = {
        .min_percent = percent_of(limits.min_khz, nominal_khz),
        .max_percent = percent_of(limits.max_khz, nominal_khz),
        .epp_percent = epp < 0 ? 0 : percent_of_epp((uint8_t)epp) + 1,
        .flags = HWP_FROM_RUNDOWN,
    };
    add_event(self, EVENT_HWP_REQUEST, cpu)->request = request;
    *policy_of(self, cpu) = (struct policy){nominal_khz, request};
    /* Unless its changes are followed, this figure would go stale. */
    int64_t khz = self->follows_changes ? requested_khz(self->root, cpu, limits) : 0;
    if (khz > 0) {
        struct event *event = add_event(self, EVENT_MEASURE, cpu);
        event->measure.measure = MEASURE_REQUESTED_MHZ;
        event->measure.value = (uint32_t)((khz + 500) / 1000);
    }
    return true;
}

/* Returns whether they have changed. Once the register has been written, the reducer prefers that.
 */
static bool follow_limits(struct requests *self, unsigned cpu)
{
    struct policy *policy = policy_of(self, cpu);
    if (policy->nominal_khz == 0)
        return false;
    struct frequency_limits limits = read_limits(self->root, cpu);
    uint16_t min_percent = percent_of(limits.min_khz, policy->nominal_khz);
    uint16_t max_percent = percent_of(limits.max_khz, policy->nominal_khz);
    if (min_percent == policy->request.min_percent && max_percent == policy->request.max_percent)
        return false;
    policy->request.min_percent = min_percent;
    policy->request.max_percent = max_percent;
    add_event(self, EVENT_HWP_REQUEST, cpu)->request = policy->request;
    return true;
}

enum origin { FROM_NOWHERE, FROM_FILES, FROM_REGISTERS };

/* The registers add their raw values. The scale is that of sysfs, with them or without. */
static enum origin read_cpu(struct requests *self, unsigned cpu)
{
    struct event capability = event_make(FACT_CAPABILITY, cpu, 0);
    struct event nominal = event_make(FACT_NOMINAL, cpu, 0);
    struct registers registers =
        self->address ? read_registers(self, cpu, &capability) : (struct registers){0};
    *policy_of(self, cpu) = (struct policy){0};
    cpufreq_read_cppc_levels(self->root, cpu, &capability);
    int64_t nominal_khz = cpufreq_read_nominal_khz(self->root, cpu);
    nominal.nominal.mhz = (uint32_t)(nominal_khz / 1000);
    if (capability.capability.highest)
        fact_put(&self->batch.facts, &capability, NULL);
    if (nominal.nominal.mhz)
        fact_put(&self->batch.facts, &nominal, NULL);
    if (self->address)
        add_registers(self, cpu, registers, &capability, nominal_khz);

    if (registers.request) {
        learn_preference(self, cpu, registers.request);
        return FROM_REGISTERS;
    }
    if (read_policy(self, cpu, nominal_khz))
        return FROM_FILES;
    if (!capability.capability.highest)
        return FROM_NOWHERE;
    /* The levels are still worth showing. */
    add_event(self, EVENT_HWP_REQUEST, cpu)->request.flags = HWP_FROM_RUNDOWN;
    return FROM_FILES;
}

/* The processor may have the registers though the driver sets P-states itself. */
static bool driver_ignores_registers(int root, unsigned cpu)
{
    return cpufreq_is(root, cpu, "scaling_driver", "acpi-cpufreq") ||
           (cpufreq_is(root, cpu, "scaling_driver", "intel_cpufreq") &&
            cpufreq_number(root, cpu, "base_frequency") <= 0);
}

static const char *device_remedy(int error)
{
    return error == ENOENT ? "`modprobe msr` would let waketop read the registers"
                           : "the registers need root";
}

static void hwp_close(void *state)
{
    struct requests *self = state;
    batch_free(&self->batch);
    ARRAY_FREE(&self->policies);
    free(self);
}

static void *hwp_open(struct collector_context *context, struct fault *fault)
{
    struct requests *self = array_allocate(1, sizeof *self);
    self->context = context;
    self->root = context->machine->root;
    self->address = hwp_request_register(self->root);
    self->epp_values = cpufreq_read_epp_values(self->root);
    self->follows_changes =
        context->basis == BASIS_TRANSITIONS && !(context->forgone & COLLECT_HWP);
    ARRAY_EACH (cpu, &context->after) {
        enum origin origin = read_cpu(self, (unsigned)cpu->cpu);
        self->from_registers += origin == FROM_REGISTERS;
        self->from_files += origin == FROM_FILES;
    }
    if (self->from_registers + self->from_files == 0 && !self->address) {
        fault_set(fault, "This machine offers no HWP, CPPC or cpufreq; a virtual one seldom does.");
        hwp_close(self);
        return NULL;
    }
    if (self->address)
        fact_put(&self->batch.facts, &self->epp_values, NULL);
    if (self->address && self->from_registers == 0 &&
        !driver_ignores_registers(self->root, (unsigned)context->after.items[0].cpu))
        fact_put_note(&self->batch.facts, NOTE_NO_HWP,
                      "Until a request changes, only cpufreq's limits can be known: %s.",
                      self->device_error ? device_remedy(self->device_error)
                                         : "the processor's requests are not in use");
    else if (!self->follows_changes)
        fact_put_note(&self->batch.facts, NOTE_NO_HWP, "These are %s needs %s.",
                      self->from_registers ? "the requests at the start: following their changes"
                                           : "cpufreq's limits: following each request",
                      context->basis == BASIS_TRANSITIONS ? "more descriptors"
                                                          : "the kernel's tracepoints");
    /* Ahead of the first polled samples, which must be the last of their instant to be cut. */
    context->early.take(context->early.context, &self->batch);
    batch_free(&self->batch);
    return self;
}

/* The tracepoints bring the other changes. A limit is seldom changed for one CPU alone, so a change
 * has all the others read at once. */
static void hwp_poll(void *state, struct batch *out)
{
    struct requests *self = state;
    const struct cpu_times *online = &self->context->after;
    if (!self->context->refreshed)
        return;
    self->now_ns = online->time_ns;
    ARRAY_EACH (cpu, online)
        if (!cpu_time_of(&self->context->before, (unsigned)cpu->cpu))
            read_cpu(self, (unsigned)cpu->cpu);
    bool reads_all = false;
    for (size_t done = 0; done < online->count && (reads_all || done < CPUS_PER_REFRESH); done++) {
        self->turn = (self->turn + 1) % online->count;
        reads_all |= follow_limits(self, (unsigned)online->items[self->turn].cpu);
    }
    batch_move(out, &self->batch);
}

static void hwp_explain(void *state, struct bytes *text, bool raw_samples)
{
    const struct requests *self = state;
    (void)raw_samples;
    bytes_printf(text, "  performance requests: %zu CPU%s from registers, %zu from cpufreq\n",
                 self->from_registers, plural(self->from_registers), self->from_files);
}

const struct collector hwp_collector = {
    .name = "performance",
    .description = "performance requests, from registers or cpufreq",
    .collects = COLLECT_HWP,
    .refusal_topic = NOTE_NO_HWP,
    .open = hwp_open,
    .poll = hwp_poll,
    .close = hwp_close,
    .explain = hwp_explain,
};
