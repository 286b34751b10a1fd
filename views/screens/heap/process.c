#include "views/screens/heap/process.h"

#include "decode/support/text.h"
#include "views/screens/frame/window.h"

struct span heap_span(const struct view *view, const struct model *model, char *label, size_t size)
{
    struct span kept = history_span(&model->history), span = span_overlap(window_span(view), kept);
    const char *before = "the ", *after = " on screen";
    if (span_length_ns(view->selected_time) > 0) {
        span = span_overlap(view->selected_time, kept);
        after = " selected";
    } else if (view->cursor_ns != NO_TIME) {
        span = span_overlap(span, (struct span){0, view->cursor_ns + 1});
        after = " to the cursor";
    } else if (view->motion == MOTION_FOLLOWING || span_contains(span, kept)) {
        before = view->motion == MOTION_FOLLOWING ? "last " : "all ";
        after = "";
    }
    if (label) {
        label[0] = '\0';
        text_append(label, size, "%s%s%s", before, format_length(span_length_ns(span)).text, after);
    }
    return span;
}

bool process_is_own(const struct model *model, const struct process_growth *process)
{
    const struct fact *own = fact_single(&model->facts, FACT_OWN_PROCESS, 0);
    return own && own->event.own.pid == process->pid;
}

const struct process_growth *process_prime_suspect(const struct model *model,
                                                   const struct growth *growth)
{
    const struct process_growth *fastest = NULL;
    ARRAY_EACH (process, &growth->processes) {
        if (process->has_ended || process->is_earlier_trace || process_is_own(model, process))
            continue;
        const struct trend *trend = growth_process_trend(process);
        if (trend->shape == SHAPE_STEADY)
            return process;
        if (fastest
                ? trend->lasting_bytes_per_s > growth_process_trend(fastest)->lasting_bytes_per_s
                : trend->bytes_per_s > 0 || trend->lasting_bytes_per_s > 0)
            fastest = process;
    }
    return fastest;
}

bool process_is_suspicious(const struct process_growth *process)
{
    return process && (growth_process_trend(process)->shape == SHAPE_STEADY ||
                       growth_process_trend(process)->lasting_bytes_per_s > 0);
}

enum prominence process_prominence(const struct view *view, const struct process_growth *process)
{
    bool is_live = view->motion == MOTION_FOLLOWING || view->frozen_ns != NO_TIME;
    return is_live && process->has_ended && process->prominence != PROMINENCE_FIRST
               ? PROMINENCE_LAST
               : process->prominence;
}

struct word process_title(const struct model *model, const struct process_growth *process)
{
    struct word title;
    text_copy(title.text, sizeof title.text - sizeof " (earlier)",
              process->name[0] ? process->name : "(unnamed)");
    if (process_is_own(model, process))
        text_append(title.text, sizeof title.text, " (self)");
    else if (process->is_earlier_trace)
        text_append(title.text, sizeof title.text, " (earlier)");
    return title;
}

struct word process_format_size(const struct process_growth *process, bool is_private)
{
    const struct trend *trend = is_private ? &process->memory : &process->heap.outstanding;
    return trend->sample_count > 0 ? format_bytes((uint64_t)trend->bytes) : format_word("-");
}

int heap_order_by_change(const struct trend *a, const struct trend *b)
{
    return a->change_bytes != b->change_bytes ? ORDER(b->change_bytes, a->change_bytes)
                                              : trend_order(a, b);
}

int heap_order_by_size(const struct trend *a, const struct trend *b)
{
    return a->bytes != b->bytes ? ORDER(b->bytes, a->bytes) : trend_order(a, b);
}
