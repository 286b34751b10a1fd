#include "sources/linux/tracepoints.h"

#include "decode/support/text.h"
#include "sources/linux/budget.h"
#include "sources/linux/clock.h"
#include "sources/linux/hwp.h"
#include "sources/linux/machine.h"
#include "sources/linux/rights.h"
#include "sources/linux/running/switch_rest.h"
#include "sources/linux/sysfs.h"
#include "sources/linux/threads.h"
#include "sources/linux/tracefs.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

/* A CPU in a storm of wake-ups fills 2 MB a second, and 10 MB with their causes. */
#define RING_BYTES MIB
#define WAKERS_RING_BYTES (2 * MIB)
#define SMALL_RING_BYTES (128 * KIB)
#define ALL_RINGS_BYTES (64 * MIB)

struct tracepoints {
    struct collector_context *context;
    struct perf_decoder decoder;
    ARRAY(struct ring *) rings; /* by CPU id; NULL where there is none */
    size_t ring_bytes, wanted_ring_bytes;
    int64_t clock_offset_ns; /* of uv_hrtime from the rings' times */
    bool follows_threads, logs_busy_switches;
    ARRAY(struct switch_rest) rests; /* beside the rings */
    uint64_t rest_count;
    struct batch opening; /* what the first poll has to add */
    int errors[TRACEPOINT_COUNT];
    char narrowing[TEXT_LIMIT_BYTES / 2]; /* what the limit on descriptors has cost, in words */
};

/* To say who ran takes these switches too. An idle entry will do for one to the idle thread. */
static void join_busy_switches(struct tracepoints *self, struct ring *ring)
{
    unsigned id = self->decoder.formats[TRACEPOINT_SWITCH].id;
    int error = ring_join(ring, id, "prev_pid != 0 && next_pid != 0", false);
    if (error && error != -ENODEV)
        self->logs_busy_switches = false;
}

static void join_others(struct tracepoints *self, struct ring *ring)
{
    for (enum tracepoint other = TRACEPOINT_CPU_IDLE + 1; other < TRACEPOINT_COUNT; other++) {
        unsigned id = self->decoder.formats[other].id;
        int error = id ? ring_join(ring, id, tracepoint_name(other)->filter,
                                   other == TRACEPOINT_WAKING && self->follows_threads)
                       : 0;
        if (error && error != -ENODEV)
            self->errors[other] = error;
    }
    if (self->logs_busy_switches)
        join_busy_switches(self, ring);
}

static void detach(struct tracepoints *self, unsigned cpu)
{
    while (self->rings.count <= cpu) {
        *ARRAY_PUSH(&self->rings) = NULL;
        *ARRAY_PUSH(&self->rests) = (struct switch_rest){0};
    }
    if (self->rings.items[cpu])
        ring_close(self->rings.items[cpu]);
    self->rings.items[cpu] = NULL;
}

static int open_ring(struct tracepoints *self, unsigned cpu)
{
    int error;
    detach(self, cpu);
    self->rings.items[cpu] = ring_open(cpu, self->decoder.formats[TRACEPOINT_CPU_IDLE].id,
                                       self->context->doorbell, &error);
    return error;
}

static void tracepoints_reattach(void *state, unsigned cpu)
{
    struct tracepoints *self = state;
    size_t ring_bytes = self->ring_bytes;
    if (open_ring(self, cpu) == 0 &&
        budget_map_rings_evenly(&self->rings.items[cpu], 1, &ring_bytes, 0) == 0)
        join_others(self, self->rings.items[cpu]);
    else
        detach(self, cpu);
}

static bool tracepoints_are_detached(void *state, unsigned cpu)
{
    const struct tracepoints *self = state;
    if (cpu < self->rings.count && self->rings.items[cpu])
        return ring_is_stopped(self->rings.items[cpu]);
    return cpu_time_of(&self->context->after, cpu) != NULL; /* attaching to it failed */
}

static void describe_small_rings(const struct tracepoints *self, char out[TEXT_LIMIT_BYTES])
{
    text_append(out, TEXT_LIMIT_BYTES,
                "The limit on locked memory, %" PRIu64 " KiB, leaves each CPU a buffer of %zu KiB "
                "in place of %zu, which a storm fills sooner. Raise `ulimit -l`, or grant "
                "CAP_IPC_LOCK.",
                budget_locked_memory_bytes() / KIB, self->ring_bytes / KIB,
                self->wanted_ring_bytes / KIB);
}

