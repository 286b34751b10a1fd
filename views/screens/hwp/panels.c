/* The HWP screen's panels. Each is about one CPU. */
#include "decode/hwp/registers.h"
#include "decode/support/text.h"
#include "views/screens/frame/screen.h"
#include "views/text/hwp_words.h"

#include <inttypes.h>
#include <string.h>

void draw_request_range(struct pen *pen, int width, double top_percent,
                        const struct hwp_figures *hwp)
{
    const struct hwp_request_view *request = &hwp->request;
    double delivered = hwp->delivered_percent;
    double top = MAX(MAX(top_percent, 100),
                     MAX((double)request->max_percent, is_unknown(delivered) ? 0 : delivered));
    int first = (int)((double)request->min_percent / top * (width - 1) + 0.5);
    int last = request->max_percent == NOT_KNOWN
                   ? -1
                   : (int)((double)request->max_percent / top * (width - 1) + 0.5);
    int mark = is_unknown(delivered) ? -1 : (int)(delivered / top * (width - 1) + 0.5);
    for (int x = 0; x < width; x++) {
        bool is_within = x >= first && x <= last;
        pen_glyph(pen,
                  x == mark   ? CYAN | BOLD
                  : is_within ? MAGENTA
                              : GREY,
                  x == mark   ? U'●'
                  : is_within ? U'━'
                              : U'·');
    }
}

static const struct bit_field {
    const char *name;
    unsigned shift, bits;
    int width;
} hwp_bits[] = {{"valid", HWP_VALID_SHIFT, 5, 6},
                {"pkg", HWP_PACKAGE_CONTROL_BIT, 1, 4},
                {"window", HWP_WINDOW_SHIFT, 10, 7},
                {"EPP", 24, 8, 6},
                {"desired", 16, 8, 8},
                {"max", 8, 8, 5},
                {"min", 0, 8, 4},
                {0}},
  amd_bits[] = {{"EPP", 24, 8, 6}, {"desired", 16, 8, 8}, {"min", 8, 8, 5}, {"max", 0, 8, 4}, {0}};

/* Windows logs only the value that it computed, and per CPU only its low half. */
static void draw_bit_fields(struct panel *panel, const struct hwp_request_view *request)
{
    const struct bit_field *field = request->encoding == ENCODING_AMD_CPPC
                                        ? amd_bits
                                        : hwp_bits + (request->is_register               ? 0
                                                      : request->raw >> HWP_WINDOW_SHIFT ? 2
                                                                                         : 3);
    struct pen names = panel_line(panel), places = panel_line(panel), values = panel_line(panel);
    int width = 0;
    names.x--, places.x--, values.x--;
    for (const struct bit_field *each = field; each->name; each++)
        width += each->width;
    while (width > pen_room(&names) && field->shift >= HWP_WINDOW_SHIFT)
        width -= field++->width; /* the title still has the whole value */
    for (; field->name; field++) {
        unsigned value = (unsigned)(request->raw >> field->shift) & ((1u << field->bits) - 1);
        struct word digits = field->bits == 1
                                 ? format_word("%u", value)
                                 : format_word("%0*x", (int)(field->bits + 3) / 4, value);
        if (field->shift == HWP_VALID_SHIFT)
            digits = format_word("%u%u%u%u%u", value >> 4, value >> 3 & 1, value >> 2 & 1,
                                 value >> 1 & 1, value & 1);
        pen_right(&names, field->width, GREY, field->name);
        pen_right(&places, field->width, GREY,
                  field->bits == 1
                      ? format_word("%u", field->shift).text
                      : format_word("%u:%u", field->shift + field->bits - 1, field->shift).text);
        pen_right(&values, field->width, MAGENTA | BOLD, digits.text);
    }
}

static void draw_restraints(struct panel *panel, const struct hwp_figures *own)
{
    static const char *const names[] = {"parked",   "soft-parked", "force-parked",
                                        "firmware", "thermal",     "platform"};
    char text[128] = "";
    for (enum measure measure = MEASURE_PARKED; measure <= MEASURE_PLATFORM_CAP_PERCENT;
         measure++) {
        int64_t value = own->measures[measure];
        const char *gap = text[0] ? ", " : "", *name = names[measure - MEASURE_PARKED];
        if (measure < MEASURE_FIRMWARE_CAP_PERCENT && value > 0)
            text_append(text, sizeof text, "%s%s", gap, name);
        else if (measure >= MEASURE_FIRMWARE_CAP_PERCENT && value != NOT_KNOWN && value < 100)
            text_append(text, sizeof text, "%s%s cap %" PRId64 "%%", gap, name, value);
    }
    if (text[0])
        panel_item(panel, "held back", "%s", text);
}

