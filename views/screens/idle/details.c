#include "views/screens/idle/details.h"

#include "decode/support/text.h"
#include "views/screens/frame/selection.h"

#include <inttypes.h>

enum { LIST_BYTES = 512 };

/* The selection's lanes added into lane 0 of a figures of their own. */
static struct figures sum_lanes(const struct frame *frame, const struct selection *selection)
{
    struct figures sum = {0};
    struct lane_tallies *total = figures_lane(&sum, 0);
    for (size_t i = 0; i < selection_lane_count(selection); i++) {
        struct tally_range all =
            figures_of_lane(frame->figures, selection_lane(frame, selection, i));
        ARRAY_EACH (tally, &all)
            if (figures_is_idle_choice(tally))
                figures_add_tally(total, *tally);
    }
    return sum;
}

bool details_has_choices(const struct frame *frame)
{
    struct figures sum = sum_lanes(frame, &frame->selection);
    bool has_any = sum.lanes.items[0].tallies.count > 0;
    figures_free(&sum);
    return has_any;
}

static int commonest_first(const void *one, const void *other)
{
    const struct tally *a = one, *b = other;
    return a->count != b->count ? ORDER(b->count, a->count) : ORDER(a->key, b->key);
}

static void draw_ranking(const struct frame *frame, struct panel *panel, const char *name,
                         struct tally_range range, const struct processor *processor)
{
    enum { SHOWN = 4 };
    char list[LIST_BYTES] = "", room[32];
    if (range.count == 0)
        return;
    struct tally *ranked = array_duplicate(range.items, range.count * sizeof *ranked);
    qsort(ranked, range.count, sizeof *ranked, commonest_first);
    for (size_t i = 0; i < MIN(range.count, SHOWN); i++) {
        uint32_t id = tally_id(&ranked[i]);
        text_append(list, sizeof list, "%s%" PRIu64 "× ", i ? ", " : "", ranked[i].count);
        if (tally_kind_of(ranked) == TALLY_WAKE_REASON)
            text_append(list, sizeof list, "%s (%" PRIu32 ")", idle_wake_reason_name(id), id);
        else if (tally_kind_of(ranked) == TALLY_VETO)
            text_append(list, sizeof list, "%s", idle_veto_name(frame->model, id, room));
        else if (processor && id < processor->state_count)
            text_append(list, sizeof list, "%s", processor->states[id].name);
        else
            text_append(list, sizeof list, id < STATE_LIMIT ? "#%" PRIu32 : "none", id);
    }
    panel_item(panel, name, "%s%s", list, range.count > SHOWN ? ", …" : "");
    free(ranked);
}

void details_draw_choices(const struct frame *frame, struct panel *panel, const void *context)
{
    const struct selection *selection = &frame->selection;
    (void)context;
    struct figures sum = sum_lanes(frame, selection);
    struct tally expected = figures_total(&sum, 0, TALLY_EXPECTED);
    uint64_t entries = figures_total(&sum, 0, TALLY_WAKE_REASON).count;
    uint64_t deep = figures_get(&sum, 0, TALLY_DEEP_IDLE, 1).count;
    panel_title(panel, "%s: the OS's choices", selection->name);
    if (expected.count > 0)
        panel_item(panel, "expected", "%s on average; slept %s",
                   format_length(to_ns(expected.sum / expected.count, 1)).text,
                   format_length(idle_mean_period_ns(&selection->idle, ANY_ACTIVITY)).text);
    draw_ranking(frame, panel, "vetoes", figures_range(&sum, 0, TALLY_VETO), NULL);
    draw_ranking(frame, panel, "to wake by", figures_range(&sum, 0, TALLY_WAKE_REASON), NULL);
    if (entries > 0) {
        panel_item(panel, "clock", "owner at %" PRIu64 " of %" PRIu64 " entries",
                   figures_total(&sum, 0, TALLY_CLOCK_OWNER).count, entries);
        panel_item(panel, "failed", "%" PRIu64, figures_total(&sum, 0, TALLY_FAILED).count);
    }
    draw_ranking(frame, panel, "selected", figures_range(&sum, 0, TALLY_SELECTION),
                 selection->processor);
    draw_ranking(frame, panel, "new target", figures_range(&sum, 0, TALLY_TARGET),
                 selection->processor);
    if (deep > 0)
        panel_item(panel, "deep idle", "entered %" PRIu64 "×, left %" PRIu64 "×", deep,
                   figures_get(&sum, 0, TALLY_DEEP_IDLE, 0).count);
    figures_free(&sum);
}

bool details_has_platform(const struct frame *frame)
{
    return idle_has_platform_figures(frame->machine, frame->figures);
}

void details_draw_platform(const struct frame *frame, struct panel *panel, const void *context)
{
    const struct figures *figures = frame->figures;
    const struct processor *platform = &frame->machine->platform;
    struct tally_range latencies = figures_range(figures, CPU_PLATFORM, TALLY_EXIT_LATENCY);
    (void)context;
    struct idle_figures idle = idle_figures_of(frame->model, figures, CPU_PLATFORM);
    panel_title(panel, "Platform idle");
    panel_item(panel, "idle", "%s%% in %" PRIu64 " period%s",
               format_percent(idle_percent(&idle, idle.idle_ns)).text, idle.all_periods,
               plural(idle.all_periods));
    ARRAY_EACH (latency, &latencies)
        panel_item(panel, "exit", "from #%" PRIu32 ": mean %s, longest %s", tally_id(latency),
                   format_length(to_ns(latency->sum / MAX(latency->count, 1), 1)).text,
                   format_length(to_ns(latency->max, 1)).text);
    draw_ranking(frame, panel, "selected", figures_range(figures, CPU_PLATFORM, TALLY_SELECTION),
                 platform);
    draw_ranking(frame, panel, "vetoes", figures_range(figures, CPU_PLATFORM, TALLY_VETO), NULL);
    draw_ranking(frame, panel, "clusters", figures_range(figures, CPU_PLATFORM, TALLY_COORDINATED),
                 NULL);
}
