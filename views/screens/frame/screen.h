/* What a screen is to the frame: its state, its layout and its keys. */
#pragma once

#include "decode/live_request.h"
#include "views/model/idle/idle.h"
#include "views/widgets/list/draw.h"
#include "views/widgets/list/keys.h"

struct frame;
struct monitor_status;
struct view;
struct view_slot;

/* What one screen hands to another, without knowing which. */
struct subject {
    enum {
        SUBJECT_NONE,
        SUBJECT_CPU,     /* the selected lane */
        SUBJECT_LENGTHS, /* its idle periods of some lengths */
        SUBJECT_PROCESS,
        SUBJECT_THREAD, /* and with it its process, whose age is not known */
    } kind;
    struct cell_range lengths;
    uint32_t pid, born_s;
    uint32_t tid;
    const char *process, *thread; /* a thread's names, which last until the next frame */
};

/* A slice of long work, done between keys. It is part of a larger struct of the screen's. */
struct view_job {
    void (*run)(struct view_job *job);                       /* on any thread; may be NULL */
    void (*finish)(struct view_job *job, struct view *view); /* after that, without fail */
};

/* What a screen cannot do itself. */
struct view_request {
    enum {
        VIEW_NONE,
        VIEW_QUIT,
        VIEW_REPAINT,
        VIEW_RECORD,
        VIEW_SAVE, /* `span`, or everything when that is empty */
        VIEW_MARK, /* at span.from_ns */
        VIEW_UNMARK,
        VIEW_LIVE_REQUEST,
        VIEW_JOB,
        VIEW_CANCEL_DOWNLOADS,
    } kind;
    struct span span;
    struct live_request live;
    struct view_job *job;
};

/* What a screen gets when it may change things: for a key, a jump or news. */
struct action {
    struct view *view;
    struct model *model;
    const struct monitor_status *status;
    struct view_slot *slot; /* the screen's own, whether it is open or not */
    void *state;
    int direction; /* -1 for a binding's first keys, and 1 for its second */
    struct view_request request;
};

/* The help is made from tables of these, so neither can lack what the other has. */
struct binding {
    const char *group; /* starts a new group in the help; otherwise NULL */
    const char *label, *help;
    uint32_t first_keys[3], second_keys[3];
    void (*act)(struct action *action); /* NULL, and no keys, for what is handled elsewhere */
};

/* A line of the help. */
struct term {
    const char *group; /* starts a new group; otherwise NULL */
    const char *name, *meaning;
};

/* Fills a panel. `context` is what view_place was given. */
typedef void screen_painter(const struct frame *frame, struct panel *panel, const void *context);

struct screen {
    const char *name;
    size_t state_bytes; /* it starts zeroed, and never moves */
    /* Asks the model, settles the state, writes the headline, and gives each part of the area to a
     * painter with view_place. */
    void (*lay_out)(struct view *view, struct frame *frame, void *state, struct area area);
    const char *keys; /* for the bottom line, most useful first: "KEY what it does|..." */

    /* The rest is optional. */
    void (*free)(void *state); /* what the state owns */
    bool (*is_offered)(const struct model *model);
    void (*explain_absence)(struct action *action); /* answers its digit while it is not offered */
    bool stands_in;     /* while offered, it takes the tab of the screen before it in the table */
    bool stands_alone;  /* it needs no idle figures, and no timeline */
    bool has_gauges;    /* its timelines draw them */
    bool starts_on_all; /* its "all" row adds the CPUs up, and is selected until another is */

    const char *list_keys; /* in place of `keys`, while a list has the focus */
    /* In place of all hints but the last, for a screen whose keys change. */
    const char *(*present_keys)(const struct frame *frame);
    /* While a prompt takes every key, the only hints; otherwise NULL. */
    const char *(*prompt_keys)(const struct frame *frame);
    /* Why it has nothing to show, or NULL. With a reason, its keys are not offered. */
    const char *(*unavailable)(const struct model *model);

    /* These three are in the help, and end with a zeroed row. */
    const struct binding *bindings;        /* they hide the lists' keys and the shared ones */
    const struct binding *global_bindings; /* on every screen that has no other use for them */
    const struct term *terms;

    /* Sees each key first, for a prompt or the mouse. Returns whether it took the key. */
    bool (*intercept)(struct action *action, struct input input);
    /* Hears what a key or the mouse did to one of its lists. */
    void (*follow_list)(struct action *action, struct list *list, enum list_event event);
    /* Esc, before the frame goes back in its own way. Returns whether that was enough. */
    bool (*go_back)(struct action *action);
    /* Returns whether it takes the subject of a jump, and so is to be opened. */
    bool (*accept)(struct action *action, struct subject subject);

    /* These two are called whether it is open or not. */
    /* Before each frame, to act on news from the model. */
    void (*follow_model)(struct action *action);
    /* After each frame and each job, until it sets no request. */
    void (*poll)(struct action *action);
};

/* Which of `count` things is first after so many turns, forwards or backwards. */
static inline int screen_turned(int turns, int count)
{
    return (turns % count + count) % count;
}
