#include "views/model/hwp/hwp.h"

#include "decode/hwp/registers.h"
#include "decode/support/text.h"
#include "views/model/idle/idle.h"

#include <math.h>

bool hwp_has_requests(const struct model *model)
{
    return fact_single(&model->facts, FACT_HWP, 0);
}

bool hwp_has_delivered_mhz(const struct model *model)
{
    return model->gauges_seen[GAUGE_DELIVERED_MHZ];
}

const char *hwp_unavailable(const struct model *model)
{
    if (hwp_has_requests(model) || hwp_has_delivered_mhz(model) ||
        model->gauges_seen[GAUGE_THROTTLED])
        return NULL;
    const char *note = fact_note(&model->facts, NOTE_NO_HWP);
    return note ? note
                : "The capture holds no performance events. On Windows, record "
                  "Kernel-Processor-Power, as waketop.wprp does.";
}

bool hwp_describe_missing(const struct model *model, char *out, size_t size)
{
    const char *note = fact_note(&model->facts, NOTE_NO_HWP);
    if (!note || hwp_unavailable(model))
        return false;
    text_append(out, size, "%s%s", hwp_has_requests(model) ? "" : "No requests: ", note);
    return true;
}

static int64_t less_one(uint32_t plus_one)
{
    return (int64_t)plus_one - 1;
}

static int64_t domain_of(const struct model *model, unsigned cpu)
{
    const struct fact *fact = fact_single(&model->facts, FACT_DOMAIN, cpu);
    return fact ? fact->event.domain.id : NOT_KNOWN;
}

const struct event *hwp_domain_request(const struct last_values *last_values, int64_t domain,
                                       int64_t qos_class)
{
    struct event like = event_make(EVENT_HWP_DOMAIN_REQUEST, 0, 0);
    like.request.domain = (uint16_t)domain;
    like.request.qos_class = (uint8_t)(qos_class + 1);
    const struct event *event = domain == NOT_KNOWN ? NULL : last_values_find(last_values, &like);
    return event && event->request.encoding != ENCODING_NONE ? event : NULL;
}

static void set_fields(struct hwp_request_view *view, struct hwp_fields fields)
{
    view->min = fields.min;
    view->max = fields.max;
    view->desired = fields.desired;
    view->epp = fields.epp;
    if (fields.window_us > 0)
        view->window_us = fields.window_us;
}

static bool has_epp(const struct hwp_request_view *request, uint8_t epp)
{
    return request->epp != NOT_KNOWN ? request->epp == epp
                                     : request->epp_percent == percent_of_epp(epp);
}

/* Linux has a name for four values, which differ by model. Elsewhere the nearest usual one is
 * named. */
static const char *epp_name(const struct model *model, const struct hwp_request_view *request)
{
    static const char *const names[EPP_NAME_COUNT] = {
        [EPP_PERFORMANCE] = "performance",
        [EPP_BALANCE_PERFORMANCE] = "balance performance",
        [EPP_BALANCE_POWER] = "balance power",
        [EPP_POWER] = "power",
    };
    const struct fact *kernel = fact_single(&model->facts, FACT_EPP_VALUES, 0);
    if (!kernel) {
        int64_t epp = request->epp != NOT_KNOWN ? request->epp : request->epp_percent * 255 / 100;
        return epp < 0 ? NULL : names[(epp >= 64) + (epp >= 160) + (epp >= 224)];
    }
    for (enum epp_name name = 0; name < EPP_NAME_COUNT; name++)
        if (has_epp(request, kernel->event.epp.values[name]))
            return names[name];
    for (enum epp_name name = 0; name < EPP_NAME_COUNT; name++)
        if (has_epp(request, usual_epp(name))) /* as a kernel older than the model has them */
            return names[name];
    return NULL;
}