void draw_request(struct frame *frame, struct panel *panel, const struct selection *selection)
{
    static const char *const kinds[] = {"request", "HWP request", "CPPC request", "CPPC",
                                        "P-state"};
    struct hwp_figures own =
        hwp_figures_of(frame->model, frame->figures, frame->last_values, selection->lane);
    const struct hwp_request_view *request = &own.request;
    panel_title(panel, "%s: %s%s%s", selection->name, kinds[request->encoding],
                request->has_raw ? " " : "", request->has_raw ? hwp_words_raw(request).text : "");
    if (request->max != NOT_KNOWN)
        draw_bit_fields(panel, request);
    else if (request->has_raw && request->encoding == ENCODING_UNKNOWN)
        panel_wrap(panel, 0, GREY, "What that number holds is not known.");
    else if (!request->exists)
        panel_wrap(panel, 0, GREY, "None was logged up to this moment.");
    if (request->max_percent != NOT_KNOWN) {
        struct pen pen = panel_line(panel);
        struct word words = format_word(
            " %" PRId64 "-%" PRId64 "%%%s", MAX(request->min_percent, 0), request->max_percent,
            is_unknown(own.delivered_percent)
                ? ""
                : format_word(", got %.0f%%", own.delivered_percent).text);
        draw_request_range(&pen, MAX(pen_room(&pen) - 20, 0), 200, &own);
        pen_text(&pen, PLAIN, words.text);
    }
    if (own.max_mhz != NOT_KNOWN)
        panel_item(panel, "allows", "%s", hwp_words_frequency_range(&own).text);
    draw_restraints(panel, &own);
    const struct fact *long_cap = fact_single(&frame->model->facts, FACT_LONG_CAP, selection->lane);
    if (long_cap)
        panel_item(panel, "firmware", "had capped it for %" PRIu32 " s at %s",
                   long_cap->event.long_cap.seconds,
                   moment_name(frame, long_cap->event.time_ns, NS_PER_S).text);
    if (request->epp_name)
        panel_item(panel, "EPP", "%s, %s", hwp_words_field(request, FIELD_EPP).text,
                   request->epp_name);
    if (request->window_us != NOT_KNOWN)
        panel_item(panel, "window", "%s", hwp_words_field(request, FIELD_WINDOW).text);
    if (request->is_register && request->raw >> HWP_PACKAGE_CONTROL_BIT & 1)
        panel_item(panel, "control", "the package's, but for valid fields");
    if (own.measures[MEASURE_REQUESTED_MHZ] != NOT_KNOWN)
        panel_item(panel, "asked for", "%" PRId64 " MHz", own.measures[MEASURE_REQUESTED_MHZ]);
    if (own.nominal_mhz != NOT_KNOWN)
        panel_item(panel, "nominal", "%" PRId64 " MHz", own.nominal_mhz);
    const struct fact *fact = fact_single(&frame->model->facts, FACT_CAPABILITY, selection->lane);
    if (fact)
        panel_item(panel, "levels", "%u to %u; nominal is %u", fact->event.capability.lowest,
                   fact->event.capability.highest, fact->event.capability.nominal);
}

static void draw_class(struct pen pen, unsigned style, const struct word values[6])
{
    static const int widths[] = {11, 8, 11, 5, 8, 15};
    pen_left(&pen, widths[0], style, values[0].text);
    for (size_t i = 1; i < COUNT_OF(widths) && widths[i] <= pen_room(&pen); i++)
        pen_right(&pen, widths[i], style, values[i].text);
}

void draw_classes(struct frame *frame, struct panel *panel, const struct selection *selection)
{
    struct hwp_figures own =
        hwp_figures_of(frame->model, frame->figures, frame->last_values, selection->lane);
    if (own.domain == NOT_KNOWN)
        panel_title(panel, "%s: its domain", selection->name);
    else
        panel_title(panel, "Domain %" PRId64 ", by QoS class", own.domain);
    for (int64_t qos_class = NOT_KNOWN; qos_class < QOS_CLASS_LIMIT; qos_class++) {
        struct hwp_request_view request =
            hwp_request_view_of(frame->model, frame->last_values,
                                hwp_domain_request(frame->last_values, own.domain, qos_class));
        if (!request.exists)
            continue;
        if (panel->line == 1)
            draw_class(
                panel_line(panel), GREY,
                (struct word[]){{"class"}, {"min-max"}, {"desired"}, {"EPP"}, {"window"}, {"raw"}});
        bool is_in_force = qos_class != NOT_KNOWN && qos_class == own.request.qos_class;
        draw_class(
            panel_line(panel),
            is_in_force        ? CYAN | BOLD
            : request.inherits ? GREY
                               : PLAIN,
            (struct word[]){qos_class == NOT_KNOWN ? format_word("(domain)")
                                                   : hwp_words_qos_class(qos_class),
                            hwp_words_range(&request), hwp_words_field(&request, FIELD_DESIRED),
                            hwp_words_field(&request, FIELD_EPP),
                            hwp_words_field(&request, FIELD_WINDOW), hwp_words_raw(&request)});
    }
    if (panel->line == 1)
        panel_wrap(panel, 0, GREY, "No request was logged for a whole domain or for a class.");
}

static void add_difference(char *text, size_t size, const char *name, struct word before,
                           struct word after)
{
    if (strcmp(before.text, after.text) != 0)
        text_append(text, size, "%s%s%s%s→%s", text[0] ? ", " : "", name, name[0] ? " " : "",
                    before.text, after.text);
}