/* Small rings need no word until they cost something. */
static void blame_first_loss(const struct tracepoints *self, struct bytes *facts)
{
    char text[TEXT_LIMIT_BYTES] = "";
    describe_small_rings(self, text);
    fact_put_note(facts, NOTE_FALLBACK, "%s%s%s", text, self->narrowing[0] ? " " : "",
                  self->narrowing);
}

/* A rest is dated so that it holds all the time in which switches may be missing. */
static void drain(struct tracepoints *self, unsigned cpu, struct batch *out)
{
    struct collector_context *context = self->context;
    struct ring *ring = self->rings.items[cpu];
    struct switch_rest *rest = &self->rests.items[cpu];
    self->decoder.busy_switches = 0;
    if (rest->is_resting)
        thread_marks_set_all(&self->decoder.switched_to);
    ring_drain(ring, &self->decoder, out, context->early);
    if (!self->logs_busy_switches || !context->placement ||
        !switch_rest_update(rest, self->decoder.busy_switches, collector_now_ns(context)))
        return;
    ring_pause_last(ring, rest->is_resting);
    int64_t time_ns = rest->is_resting ? rest->since_ns : collector_now_ns(context);
    ring_drain(ring, &self->decoder, out, context->early); /* or each would be out of order */
    event_add(&out->events, EVENT_SWITCH_REST, cpu, time_ns)->switch_rest.begins = rest->is_resting;
    self->rest_count += rest->is_resting;
}

static void tracepoints_poll(void *state, struct batch *out)
{
    struct tracepoints *self = state;
    struct collector_context *context = self->context;
    batch_move(out, &self->opening);
    batch_free(&self->opening);
    self->decoder.origin_ns = (int64_t)context->origin_hrtime_ns - self->clock_offset_ns;
    uint64_t untold_losses = 0;
    for (unsigned cpu = 0; cpu < self->rings.count; cpu++) {
        if (self->rings.items[cpu]) {
            drain(self, cpu, out);
            untold_losses += ring_owes_loss(self->rings.items[cpu]);
        } else if (cpu_time_of(&context->after, cpu)) {
            thread_marks_set_all(&self->decoder.switched_to);
        }
        /* The allowance of locked memory went with the CPU. */
        if (context->refreshed && !cpu_time_of(&context->after, cpu))
            detach(self, cpu);
    }
    if (context->is_past_end)
        return;
    uint64_t lost = MAX(self->decoder.lost + untold_losses, context->lost);
    if (lost > context->lost || untold_losses > 0)
        thread_marks_set_all(&self->decoder.switched_to);
    if (lost > 0 && context->lost == 0 && self->ring_bytes < self->wanted_ring_bytes)
        blame_first_loss(self, &out->facts);
    context->records = self->decoder.records;
    context->lost = lost;
    context->undecoded = self->decoder.undecoded;
}

static void tracepoints_explain(void *state, struct bytes *text, bool raw_samples)
{
    const struct tracepoints *self = state;
    char small[TEXT_LIMIT_BYTES] = "";
    size_t count = budget_count_tracepoints(self->decoder.formats);
    (void)raw_samples;
    bytes_printf(text, "each CPU has %zu tracepoint%s and a buffer of %zu KiB\n", count,
                 plural(count), self->ring_bytes / KIB);
    if (self->rest_count > 0)
        bytes_printf(text,
                     "%" PRIu64 " time%s, a CPU passed %d switches a second between threads, and "
                     "those went unlogged for %d s\n",
                     self->rest_count, plural(self->rest_count), STORM_SWITCHES_PER_S,
                     SWITCH_REST_S);
    describe_small_rings(self, small);
    if (self->ring_bytes < self->wanted_ring_bytes)
        bytes_printf(text, "%s\n", small);
    if (self->narrowing[0])
        bytes_printf(text, "%s\n", self->narrowing);
}

static void tracepoints_close(void *state)
{
    struct tracepoints *self = state;
    ARRAY_EACH (ring, &self->rings)
        if (*ring)
            ring_close(*ring);
    ARRAY_FREE(&self->rings);
    ARRAY_FREE(&self->rests);
    batch_free(&self->opening);
    perf_decoder_free(&self->decoder);
    free(self);
}

static bool wants(const struct tracepoints *self, enum tracepoint tracepoint)
{
    unsigned collect = self->context->settings->collect;
    if (tracepoint == TRACEPOINT_MSR_WRITE)
        return collect & COLLECT_HWP && hwp_request_register(self->context->machine->root);
    return collect &
           (tracepoint_name(tracepoint)->group == GROUP_REQUESTS ? COLLECT_HWP : COLLECT_WAKERS);
}

