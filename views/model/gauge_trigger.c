#include "views/model/gauge_trigger.h"

#include "decode/support/text.h"
#include "views/model/gauges/stretches.h"
#include "views/model/running/running.h"
#include "views/text/awake_words.h"
#include "views/text/power_words.h"

/* A program that takes less of one CPU explains no drain. */
enum { LEAST_NAMED_PERCENT = 5 };

struct series_reader {
    uint32_t series;
    struct gauge_readings readings;
};

/* A mean that weighs more than its span reaches back through time without a reading. */
static void take_stretch(void *context, const struct gauge_stretch *stretch)
{
    struct series_reader *reader = context;
    if (stretch->series != reader->series)
        return;
    int64_t to_ns = stretch->span.to_ns;
    double length_ns = (double)span_length_ns(stretch->span) * MAX(stretch->weight, 1);
    *ARRAY_PUSH(&reader->readings) = (struct gauge_reading){
        {to_ns - (int64_t)MIN(length_ns, (double)to_ns), to_ns}, stretch->steps};
}

struct gauge_readings gauge_trigger_read(const struct tracks *tracks, const struct gauge_row *row)
{
    struct gauge_place place = gauge_place_of(row, 0);
    const struct track *track = tracks_find(tracks, place.lane);
    struct series_reader reader = {.series = place.series};
    struct span span = tracks->segment.span;
    if (track && track->events)
        gauges_read(track, span, span, span.from_ns, (struct gauge_sink){take_stretch, &reader});
    return reader.readings;
}

static void describe_busiest(struct model *model, struct span span, char *cause, size_t size)
{
    if (running_unavailable(model))
        return;
    span = span_overlap(span, history_span(&model->history));
    struct running running = running_of(model, model_figures(model, span), (struct cpu_filter){0});
    struct running_groups groups = running_group_by_name(&running);
    const struct running_group *first = groups.items;
    if (running.total.cpu_percent < LEAST_NAMED_PERCENT)
        text_append(cause, size, "; hardly any program ran");
    else if (groups.count > 0 && !first->busiest->is_others &&
             first->use.cpu_percent >= LEAST_NAMED_PERCENT)
        text_append(cause, size, "; %s was busiest, with %.0f%% of a CPU",
                    awake_words_group(first).text, first->use.cpu_percent);
    ARRAY_FREE(&groups);
    running_free(&running);
}

void gauge_trigger_describe(struct model *model, const struct gauge_row *row,
                            struct gauge_reading reading, char *cause, size_t size)
{
    struct word value = format_quantity(row->unit, gauge_in_unit(row, reading.steps));
    if (row->gauge == GAUGE_WATTS)
        text_append(cause, size, "%s drew %s", power_words_basis(model).text, value.text);
    else
        text_append(cause, size, "the %s %s %s", row->label,
                    row->gauge == GAUGE_BATTERY_WATTS ? "gave" : "was", value.text);
    describe_busiest(model, reading.span, cause, size);
}

const char *gauge_trigger_unavailable(const struct model *model, const struct gauge_row *row)
{
    const char *no_power = fact_note(&model->facts, NOTE_NO_POWER);
    if (no_power || row->gauge != GAUGE_WATTS || power_basis(model) != WATTS_NONE)
        return no_power;
    const char *no_energy = fact_note(&model->facts, NOTE_NO_ENERGY);
    return no_energy ? no_energy : "The capture has no figure for the machine's watts.";
}

const char *gauge_trigger_unseen(const struct model *model, const struct gauge_row *row)
{
    bool is_of_battery = row->gauge == GAUGE_BATTERY_WATTS ||
                         (row->gauge == GAUGE_WATTS && power_basis(model) == WATTS_BATTERY);
    return is_of_battery ? "It needs a battery that discharges, and the capture has seen none."
                         : "The capture has had no reading of it.";
}
