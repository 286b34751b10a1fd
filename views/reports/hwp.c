#include "views/reports/hwp.h"

#include "decode/hwp/measure.h"
#include "decode/hwp/registers.h"
#include "views/reports/table.h"
#include "views/text/gauge_words.h"
#include "views/text/hwp_words.h"

#include <inttypes.h>

static void write_known(struct writer *writer, const char *key, int64_t value)
{
    writer_count_if(writer, key, value != NOT_KNOWN, (uint64_t)value);
}

static void write_mhz(struct writer *writer, const char *key, double mhz)
{
    writer_count_if(writer, key, !is_unknown(mhz), to_count(mhz + 0.5));
}

static void write_flag(struct writer *writer, const char *key, int64_t value)
{
    if (value == NOT_KNOWN)
        writer_null(writer, key);
    else
        writer_bool(writer, key, value != 0);
}

static void write_request(struct writer *writer, const struct hwp_request_view *request)
{
    bool is_thread_register = request->is_register && request->encoding == ENCODING_HWP;
    if (!request->exists) {
        writer_null(writer, "request");
        return;
    }
    writer_object(writer, "request");
    writer_text(writer, "encoding", hwp_encoding_name(request->encoding));
    if (request->has_raw)
        writer_hex(writer, "raw", request->raw);
    else
        writer_null(writer, "raw");
    write_known(writer, "min", request->min);
    write_known(writer, "max", request->max);
    write_known(writer, "desired", request->desired);
    write_known(writer, "epp", request->epp);
    writer_count_if(writer, "activity_window_us", request->window_us > 0,
                    (uint64_t)request->window_us);
    writer_count_if(writer, "p_state", request->encoding == ENCODING_P_STATE,
                    (uint32_t)request->raw);
    write_known(writer, "min_percent", request->min_percent);
    write_known(writer, "max_percent", request->max_percent);
    write_known(writer, "desired_percent", request->desired_percent);
    write_known(writer, "epp_percent", request->epp_percent);
    writer_text(writer, "epp_name", request->epp_name);
    write_flag(writer, "autonomous", request->autonomous);
    write_flag(writer, "package_control",
               is_thread_register ? (int64_t)(request->raw >> HWP_PACKAGE_CONTROL_BIT & 1)
                                  : NOT_KNOWN);
    writer_count_if(writer, "valid_bits", is_thread_register, request->raw >> HWP_VALID_SHIFT);
    writer_end(writer);
}

static void write_class(struct writer *writer, const char *key, int64_t qos_class)
{
    writer_text(writer, key, qos_class == NOT_KNOWN ? NULL : hwp_words_qos_class(qos_class).text);
}

static void write_capability(const struct model *model, struct writer *writer, unsigned cpu)
{
    const struct fact *fact = fact_single(&model->facts, FACT_CAPABILITY, cpu);
    if (!fact) {
        writer_null(writer, "capability");
        return;
    }
    const char *keys[] = {"lowest", "efficient", "nominal", "highest"};
    uint8_t levels[] = {fact->event.capability.lowest, fact->event.capability.efficient,
                        fact->event.capability.nominal, fact->event.capability.highest};
    writer_object(writer, "capability");
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        writer_count_if(writer, keys[i], levels[i] != 0, levels[i]);
    writer_end(writer);
}

static void write_gauge(const struct report *report, struct writer *writer, enum gauge gauge,
                        unsigned cpu)
{
    const struct gauge_row *row = gauge_row(gauge);
    writer_real(writer, gauge_words_key(row).text, gauge_value(report->figures, row, cpu));
}