static bool read_formats(struct tracepoints *self, struct fault *fault)
{
    int root = self->context->machine->root, tracefs = tracefs_open(root);
    if (tracefs < 0)
        return rights_explain_tracefs_refusal(root, "tracefs", tracefs, fault);
    for (enum tracepoint each = 0; each < TRACEPOINT_COUNT; each++)
        if (each == TRACEPOINT_CPU_IDLE || wants(self, each))
            self->errors[each] = tracefs_read_format(tracefs, each, &self->decoder.formats[each]);
    close(tracefs);
    int error = self->errors[TRACEPOINT_CPU_IDLE];
    return !error ||
           rights_explain_tracefs_refusal(root, "the tracepoint power:cpu_idle", error, fault);
}

static void describe_narrowing(struct tracepoints *self, unsigned shed, uint64_t enough)
{
    static const char *const subjects[TRACEPOINT_GROUP_COUNT] = {
        [GROUP_REQUESTS] = "changes of performance requests",
        [GROUP_THREADS] = "threads",
        [GROUP_TIMERS] = "timers",
        [GROUP_INTERRUPTS] = "interrupts",
        [GROUP_IPIS] = IPI_GROUP_NAME,
    };
    char list[128] = "";
    for (unsigned group = 0, left = shed; group < TRACEPOINT_GROUP_COUNT; group++) {
        if (!(shed & 1u << group))
            continue;
        left &= ~(1u << group);
        text_append(list, sizeof list, "%s%s",
                    !list[0] ? ""
                    : left   ? ", "
                             : " or ",
                    subjects[group]);
    }
    text_append(self->narrowing, sizeof self->narrowing,
                "The limit of %" PRIu64 " descriptors leaves none to trace %s. Raise `ulimit -Hn` "
                "to %" PRIu64 ".",
                budget_descriptor_limit(), list, enough);
}

/* Each CPU takes a descriptor per tracepoint, which on a large machine passes the usual 1,024. */
static bool fit_descriptors(struct tracepoints *self, struct fault *fault)
{
    size_t cpu_count =
        budget_count_present_cpus(self->context->machine->root, self->context->after.count);
    bool places = self->context->settings->collect & COLLECT_RUNNING &&
                  self->decoder.formats[TRACEPOINT_SWITCH].id;
    size_t wanted = cpu_count * (budget_count_tracepoints(self->decoder.formats) + places);
    size_t granted = budget_grant_descriptors(wanted);
    uint64_t enough = budget_limit_for_descriptors(wanted);
    if (granted < self->context->after.count)
        return fault_set(fault,
                         "the limit of %" PRIu64
                         " descriptors leaves too few to trace %zu CPU%s. Raise "
                         "`ulimit -Hn` to %" PRIu64 ".",
                         budget_descriptor_limit(), cpu_count, plural(cpu_count), enough);
    self->logs_busy_switches = places && granted == wanted;
    unsigned shed = budget_shed_tracepoints(self->decoder.formats, granted / cpu_count);
    if (shed)
        describe_narrowing(self, shed, enough);
    self->context->forgone = (shed & 1u << GROUP_THREADS ? COLLECT_WAKERS : 0) |
                             (shed & 1u << GROUP_REQUESTS ? COLLECT_HWP : 0);
    return true;
}

static bool map_rings(struct tracepoints *self, struct fault *fault)
{
    self->ring_bytes = self->decoder.formats[TRACEPOINT_WAKING].id ? WAKERS_RING_BYTES : RING_BYTES;
    while (self->ring_bytes > SMALL_RING_BYTES &&
           self->ring_bytes * self->context->after.count > ALL_RINGS_BYTES)
        self->ring_bytes /= 2;
    self->wanted_ring_bytes = self->ring_bytes;
    int error = budget_map_rings_evenly(self->rings.items, self->rings.count, &self->ring_bytes,
                                        budget_spare_locked_bytes(self->context->settings));
    if (error == -EPERM)
        return fault_set(fault,
                         "the limit on locked memory, %" PRIu64
                         " KiB, leaves no room for the trace "
                         "buffers. Raise `ulimit -l`, or grant CAP_IPC_LOCK.",
                         budget_locked_memory_bytes() / KIB);
    return !error ||
           fault_set(fault, "the trace buffers could not be mapped (%s). Free some memory.",
                     strerror(-error));
}

