#include "views/screens/panels/headline.h"

#include "decode/support/text.h"
#include "views/text/culprit_words.h"
#include "views/text/hwp_words.h"
#include "views/text/limit_words.h"
#include "views/text/power_words.h"
#include "views/text/wake_words.h"

/* A CPU that is hardly ever busy should be in its deepest state most of the time. */
#define QUIET_PERCENT 5.0
#define DEEP_PERCENT 50.0

static bool misses_deepest(const struct processor *processor, const struct idle_figures *idle)
{
    if (processor->state_count < 2)
        return false;
    int64_t shallow_ns = idle->idle_ns - idle->time_ns[ACTIVITY_IDLE] -
                         idle->time_ns[ACTIVITY_STATE + processor->state_count - 1];
    return idle_percent(idle, idle->time_ns[ACTIVITY_BUSY]) < QUIET_PERCENT &&
           idle_percent(idle, shallow_ns) > DEEP_PERCENT;
}

static bool state_shallow_sleep(struct frame *frame)
{
    const struct processor *first = NULL;
    size_t count = 0;
    ARRAY_EACH (processor, &frame->machine->cpus) {
        struct idle_figures idle =
            idle_figures_of(frame->model, frame->figures, (unsigned)processor->cpu);
        if (misses_deepest(processor, &idle) && count++ == 0)
            first = processor;
    }
    if (!first)
        return false;
    struct word who = count == 1
                          ? format_word("CPU %d stays", (int)first->cpu)
                          : format_word("%zu of %zu CPUs stay", count, frame->machine->cpus.count);
    text_append(frame->headline, sizeof frame->headline,
                "! %s mostly out of %s, though under %.0f%% busy", who.text,
                first->states[first->state_count - 1].name, QUIET_PERCENT);
    return true;
}

static bool state_stall(struct frame *frame)
{
    struct warnings stalls;
    stalls.count = 0;
    wake_words_add_stall_warnings(frame->model, frame->figures, &stalls);
    if (stalls.count > 0)
        text_append(frame->headline, sizeof frame->headline, "! %s", stalls.texts[0]);
    frame->headline_is_alarm = stalls.count > 0;
    return stalls.count > 0;
}

static bool state_culprit(struct frame *frame, bool follows)
{
    char text[sizeof frame->headline] = "";
    if (!culprit_words(frame->model, frame->figures, &frame->total, follows, frame->kept_wakers,
                       text, sizeof text))
        return false;
    text_append(frame->headline, sizeof frame->headline, "%s %s", follows ? ";" : "!", text);
    return true;
}

static bool state_hindrance(struct frame *frame)
{
    char text[sizeof frame->headline] = "! ";
    frame->headline_is_alarm =
        limit_words_hindrance(frame->model, frame->figures, text, sizeof text);
    if (frame->headline_is_alarm)
        text_copy(frame->headline, sizeof frame->headline, text);
    return frame->headline_is_alarm;
}

bool headline_state_held_package(struct frame *frame)
{
    char text[sizeof frame->headline] = "! ";
    if (!power_words_finding(frame->model, frame->figures, text, sizeof text))
        return false;
    char *end = strstr(text, ". ");
    if (end && pen_text_width(text) > frame->width - 2) {
        text_copy(frame->headline_sequel, sizeof frame->headline_sequel, end + 2);
        end[1] = '\0';
    }
    text_copy(frame->headline, sizeof frame->headline, text);
    frame->headline_is_alarm = frame->headline_is_of_package = true;
    return true;
}

static void draw_sequel(const struct frame *frame, struct panel *panel, const void *context)
{
    struct pen pen = panel_line(panel);
    (void)context;
    pen.x += 2;
    if (!frame->view->message[0])
        pen_fit(&pen, YELLOW | BOLD, frame->headline_sequel);
}

void headline_place_sequel(struct view *view, const struct frame *frame, struct area *area)
{
    view_place(view, area_take_top(area, frame->headline_sequel[0] != '\0'), draw_sequel, NULL);
}