static void draw_change(const struct frame *frame, struct pen pen, const struct hwp_change *change)
{
    enum { TIME_WIDTH = 11 };
    struct hwp_request_view before =
        hwp_request_view_of(frame->model, frame->last_values, &change->before);
    struct hwp_request_view after =
        hwp_request_view_of(frame->model, frame->last_values, &change->after);
    char text[256] = "";
    if (before.has_raw && before.encoding == after.encoding) {
        add_difference(text, sizeof text, "", hwp_words_qos_class(before.qos_class),
                       hwp_words_qos_class(after.qos_class));
        for (enum hwp_field field = 0; field < REQUEST_FIELD_COUNT; field++)
            add_difference(text, sizeof text, hwp_words_field_name(field),
                           hwp_words_field(&before, field), hwp_words_field(&after, field));
        if (!text[0] || after.max == NOT_KNOWN)
            add_difference(text, sizeof text, "", hwp_words_raw(&before), hwp_words_raw(&after));
    }
    if (!text[0])
        text_append(text, sizeof text, "now %s, EPP %s", hwp_words_range(&after).text,
                    hwp_words_field(&after, FIELD_EPP).text);
    pen_left(&pen, TIME_WIDTH, GREY, moment_name(frame, change->time_ns, NS_PER_MS).text);
    pen_left(&pen, pen_room(&pen), PLAIN, text);
}

void draw_changes(struct frame *frame, struct panel *panel, const struct selection *selection)
{
    struct hwp_change changes[24];
    uint64_t in_span = figures_total(frame->figures, selection->lane, TALLY_REQUEST_CHANGE).count;
    panel_title(panel, "%s: %" PRIu64 " change%s, newest first", selection->name, in_span,
                plural(in_span));
    size_t count =
        hwp_newest_changes(frame->model, selection->lane, frame->figures->span.to_ns, changes,
                           (size_t)CLAMP(panel_lines_left(panel), 0, (int)COUNT_OF(changes)));
    for (size_t i = 0; i < count; i++)
        draw_change(frame, panel_line(panel), &changes[i]);
    if (count == 0)
        panel_wrap(panel, 0, GREY, "No change of its request was seen.");
}

static double share_of(const struct concurrency *concurrency, size_t first, size_t count)
{
    double percent = 0;
    for (size_t busy = first; busy < MIN(first + count, concurrency->percents.count); busy++)
        percent += concurrency->percents.items[busy];
    return percent;
}

/* A park node's figures lie on its first CPU, which is taken to be the nearest one below. */
static unsigned node_of(const struct frame *frame, unsigned cpu)
{
    while (cpu > 0 && !fact_single(&frame->model->facts, FACT_CONCURRENCY, cpu))
        cpu--;
    return cpu;
}

void draw_concurrency(struct frame *frame, struct panel *panel, const struct selection *selection)
{
    enum { BUSY_WIDTH = 8, PERCENT_WIDTH = 5 };
    unsigned node = node_of(frame, selection->lane);
    struct concurrency all[] = {hwp_exact_concurrency(frame->figures),
                                hwp_sampled_concurrency(frame->figures, node),
                                hwp_concurrency_since_boot(frame->model, node)};
    struct word titles[] = {{" exact"}, format_word(" node of %u", node), {" since boot"}};
    size_t cells = 0;
    int shown = 0;
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        cells = MAX(cells, all[i].percents.count);
        shown += all[i].percents.count > 0;
    }
    panel_title(panel, "Time by count of busy CPUs");
    struct pen pen = panel_line(panel);
    int width = (pen_room(&pen) - BUSY_WIDTH) / MAX(shown, 1);
    pen_left(&pen, shown ? BUSY_WIDTH : pen_room(&pen), GREY,
             shown ? "busy" : "Not known without idle transitions.");
    for (size_t i = 0; i < COUNT_OF(all); i++)
        pen_left(&pen, all[i].percents.count ? width : 0, GREY, titles[i].text);
    size_t lines = (size_t)MAX(panel_lines_left(panel), 1), step = (cells + lines - 1) / lines;
    for (size_t first = 0; first < cells; first += step) {
        size_t last = MIN(first + step, cells) - 1;
        pen = panel_line(panel);
        pen_left(&pen, BUSY_WIDTH, PLAIN,
                 last > first ? format_word("%zu-%zu", first, last).text
                              : format_word("%zu", first).text);
        for (size_t i = 0; i < COUNT_OF(all); i++) {
            double percent = share_of(&all[i], first, step);
            if (all[i].percents.count == 0)
                continue;
            pen_right(&pen, PERCENT_WIDTH, percent > 0 ? PLAIN : GREY,
                      percent > 0 && percent < 0.5 ? "<1% " : format_word("%.0f%% ", percent).text);
            pen_bar(&pen, MAX(width - PERCENT_WIDTH, 0), i ? CYAN : GREEN, percent / 100);
        }
    }
    for (size_t i = 0; i < COUNT_OF(all); i++)
        ARRAY_FREE(&all[i].percents);
}
