#include "views/screens/hwp/panels.h"

#include "decode/hwp/measure.h"
#include "decode/hwp/registers.h"
#include "decode/support/text.h"
#include "views/screens/frame/focus.h"
#include "views/screens/frame/ruler.h"
#include "views/screens/frame/selection.h"
#include "views/text/hwp_words.h"

#include <inttypes.h>
#include <string.h>

enum { PANEL_WIDTH = 49, CHANGE_LIMIT = 1000, RESTING_CHANGE_LIMIT = 24, CHANGE_BYTES = 256 };

void hwp_draw_range(struct pen *pen, int width, double top_percent, const struct hwp_figures *hwp)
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
    char text[128] = "";
    for (unsigned measure = 0; measure < MEASURE_COUNT; measure++) {
        const struct measure_row *row = measure_row(measure);
        int64_t value = own->measures[measure];
        if (value == NOT_KNOWN || !measure_restrains(measure, (uint32_t)value))
            continue;
        text_append(text, sizeof text, "%s%s", text[0] ? ", " : "", row->label);
        if (row->use == USE_AS_CAP)
            text_append(text, sizeof text, " cap %" PRId64 "%%", value);
    }
    if (text[0])
        panel_item(panel, "held back", "%s", text);
}

static void draw_request(const struct frame *frame, struct panel *panel, const void *context)
{
    const struct hwp_panels *self = context;
    const struct selection *selection = &self->cpu;
    static const char *const kinds[] = {"request", "HWP request", "CPPC request", "CPPC",
                                        "P-state"};
    struct hwp_figures own =
        hwp_figures_of(frame->model, frame->figures, self->last_values, selection->lane);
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
        hwp_draw_range(&pen, MAX(pen_room(&pen) - 20, 0), 200, &own);
        pen_text(&pen, PLAIN, words.text);
    }
    if (own.max_mhz != NOT_KNOWN)
        panel_item(panel, "allows", "%s", hwp_words_frequency_range(&own).text);
    draw_restraints(panel, &own);
    const struct fact *long_cap = fact_single(&frame->model->facts, FACT_LONG_CAP, selection->lane);
    if (long_cap)
        panel_item(panel, "firmware", "had capped it for %" PRIu32 " s at %s",
                   long_cap->event.long_cap.seconds,
                   ruler_moment_name(frame, long_cap->event.time_ns, NS_PER_S).text);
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

static void draw_classes(const struct frame *frame, struct panel *panel, const void *context)
{
    const struct hwp_panels *self = context;
    char title[96] = "";
    (void)frame;
    if (self->domain == NOT_KNOWN)
        text_append(title, sizeof title, "%s: its domain", self->cpu.name);
    else
        text_append(title, sizeof title, "Domain %" PRId64 ", by QoS class", self->domain);
    LIST_EACH_LINE (line, &self->classes, panel->grid) {
        int64_t qos_class = self->class_requests.items[line.item].qos_class;
        const struct hwp_request_view *request = &self->class_requests.items[line.item].request;
        bool is_in_force = qos_class != NOT_KNOWN && qos_class == self->class_in_force;
        unsigned style = is_in_force ? CYAN | BOLD : request->inherits ? GREY : PLAIN;
        list_cell(&line, style,
                  qos_class == NOT_KNOWN ? "(domain)" : hwp_words_qos_class(qos_class).text);
        list_cell(&line, style, hwp_words_range(request).text);
        list_cell(&line, style, hwp_words_field(request, FIELD_DESIRED).text);
        list_cell(&line, style, hwp_words_field(request, FIELD_EPP).text);
        list_cell(&line, style, hwp_words_field(request, FIELD_WINDOW).text);
        list_cell(&line, style, hwp_words_raw(request).text);
    }
    list_draw(&self->classes, panel, title,
              "No request was logged for a whole domain or for a class.");
}