/* The gravest of: a stall, a setting that keeps CPUs from deep sleep, and something that keeps
 * their package awake. No change to a program would help against those. */
static bool state_grave_problem(struct frame *frame)
{
    return state_stall(frame) || state_hindrance(frame) || headline_state_held_package(frame);
}

/* CPUs that sleep too lightly, and a program or a driver that keeps them awake. */
static bool state_problem(struct frame *frame)
{
    bool is_shallow = state_shallow_sleep(frame);
    if (!state_culprit(frame, is_shallow) && !is_shallow)
        return false;
    frame->headline_is_alarm = true;
    text_append(frame->headline, sizeof frame->headline, ".");
    return true;
}

void headline_state(struct frame *frame)
{
    const struct idle_figures *total = &frame->total;
    double idle = idle_percent(total, total->idle_ns), rate = idle_wakes_per_s(total);
    struct suspensions suspensions = machine_suspensions(frame->machine, frame->figures->span);
    struct span whole = {0}; /* of them all, though the figures may cover only the end of one */
    if (suspensions.count > 0)
        whole = (struct span){suspensions.items[0].from_ns,
                              suspensions.items[suspensions.count - 1].to_ns};
    int64_t suspended_ns = machine_suspended_ns(frame->machine, whole);
    char *text = frame->headline;
    size_t size = sizeof frame->headline;
    if (state_grave_problem(frame) || state_problem(frame))
        return;
    if (wake_words_slivers(frame->model, total, text, size)) {
        frame->headline_is_alarm = true;
        return;
    }
    if (suspended_ns > 0)
        text_append(text, size, "Suspended for %s.%s",
                    power_words_suspended(frame->model, whole).text, is_unknown(idle) ? "" : " ");
    if (is_unknown(idle))
        return;
    text_append(text, size, "Idle %s%% of the %s", format_percent(idle).text,
                suspended_ns > 0 ? "time awake" : "time");
    if (!gives_only_shares(frame->basis) && frame->machine->cpus.count > 1 && suspended_ns == 0) {
        struct idle_figures all = idle_figures_of(frame->model, frame->figures, CPU_ALL);
        if (!is_unknown(idle_percent(&all, all.idle_ns)) &&
            all.time_ns[ACTIVITY_UNKNOWN] < all.window_ns / 2)
            text_append(text, size, ", all together %s%%",
                        format_percent(idle_percent(&all, all.idle_ns)).text);
    }
    if (total->time_ns[ACTIVITY_UNKNOWN] > total->window_ns / 1000)
        text_append(text, size, ", unknown %s%%",
                    format_percent(idle_percent(total, total->time_ns[ACTIVITY_UNKNOWN])).text);
    if (!is_unknown(rate))
        text_append(text, size, "; %s wake/s", format_rate(rate).text);
    text_append(text, size, ".");
}

/* A cap may have been brief, or may last all day, so it never pushes another problem out. */
void headline_state_with_caps(struct frame *frame)
{
    char caps[sizeof frame->headline] = "", *sequel = frame->headline_sequel;
    headline_state(frame);
    if (!hwp_words_caps(frame->model, frame->figures, caps, sizeof caps))
        return;
    if (!frame->headline_is_alarm) {
        text_append(caps, sizeof caps, " %s", frame->headline);
        text_copy(frame->headline, sizeof frame->headline, "! ");
        text_append(frame->headline, sizeof frame->headline, "%s", caps);
        frame->headline_is_alarm = true;
    } else if (!sequel[0] &&
               pen_text_width(frame->headline) + 1 + pen_text_width(caps) <= frame->width - 2) {
        text_append(frame->headline, sizeof frame->headline, " %s", caps);
    } else {
        text_append(sequel, sizeof frame->headline_sequel, "%s%s", sequel[0] ? " " : "", caps);
    }
}
