#include "views/exports/trace_event/counters.h"

#include "decode/support/text.h"
#include "views/exports/trace_event/items.h"
#include "views/model/gauges/stretches.h"
#include "views/text/gauge_words.h"

/* A viewer holds a counter at its last value, and knows no gaps. So a measured one falls to a value
 * that none can have. What is left to the processor falls to zero, as it does in the register. */
#define NOT_KNOWN (-1.0)

/* Of a counter that must not hold its value through time without one. */
struct counter_course {
    int64_t key;      /* the lane, and below that the series */
    int64_t until_ns; /* where it has yet to fall; or zero */
};

struct gauge_reader {
    struct exporter *exporter;
    struct counter_tracks *counters;
    unsigned lane;
};

static int64_t key_of(struct gauge_place place)
{
    return (int64_t)place.lane << 32 | place.series;
}

static struct gauge_place place_of(const struct counter_course *course)
{
    return (struct gauge_place){(unsigned)(course->key >> 32), (uint32_t)course->key};
}

/* NULL when there is none, unless it `may_add` one. */
static struct counter_course *course_at(struct counter_tracks *counters, struct gauge_place place,
                                        bool may_add)
{
    size_t at = ARRAY_POSITION(&counters->courses, key_of(place));
    if (at < counters->courses.count && counters->courses.items[at].key == key_of(place))
        return &counters->courses.items[at];
    if (!may_add)
        return NULL;
    *ARRAY_INSERT(&counters->courses, at) = (struct counter_course){key_of(place), 0};
    return &counters->courses.items[at];
}

static void put_gauge(struct exporter *exporter, struct gauge_place place, int64_t time_ns,
                      double value)
{
    const struct gauge_row *row = gauge_row_at(place);
    const char *symbol = unit_table[row->unit].symbol;
    struct word owner = gauge_words_owner(&exporter->model->facts, row->scope, gauge_id_at(place));
    char name[128] = "";
    if (row->scope == SCOPE_ZONE) /* so that no zone's name can pass for another counter's */
        text_append(name, sizeof name, "zone ");
    text_append(name, sizeof name, "%s %s%s%s%s", owner.text, row->state ? "measured " : "",
                row->state     ? row->state
                : row->counter ? row->counter
                               : row->label,
                symbol[0] ? " " : "", symbol);
    trace_event_put_counter(exporter, GROUP_COUNTERS, time_ns, name, value);
}

static void end_if_lapsed(struct exporter *exporter, const struct counter_course *course,
                          int64_t now_ns)
{
    struct gauge_place place = place_of(course);
    if (course->until_ns != 0 && course->until_ns < now_ns)
        put_gauge(exporter, place, course->until_ns,
                  gauge_row_at(place)->is_zero_when_unset ? 0 : NOT_KNOWN);
}

/* A sleeping CPU is not read. The mean that follows weighs more than its span, and is that of the
 * sleep too. */
static int64_t start_of(const struct gauge_stretch *stretch, const struct counter_course *course)
{
    double weight_ns = stretch->weight * (double)span_length_ns(stretch->span);
    bool reaches_back = course->until_ns != 0 && stretch->weight > 1 &&
                        (double)(stretch->span.from_ns - course->until_ns) <= weight_ns;
    return reaches_back ? MIN(course->until_ns, stretch->span.from_ns) : stretch->span.from_ns;
}

static void put_stretch(void *context, const struct gauge_stretch *stretch)
{
    const struct gauge_reader *reader = context;
    struct gauge_place place = {reader->lane, stretch->series};
    const struct gauge_row *row = stretch->is_extra ? NULL : gauge_row_at(place);
    if (!row || row->home == HOME_WAKERS) /* interrupts and silences are drawn as they are */
        return;
    struct counter_course *course =
        course_at(reader->counters, place, row->is_zero_when_unset || row->home == HOME_POWER);
    int64_t from_ns = course ? start_of(stretch, course) : stretch->span.from_ns;
    if (course) {
        end_if_lapsed(reader->exporter, course, from_ns);
        course->until_ns = stretch->span.to_ns;
    }
    put_gauge(reader->exporter, place, from_ns, gauge_in_unit(row, stretch->steps));
}

/* Each chunk repeats the one in force. */
static void put_charge(struct exporter *exporter, struct counter_tracks *counters,
                       const struct event *event)
{
    uint16_t permille = event->battery.charge_permille;
    if (permille != counters->charge_permille)
        trace_event_put_counter(exporter, GROUP_COUNTERS, event->time_ns,
                                "machine battery charge %",
                                permille ? (permille - 1) / 10.0 : NOT_KNOWN);
    counters->charge_permille = permille;
}

void trace_event_put_counters(struct exporter *exporter, struct counter_tracks *counters,
                              const struct track *track, struct span span)
{
    struct gauge_reader reader = {exporter, counters, (unsigned)track->cpu};
    ARRAY_EACH (event, track->events) {
        if (event->kind == EVENT_BATTERY)
            put_charge(exporter, counters, event);
        else if (event->kind == EVENT_GAUGE_MEAN && gauge_row_at(gauge_place_of_event(event)))
            course_at(counters, gauge_place_of_event(event), true);
    }
    gauges_read(track, span, span, span.from_ns, (struct gauge_sink){put_stretch, &reader});
}

void trace_event_finish_counters(struct exporter *exporter, const struct counter_tracks *counters,
                                 int64_t end_ns)
{
    ARRAY_EACH (course, &counters->courses)
        end_if_lapsed(exporter, course, end_ns);
}