static void write_cpu(const struct report *report, struct writer *writer,
                      const struct last_values *last_values, unsigned cpu)
{
    struct hwp_figures own = hwp_figures_of(report->model, report->figures, last_values, cpu);
    const struct fact *long_cap = fact_single(&report->model->facts, FACT_LONG_CAP, cpu);
    writer_cpu_object(writer, cpu);
    writer_real(writer, "utilization_percent", own.utilization_percent);
    writer_real(writer, "utility_percent", own.utility_percent);
    write_gauge(report, writer, GAUGE_DELIVERED, cpu);
    write_mhz(writer, "frequency_mhz", own.frequency_mhz);
    write_mhz(writer, "delivered_mhz", gauge_mean_of(report->figures, cpu, GAUGE_DELIVERED_MHZ));
    write_mhz(writer, "mean_requested_mhz", own.mean_requested_mhz);
    write_known(writer, "requested_mhz", own.measures[MEASURE_REQUESTED_MHZ]);
    write_known(writer, "min_mhz", own.min_mhz);
    write_known(writer, "max_mhz", own.max_mhz);
    write_known(writer, "nominal_mhz", own.nominal_mhz);
    write_known(writer, "domain", own.domain);
    write_class(writer, "qos_class", own.request.qos_class);
    write_request(writer, &own.request);
    writer_count_if(writer, "request_changes", own.request.exists, own.changes);
    write_capability(report->model, writer, cpu);
    write_gauge(report, writer, GAUGE_PARKED, cpu);
    write_gauge(report, writer, GAUGE_CAPPED, cpu);
    write_gauge(report, writer, GAUGE_THROTTLED, cpu);
    for (unsigned measure = 0; measure < MEASURE_COUNT; measure++)
        if (measure_row(measure)->use == USE_AS_CAP)
            write_known(writer, measure_row(measure)->key, own.measures[measure]);
    writer_ns(writer, "firmware_capped_ns",
              long_cap ? long_cap->event.long_cap.seconds * NS_PER_S : TIME_LIMIT_NS);
    writer_end(writer);
}

static int64_t domain_count(const struct last_values *last_values)
{
    int64_t count = 0;
    ARRAY_EACH (event, &last_values->events)
        if (event->kind == EVENT_HWP_DOMAIN_REQUEST)
            count = CLAMP(event->request.domain + 1, count, DOMAIN_LIMIT);
    return count;
}

static bool has_requests(const struct last_values *last_values, int64_t domain)
{
    for (int64_t qos_class = NOT_KNOWN; qos_class < QOS_CLASS_LIMIT; qos_class++)
        if (hwp_domain_request(last_values, domain, qos_class))
            return true;
    return false;
}

static void write_domain(const struct model *model, struct writer *writer,
                         const struct last_values *last_values, int64_t domain)
{
    struct hwp_request_view request =
        hwp_request_view_of(model, last_values, hwp_domain_request(last_values, domain, NOT_KNOWN));
    writer_object(writer, NULL);
    writer_count(writer, "domain", (uint64_t)domain);
    write_request(writer, &request);
    writer_list(writer, "qos");
    for (int64_t qos_class = 0; qos_class < QOS_CLASS_LIMIT; qos_class++) {
        request = hwp_request_view_of(model, last_values,
                                      hwp_domain_request(last_values, domain, qos_class));
        if (!request.exists)
            continue;
        writer_object(writer, NULL);
        write_class(writer, "class", qos_class);
        writer_bool(writer, "inherits", request.inherits);
        write_request(writer, &request);
        writer_end(writer);
    }
    writer_end(writer);
    writer_end(writer);
}

/* Frees the shares. */
static void write_concurrency(struct writer *writer, const char *key,
                              struct concurrency concurrency)
{
    if (concurrency.percents.count == 0) {
        writer_null(writer, key);
    } else {
        writer_object(writer, key);
        writer_real(writer, "mean", concurrency.mean);
        writer_list(writer, "time_percent");
        ARRAY_EACH (percent, &concurrency.percents)
            writer_real(writer, NULL, *percent);
        writer_end(writer);
        writer_end(writer);
    }
    ARRAY_FREE(&concurrency.percents);
}