static bool attach_all(struct tracepoints *self, struct fault *fault)
{
    ARRAY_EACH (cpu, &self->context->after) {
        int error = open_ring(self, (unsigned)cpu->cpu);
        if (error && error != -ENODEV) /* that one has just gone offline */
            return rights_explain_perf_refusal(self->context->machine->root, error, fault);
    }
    if (!map_rings(self, fault))
        return false;
    ARRAY_EACH (ring, &self->rings)
        if (*ring)
            join_others(self, *ring);
    return true;
}

/* Appends a sentence on the wakers' tracepoints that are missing, or on those that were refused. */
static void describe_failures(const struct tracepoints *self, bool are_missing,
                              char out[TEXT_LIMIT_BYTES])
{
    char list[TEXT_LIMIT_BYTES / 2] = "";
    int error = 0;
    for (enum tracepoint each = 0; each < TRACEPOINT_COUNT; each++) {
        const struct tracepoint_name *name = tracepoint_name(each);
        if (!self->errors[each] || (self->errors[each] == -ENOENT) != are_missing ||
            name->group == GROUP_REQUESTS || name->is_optional)
            continue;
        error = self->errors[each];
        text_append(list, sizeof list, "%s%s:%s", list[0] ? ", " : "", name->system, name->event);
    }
    if (error && are_missing)
        text_append(out, TEXT_LIMIT_BYTES,
                    " This kernel does not offer %s, so some causes are vaguer or unknown.", list);
    else if (error)
        text_append(out, TEXT_LIMIT_BYTES,
                    " The kernel refused %s (%s), so some causes are vaguer or unknown.", list,
                    strerror(-error));
}

static void prepare_wakers(struct tracepoints *self)
{
    char lacks[TEXT_LIMIT_BYTES] = "";
    if (self->narrowing[0])
        text_append(lacks, sizeof lacks, " %s", self->narrowing);
    describe_failures(self, true, lacks);
    describe_failures(self, false, lacks);
    if (!self->follows_threads)
        text_append(lacks, sizeof lacks,
                    " In a container, threads have names but no process. Run waketop on the host.");
    if (lacks[0])
        fact_put_note(&self->opening.facts, NOTE_FEWER_CAUSES, "%s", lacks + 1);
    if (self->follows_threads)
        threads_name_running(self->context->machine->root,
                             (unsigned)self->context->after.items[0].cpu, &self->opening.events);
}

static void *tracepoints_open(struct collector_context *context, struct fault *fault)
{
    struct tracepoints *self = array_allocate(1, sizeof *self);
    self->context = context;
    self->clock_offset_ns = clock_namespace_offset_ns();
    self->follows_threads = threads_have_kernel_ids(context->machine->root);
    if (!read_formats(self, fault) || !fit_descriptors(self, fault) || !attach_all(self, fault)) {
        context->forgone = 0;
        tracepoints_close(self);
        return NULL;
    }
    /* Attaching to many CPUs takes so long that the first ones may have been offline meanwhile,
     * and their rings may have overflowed. */
    for (unsigned cpu = 0; cpu < self->rings.count; cpu++)
        if (tracepoints_are_detached(self, cpu))
            tracepoints_reattach(self, cpu);
    ARRAY_EACH (ring, &self->rings)
        if (*ring)
            ring_empty(*ring);
    context->basis = BASIS_TRANSITIONS;
    context->logs_switches = self->logs_busy_switches && !self->errors[TRACEPOINT_SWITCH];
    context->switched_to = &self->decoder.switched_to;
    context->origin_hrtime_ns = uv_hrtime(); /* which reads CLOCK_MONOTONIC, as the rings do */
    self->decoder.states_are_indices = machine_has_idle_driver(context->machine);
    if (context->forgone & COLLECT_HWP)
        fact_put_note(&self->opening.facts, NOTE_FALLBACK, "%s", self->narrowing);
    if (context->forgone & COLLECT_WAKERS)
        fact_put_note(&self->opening.facts, NOTE_NO_WAKERS, "%s", self->narrowing);
    else if (wants(self, TRACEPOINT_WAKING))
        prepare_wakers(self);
    return self;
}

const struct collector tracepoint_collector = {
    .name = "perf",
    .description = "every idle transition, from the power:cpu_idle tracepoint",
    /* A record is in its ring within microseconds, unless the hypervisor takes the CPU away. */
    .delay_ns = 30 * NS_PER_MS,
    .open = tracepoints_open,
    .poll = tracepoints_poll,
    .close = tracepoints_close,
    .reattach = tracepoints_reattach,
    .is_detached = tracepoints_are_detached,
    .explain = tracepoints_explain,
};