struct hwp_request_view hwp_request_view_of(const struct model *model,
                                            const struct last_values *last_values,
                                            const struct event *event)
{
    struct hwp_request request = event ? event->request : (struct hwp_request){0};
    struct hwp_request_view view = {
        .exists = event != NULL,
        .has_raw = request.flags & HWP_HAS_RAW,
        .is_register = request.flags & HWP_IS_REGISTER,
        .inherits = request.flags & HWP_INHERITS,
        .encoding = request.encoding < ENCODING_COUNT && request.encoding != ENCODING_NONE
                        ? request.encoding
                        : ENCODING_UNKNOWN,
        .raw = request.raw,
        .min = NOT_KNOWN,
        .max = NOT_KNOWN,
        .desired = NOT_KNOWN,
        .epp = NOT_KNOWN,
        .min_percent = less_one(request.min_percent),
        .max_percent = less_one(request.max_percent),
        .desired_percent = less_one(request.desired_percent),
        .epp_percent = less_one(request.epp_percent),
        .window_us = less_one(request.window_us),
        .autonomous = request.flags & HWP_AUTONOMOUS       ? 1
                      : request.flags & HWP_NOT_AUTONOMOUS ? 0
                                                           : NOT_KNOWN,
        .qos_class = less_one(request.qos_class),
    };
    if (view.encoding == ENCODING_HWP && event) {
        const struct event *package =
            event->kind == EVENT_HWP_REQUEST && view.is_register
                ? hwp_domain_request(last_values, domain_of(model, event->cpu), NOT_KNOWN)
                : NULL;
        set_fields(&view,
                   hwp_fields(package ? hwp_in_force(view.raw, package->request.raw) : view.raw));
    } else if (view.encoding == ENCODING_AMD_CPPC) {
        set_fields(&view, hwp_amd_fields(view.raw));
    } else if (view.encoding == ENCODING_CPPC_LEVEL) {
        view.desired = (uint32_t)view.raw;
    }
    view.epp_name = epp_name(model, &view);
    return view;
}

/* NaN when the whole is zero. */
static double utility_ratio(const struct figures *figures, unsigned cpu, enum utility_part part,
                            enum utility_part whole)
{
    uint64_t divisor = figures_get(figures, cpu, TALLY_UTILITY, whole).sum;
    return divisor ? (double)figures_get(figures, cpu, TALLY_UTILITY, part).sum / (double)divisor
                   : (double)NAN;
}

/* Each mean is stored in whole percent, which is none on a quiet CPU. What was delivered counts by
 * the busy time, so its integral tells what that rounding hid. */
static double sampled_utility(const struct figures *figures, unsigned cpu)
{
    struct tally utility = figures_get(figures, cpu, TALLY_GAUGE, GAUGE_UTILITY);
    uint64_t work = figures_get(figures, cpu, TALLY_GAUGE, GAUGE_DELIVERED).sum;
    double rounded = gauge_mean_of(figures, cpu, GAUGE_UTILITY);
    double exact = (double)work / (double)MAX(utility.count, 1);
    return fabs(exact - rounded) <= 0.5 ? exact : rounded;
}

/* From the OS's own account, each of whose checks counts where it ends; else from idle events and
 * what was delivered. */
static void set_utility(struct hwp_figures *hwp, const struct model *model,
                        const struct figures *figures, unsigned cpu)
{
    hwp->utilization_percent = 100 * utility_ratio(figures, cpu, UTILITY_BUSY, UTILITY_WHOLE);
    hwp->utility_percent = utility_ratio(figures, cpu, UTILITY_WEIGHED_BUSY, UTILITY_WHOLE);
    if (!is_unknown(hwp->utilization_percent))
        return;
    struct idle_figures idle = idle_figures_of(model, figures, cpu);
    int64_t known_ns = idle.time_ns[ACTIVITY_BUSY] + idle.idle_ns;
    hwp->utilization_percent =
        known_ns ? 100 * (double)idle.time_ns[ACTIVITY_BUSY] / (double)known_ns : (double)NAN;
    hwp->utility_percent =
        utility_ratio(figures, cpu, UTILITY_TIMED_WEIGHED_BUSY, UTILITY_TIMED_WHOLE);
    if (is_unknown(hwp->utility_percent))
        hwp->utility_percent = sampled_utility(figures, cpu);
}