static void write_hwp(const struct report *report, struct writer *writer, const char *key)
{
    const struct last_values *last_values = model_last_values(report->model, report->figures->span);
    const struct machine *machine = model_machine(report->model);
    writer_object(writer, key);
    writer_text(writer, "frequency_basis",
                hwp_has_delivered_mhz(report->model) ? "delivered" : "requested");
    writer_list(writer, "cpus");
    ARRAY_EACH (processor, &machine->cpus)
        write_cpu(report, writer, last_values, (unsigned)processor->cpu);
    writer_end(writer);
    writer_list(writer, "domains");
    for (int64_t domain = 0, count = domain_count(last_values); domain < count; domain++)
        if (has_requests(last_values, domain))
            write_domain(report->model, writer, last_values, domain);
    writer_end(writer);
    write_concurrency(writer, "concurrency", hwp_exact_concurrency(report->figures));
    writer_list(writer, "park_nodes");
    ARRAY_EACH (processor, &machine->cpus) {
        unsigned cpu = (unsigned)processor->cpu;
        if (!fact_single(&report->model->facts, FACT_CONCURRENCY, cpu))
            continue;
        writer_object(writer, NULL);
        writer_count(writer, "first_cpu", cpu);
        write_gauge(report, writer, GAUGE_BUSY_CORES, cpu);
        write_concurrency(writer, "concurrency", hwp_sampled_concurrency(report->figures, cpu));
        write_concurrency(writer, "since_boot", hwp_concurrency_since_boot(report->model, cpu));
        writer_end(writer);
    }
    writer_end(writer);
    writer_end(writer);
}

static void put_request(struct table *table, const struct hwp_request_view *request)
{
    for (enum hwp_field field = 0; field < REQUEST_FIELD_COUNT; field++)
        table_cell(table, "%s",
                   request ? hwp_words_field(request, field).text : hwp_words_field_name(field));
    table_cell(table, "%s", request ? hwp_words_raw(request).text : "raw");
}

static struct word title_of(enum gauge gauge)
{
    const struct gauge_row *row = gauge_row(gauge);
    return format_word("%s%s", row->label, row->unit == UNIT_PERCENT ? "%" : "");
}

/* The requested frequency stands in for a delivered one, and then among the requests. */
static void print_cpus(const struct report *report, const struct last_values *last_values,
                       struct bytes *out)
{
    bool shows_requests = hwp_has_requests(report->model);
    bool is_delivered = hwp_has_delivered_mhz(report->model);
    const bool *seen = report->model->gauges_seen;
    bool shows_throttled = seen[GAUGE_THROTTLED];
    bool shows_restraints = seen[GAUGE_PARKED] || seen[GAUGE_CAPPED];
    struct table table = {0};
    table_cell(&table, "CPU");
    if (shows_requests) {
        table_begin_group(&table, "requested");
        put_request(&table, NULL);
    }
    if (shows_requests && !is_delivered)
        table_cell(&table, "MHz");
    table_begin_group(&table, "delivered");
    if (!shows_requests || is_delivered)
        table_cell(&table, "MHz");
    table_cell(&table, "perf%%");
    table_cell(&table, "%s", title_of(GAUGE_UTILIZATION).text);
    table_cell(&table, "%s", title_of(GAUGE_UTILITY).text);
    if (shows_restraints) {
        table_cell(&table, "%s", title_of(GAUGE_PARKED).text);
        table_cell(&table, "%s", title_of(GAUGE_CAPPED).text);
    }
    if (shows_throttled)
        table_cell(&table, "%s", title_of(GAUGE_THROTTLED).text);
    table_end_row(&table);
    ARRAY_EACH (processor, &model_machine(report->model)->cpus) {
        struct hwp_figures own =
            hwp_figures_of(report->model, report->figures, last_values, (unsigned)processor->cpu);
        table_cell(&table, "%d", (int)processor->cpu);
        if (shows_requests)
            put_request(&table, &own.request);
        double values[] = {own.frequency_mhz,   own.delivered_percent, own.utilization_percent,
                           own.utility_percent, own.parked_percent,    own.capped_percent};
        for (size_t i = 0; i < COUNT_OF(values) - (shows_restraints ? 0 : 2); i++)
            table_cell(&table, "%s", hwp_words_whole(values[i]).text);
        if (shows_throttled)
            table_cell(&table, "%s", hwp_words_whole(own.throttled_percent).text);
        table_end_row(&table);
    }
    table_finish(&table, out);
}