static void place_classes(struct view *view, const struct frame *frame, struct hwp_panels *self,
                          struct area area)
{
    static const struct list_column columns[] = {
        {"class", 11, .kind = LIST_LEFT}, {"min-max", .width = 8},
        {"desired", .width = 11},         {"EPP", .width = 5},
        {"window", .width = 8},           {"raw", .width = 15}};
    struct hwp_figures own =
        hwp_figures_of(frame->model, frame->figures, self->last_values, self->cpu.lane);
    self->domain = own.domain;
    self->class_in_force = own.request.qos_class;
    self->class_requests.count = 0;
    for (int64_t qos_class = NOT_KNOWN; qos_class < QOS_CLASS_LIMIT; qos_class++) {
        struct hwp_request_view request =
            hwp_request_view_of(frame->model, self->last_values,
                                hwp_domain_request(self->last_values, own.domain, qos_class));
        if (request.exists)
            *ARRAY_PUSH(&self->class_requests) = (struct hwp_class){qos_class, request};
    }
    list_fill(&self->classes, &(struct list_items){.count = self->class_requests.count});
    list_place(&self->classes, area, 0, columns, COUNT_OF(columns));
    focus_offer(view, frame, &self->classes);
    view_place(view, area, draw_classes, self);
}

static void add_difference(char *text, size_t size, const char *name, struct word before,
                           struct word after)
{
    if (strcmp(before.text, after.text) != 0)
        text_append(text, size, "%s%s%s%s→%s", text[0] ? ", " : "", name, name[0] ? " " : "",
                    before.text, after.text);
}

static void describe_change(const struct frame *frame, const struct hwp_panels *self,
                            const struct hwp_change *change, char *text, size_t size)
{
    struct hwp_request_view before =
        hwp_request_view_of(frame->model, self->last_values, &change->before);
    struct hwp_request_view after =
        hwp_request_view_of(frame->model, self->last_values, &change->after);
    text[0] = '\0';
    if (before.has_raw && before.encoding == after.encoding) {
        add_difference(text, size, "", hwp_words_qos_class(before.qos_class),
                       hwp_words_qos_class(after.qos_class));
        for (enum hwp_field field = 0; field < REQUEST_FIELD_COUNT; field++)
            add_difference(text, size, hwp_words_field_name(field), hwp_words_field(&before, field),
                           hwp_words_field(&after, field));
        if (!text[0] || after.max == NOT_KNOWN)
            add_difference(text, size, "", hwp_words_raw(&before), hwp_words_raw(&after));
    }
    if (!text[0])
        text_append(text, size, "now %s, EPP %s", hwp_words_range(&after).text,
                    hwp_words_field(&after, FIELD_EPP).text);
}

struct change_items {
    const struct frame *frame;
    const struct hwp_panels *self;
};

static uint64_t change_key(const void *context, size_t item)
{
    return (uint64_t)((const struct change_items *)context)
        ->self->newest_changes.items[item]
        .time_ns;
}

static bool change_matches(const void *context, size_t item, const char *filter)
{
    const struct change_items *items = context;
    char text[CHANGE_BYTES];
    describe_change(items->frame, items->self, &items->self->newest_changes.items[item], text,
                    sizeof text);
    return text_contains_ignoring_case(text, filter);
}

static void draw_changes(const struct frame *frame, struct panel *panel, const void *context)
{
    const struct hwp_panels *self = context;
    uint64_t in_span = figures_total(frame->figures, self->cpu.lane, TALLY_REQUEST_CHANGE).count;
    char title[128] = "", text[CHANGE_BYTES];
    if (self->newest_changes.count > CHANGE_LIMIT)
        text_append(title, sizeof title, "Newest 1,000 changes of %s", self->cpu.name);
    else
        text_append(title, sizeof title, "%s: %" PRIu64 " change%s, newest first", self->cpu.name,
                    in_span, plural(in_span));
    LIST_EACH_LINE (line, &self->changes, panel->grid) {
        const struct hwp_change *change = &self->newest_changes.items[line.item];
        describe_change(frame, self, change, text, sizeof text);
        list_cell(&line, GREY, ruler_moment_name(frame, change->time_ns, NS_PER_MS).text);
        list_cell(&line, PLAIN, text);
    }
    list_draw(&self->changes, panel, title, "No change of its request was seen.");
}