/* Only Linux's percentages are known to be of a frequency. Being whole, they are good to 50 MHz. */
static int64_t requested_mhz(const struct model *model, int64_t percent, int64_t nominal_mhz)
{
    enum { STEP_MHZ = 50 };
    const struct fact *capture = fact_single(&model->facts, FACT_CAPTURE, 0);
    if (percent == NOT_KNOWN || nominal_mhz == NOT_KNOWN || !capture ||
        capture->event.capture.system != SYSTEM_LINUX)
        return NOT_KNOWN;
    return round_down(percent * nominal_mhz / 100 + STEP_MHZ / 2, STEP_MHZ);
}

/* A frequency that was asked for briefly, and is no longer, does not speak for the window. */
static double mean_requested_mhz(const struct figures *figures, unsigned cpu, int64_t last_mhz)
{
    int64_t known_ns =
        to_ns(figures_get(figures, cpu, TALLY_GAUGE, GAUGE_REQUESTED_MHZ).count, NS_PER_US);
    return last_mhz == NOT_KNOWN && known_ns < span_length_ns(figures->span) / 2
               ? (double)NAN
               : gauge_mean_of(figures, cpu, GAUGE_REQUESTED_MHZ);
}

struct hwp_figures hwp_figures_of(const struct model *model, const struct figures *figures,
                                  const struct last_values *last_values, unsigned cpu)
{
    const struct fact *nominal = fact_single(&model->facts, FACT_NOMINAL, cpu);
    struct event like = event_make(EVENT_HWP_REQUEST, cpu, 0);
    struct hwp_figures hwp = {
        .request = hwp_request_view_of(model, last_values, last_values_find(last_values, &like)),
        .domain = domain_of(model, cpu),
        .nominal_mhz = nominal ? (int64_t)nominal->event.nominal.mhz : NOT_KNOWN,
        .changes = figures_total(figures, cpu, TALLY_REQUEST_CHANGE).count,
        .delivered_percent = gauge_mean_of(figures, cpu, GAUGE_DELIVERED),
        .frequency_mhz = gauge_mean_of(figures, cpu, GAUGE_DELIVERED_MHZ),
        .parked_percent = gauge_mean_of(figures, cpu, GAUGE_PARKED),
        .capped_percent = gauge_mean_of(figures, cpu, GAUGE_CAPPED),
        .throttled_percent = gauge_mean_of(figures, cpu, GAUGE_THROTTLED),
    };
    hwp.min_mhz = requested_mhz(model, hwp.request.min_percent, hwp.nominal_mhz);
    hwp.max_mhz = requested_mhz(model, hwp.request.max_percent, hwp.nominal_mhz);
    like.kind = EVENT_MEASURE;
    for (uint8_t measure = 0; measure < MEASURE_COUNT; measure++) {
        like.measure.measure = measure;
        const struct event *event = last_values_find(last_values, &like);
        hwp.measures[measure] = event && event->measure.value != MEASURE_WITHDRAWN
                                    ? (int64_t)event->measure.value
                                    : NOT_KNOWN;
    }
    hwp.mean_requested_mhz = mean_requested_mhz(figures, cpu, hwp.measures[MEASURE_REQUESTED_MHZ]);
    if (!hwp_has_delivered_mhz(model))
        hwp.frequency_mhz = hwp.mean_requested_mhz;
    set_utility(&hwp, model, figures, cpu);
    return hwp;
}

static bool has_changes(struct model *model, const struct node *node, unsigned cpu)
{
    struct figures figures = {0};
    struct chunk summary;
    if (history_load(&model->history, &node->summary, &summary))
        summary_add_to_figures(summary, &figures);
    bool has_any = figures_total(&figures, cpu, TALLY_REQUEST_CHANGE).count > 0;
    figures_free(&figures);
    return has_any;
}

/* The start of the longest stretch before time_ns that one summary shows to have no change. */
static int64_t quiet_since_ns(struct model *model, unsigned cpu, int64_t time_ns)
{
    int64_t since_ns = time_ns;
    for (unsigned level = 0; level < SUMMARY_LEVEL_COUNT; level++) {
        const struct node_list *nodes = &model->history.levels[level];
        size_t at = history_node_after(nodes, time_ns - 1);
        if (at == nodes->count || nodes->items[at].span.from_ns >= time_ns)
            continue;
        if (has_changes(model, &nodes->items[at], cpu))
            break;
        since_ns = MIN(since_ns, nodes->items[at].span.from_ns);
    }
    return since_ns;
}