static bool is_alike(const struct hwp_figures *a, const struct hwp_figures *b)
{
    return a->min_mhz == b->min_mhz && a->max_mhz == b->max_mhz &&
           a->nominal_mhz == b->nominal_mhz && a->request.epp_name == b->request.epp_name;
}

/* Neighbours that are alike share a row. */
static void print_frequencies(const struct report *report, const struct last_values *last_values,
                              struct bytes *out)
{
    const struct machine *machine = model_machine(report->model);
    const struct processor *cpus = machine->cpus.items;
    struct table table = {.left_aligned = 1 << 3};
    for (size_t first = 0, last = 0; first < machine->cpus.count; first = ++last) {
        struct hwp_figures own =
            hwp_figures_of(report->model, report->figures, last_values, (unsigned)cpus[first].cpu);
        if (own.max_mhz == NOT_KNOWN)
            continue;
        for (; last + 1 < machine->cpus.count; last++) {
            struct hwp_figures next = hwp_figures_of(report->model, report->figures, last_values,
                                                     (unsigned)cpus[last + 1].cpu);
            if (!is_alike(&own, &next))
                break;
        }
        if (table.cells.count == 0) {
            bytes_printf(out, "\nThe requests as frequencies\n");
            table_titles(&table, (const char *[]){"CPUs", "allows", "nominal", "EPP", NULL});
        }
        table_cell(&table, "%d%s", (int)cpus[first].cpu,
                   last > first ? format_word("-%d", (int)cpus[last].cpu).text : "");
        table_cell(&table, "%s", hwp_words_frequency_range(&own).text);
        table_cell(&table, "%" PRId64 " MHz", own.nominal_mhz);
        table_cell(&table, "%s", own.request.epp_name ? own.request.epp_name : "-");
        table_end_row(&table);
    }
    table_finish(&table, out);
}

static void print_domains(const struct model *model, const struct last_values *last_values,
                          struct bytes *out)
{
    struct table table = {.left_aligned = 1 << 1};
    for (int64_t domain = 0, count = domain_count(last_values); domain < count; domain++) {
        for (int64_t qos_class = NOT_KNOWN; qos_class < QOS_CLASS_LIMIT; qos_class++) {
            const struct event *event = hwp_domain_request(last_values, domain, qos_class);
            if (!event)
                continue;
            if (table.cells.count == 0) {
                bytes_printf(out, "\nRequests by domain and QoS class\n");
                table_cell(&table, "domain");
                table_cell(&table, "class");
                put_request(&table, NULL);
                table_end_row(&table);
            }
            struct hwp_request_view request = hwp_request_view_of(model, last_values, event);
            table_cell(&table, "%" PRId64, domain);
            table_cell(&table, "%s",
                       qos_class == NOT_KNOWN ? "(domain)" : hwp_words_qos_class(qos_class).text);
            put_request(&table, &request);
            table_end_row(&table);
        }
    }
    table_finish(&table, out);
}

static void print_hwp(const struct report *report, struct bytes *out)
{
    const struct last_values *last_values = model_last_values(report->model, report->figures->span);
    char missing[TEXT_LIMIT_BYTES] = "";
    bytes_printf(out, "Performance: %smeans over the window\n",
                 hwp_has_requests(report->model) ? "the request at the end, and " : "");
    print_cpus(report, last_values, out);
    struct concurrency concurrency = hwp_exact_concurrency(report->figures);
    if (concurrency.percents.count > 0)
        bytes_printf(out, "  %.2f CPUs were busy on average, and at most %zu at once.\n",
                     concurrency.mean, concurrency.percents.count - 1);
    ARRAY_FREE(&concurrency.percents);
    if (hwp_describe_missing(report->model, missing, sizeof missing))
        table_put_paragraph(out, "  ", missing);
    print_frequencies(report, last_values, out);
    print_domains(report->model, last_values, out);
}

const struct section hwp_section = {
    .key = "perf", .unavailable = hwp_unavailable, .write = write_hwp, .print = print_hwp};