/* Older changes have to be decoded, so they are looked for only while the list is in use. One
 * beyond the limit tells that there are more. */
static void place_changes(struct view *view, const struct frame *frame, struct hwp_panels *self,
                          struct area area)
{
    static const struct list_column columns[] = {{.width = 11, .kind = LIST_LEFT},
                                                 {.width = LIST_REST, .kind = LIST_LEFT}};
    bool is_in_use =
        frame->focus == &self->changes || self->changes.filter[0] || self->changes.first > 0;
    size_t limit =
        is_in_use ? CHANGE_LIMIT + 1 : (size_t)CLAMP(area.height - 1, 1, RESTING_CHANGE_LIMIT);
    ARRAY_RESERVE(&self->newest_changes, limit);
    struct hwp_change *changes = self->newest_changes.items;
    self->newest_changes.count = hwp_newest_changes(frame->model, self->cpu.lane,
                                                    frame->figures->span.to_ns, changes, limit);
    list_fill(&self->changes, &(struct list_items){&(struct change_items){frame, self},
                                                   MIN(self->newest_changes.count, CHANGE_LIMIT),
                                                   .key = change_key, .matches = change_matches});
    list_place(&self->changes, area, 0, columns, COUNT_OF(columns));
    focus_offer(view, frame, &self->changes);
    view_place(view, area, draw_changes, self);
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

static void draw_concurrency(const struct frame *frame, struct panel *panel, const void *context)
{
    const struct selection *selection = &((const struct hwp_panels *)context)->cpu;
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

static void place_request(struct view *view, const struct frame *frame, struct hwp_panels *self,
                          struct area area)
{
    (void)frame;
    view_place(view, area, draw_request, self);
}

static void place_concurrency(struct view *view, const struct frame *frame, struct hwp_panels *self,
                              struct area area)
{
    (void)frame;
    view_place(view, area, draw_concurrency, self);
}

/* Linux has no QoS classes, and a request for a domain only under package control. */
static bool may_have_classes(const struct frame *frame, const struct hwp_panels *self)
{
    const struct fact *capture = fact_single(&frame->model->facts, FACT_CAPTURE, 0);
    int64_t domain =
        hwp_figures_of(frame->model, frame->figures, self->last_values, self->cpu.lane).domain;
    return !capture || capture->event.capture.system != SYSTEM_LINUX ||
           hwp_domain_request(self->last_values, domain, NOT_KNOWN);
}

void hwp_panels_place(struct view *view, const struct frame *frame, struct hwp_panels *self,
                      struct area area)
{
    const struct selection *selection = &frame->selection;
    void (*places[4])(struct view *, const struct frame *, struct hwp_panels *,
                      struct area) = {place_request};
    int count = 1;
    self->cpu = selection_of_lane(frame, selection->row.count
                                             ? selection->lane
                                             : (unsigned)frame->machine->cpus.items[0].cpu);
    if (may_have_classes(frame, self))
        places[count++] = place_classes;
    places[count++] = place_changes;
    places[count++] = place_concurrency;
    int across = CLAMP((area.width + 20) / PANEL_WIDTH, 1, count);
    int down = area.height >= 2 * HWP_PANEL_LINES && across <= 2 ? 2 : 1;
    int next = self->turn - (selection->row.count == 0), end = next + count;
    for (; down > 0; down--) {
        struct area row = area_take_top(&area, area.height / down);
        for (int left = MIN(across, end - next); left > 0; left--)
            places[screen_turned(next++, count)](view, frame, self,
                                                 view_take_left(view, &row, row.width / left));
    }
}

void hwp_panels_free(struct hwp_panels *self)
{
    list_free(&self->classes);
    list_free(&self->changes);
    ARRAY_FREE(&self->class_requests);
    ARRAY_FREE(&self->newest_changes);
}