size_t hwp_newest_changes(struct model *model, unsigned cpu, int64_t end_ns,
                          struct hwp_change *changes, size_t limit)
{
    const struct node_list *chunks = &model->history.levels[0];
    size_t count = 0;
    for (size_t after = MIN(history_node_after(chunks, end_ns - 1) + 1, chunks->count);
         after > 0 && count < limit;) {
        const struct node *node = &chunks->items[--after];
        int64_t quiet_ns = quiet_since_ns(model, cpu, node->span.to_ns);
        if (quiet_ns <= node->span.from_ns && span_length_ns(node->span) > 0) {
            after = MIN(after, history_node_after(chunks, quiet_ns));
            continue;
        }
        const struct tracks *tracks = model_tracks(model, node);
        const struct segment_lane *lane = tracks ? segment_find(&tracks->segment, cpu) : NULL;
        const struct event *later = NULL;
        for (size_t i = lane ? lane->events.count : 0; i-- > 0 && count < limit;) {
            const struct event *event = &lane->events.items[i];
            if (event->kind != EVENT_HWP_REQUEST || event->time_ns > end_ns)
                continue;
            if (later)
                changes[count++] = (struct hwp_change){later->time_ns, *event, *later};
            later = event;
        }
    }
    return count;
}

static void put_share(struct concurrency *concurrency, uint32_t busy, uint64_t weight)
{
    while (concurrency->percents.count <= MIN(busy, CPU_LIMIT))
        *ARRAY_PUSH(&concurrency->percents) = 0;
    concurrency->percents.items[MIN(busy, CPU_LIMIT)] += (double)weight;
}

static struct concurrency normalized(struct concurrency concurrency)
{
    double total = 0;
    ARRAY_EACH (weight, &concurrency.percents)
        total += *weight;
    concurrency.percents.count = total > 0 ? concurrency.percents.count : 0;
    concurrency.mean = total > 0 ? 0 : (double)NAN;
    for (size_t busy = 0; busy < concurrency.percents.count; busy++) {
        concurrency.mean += (double)busy * concurrency.percents.items[busy] / total;
        concurrency.percents.items[busy] *= 100 / total;
    }
    return concurrency;
}

static struct concurrency concurrency_of(struct tally_range range)
{
    struct concurrency concurrency = {0};
    ARRAY_EACH (tally, &range)
        put_share(&concurrency, tally_id(tally), tally->sum);
    return normalized(concurrency);
}

struct concurrency hwp_exact_concurrency(const struct figures *figures)
{
    return concurrency_of(figures_range(figures, CPU_ALL, TALLY_CONCURRENCY));
}

struct concurrency hwp_sampled_concurrency(const struct figures *figures, unsigned cpu)
{
    return concurrency_of(figures_range(figures, cpu, TALLY_SAMPLED_CONCURRENCY));
}

struct concurrency hwp_concurrency_since_boot(const struct model *model, unsigned cpu)
{
    struct concurrency concurrency = {0};
    struct event key = event_make(FACT_CONCURRENCY, cpu, 0);
    for (const struct fact *fact;
         key.concurrency.busy_cores < CPU_LIMIT && (fact = fact_find(&model->facts, &key));
         key.concurrency.busy_cores++)
        put_share(&concurrency, key.concurrency.busy_cores, fact->event.concurrency.ticks);
    return normalized(concurrency);
}

const char *hwp_encoding_name(enum encoding encoding)
{
    static const char *const names[ENCODING_COUNT] = {
        [ENCODING_UNKNOWN] = "unknown",   [ENCODING_HWP] = "hwp",
        [ENCODING_AMD_CPPC] = "amd-cppc", [ENCODING_CPPC_LEVEL] = "cppc-level",
        [ENCODING_P_STATE] = "p-state",   [ENCODING_NONE] = "none"};
    return names[encoding < COUNT_OF(names) ? encoding : ENCODING_UNKNOWN];
}

const char *hwp_qos_class_name(int64_t qos_class)
{
    static const char *const names[] = {"high",     "medium", "low",    "multimedia",
                                        "deadline", "eco",    "utility"};
    return qos_class >= 0 && qos_class < (int64_t)COUNT_OF(names) ? names[qos_class] : NULL;
}
