/* What the screens share: one frame's questions and answers, and the parts that several draw. */
#pragma once

#include "views/model/hwp/hwp.h"
#include "views/model/idle/idle.h"
#include "views/model/wakers/wakers.h"
#include "views/screens/frame/keys.h"
#include "views/screens/frame/view.h"
#include "views/text/format.h"

enum tab { TAB_OVERVIEW, TAB_IDLE, TAB_WAKERS, TAB_HWP, TAB_HEAP, TAB_PT, TAB_DUMP, TAB_COUNT };
enum { TAB_LINE = 1 };

struct frame {
    struct view *view;
    struct model *model;
    const struct monitor_status *status;
    struct grid *grid;
    const struct machine *machine;
    enum basis basis;

    /* From frame_query on. */
    const struct timeline *timeline;
    const struct figures *figures;
    char figures_label[80];
    struct idle_figures total;             /* of all CPUs added together */
    const struct last_values *last_values; /* NULL unless the capture has performance figures */

    char headline[256]; /* the screen's one sentence */
    bool headline_is_alarm;
};

/* A line of the help. */
struct term {
    const char *group; /* starts a new group; otherwise NULL */
    const char *name, *meaning;
};

struct screen {
    const char *name;
    void (*draw)(struct frame *frame, struct area area);
    const char *keys; /* for the bottom line, most useful first: "KEY what it does|..." */

    /* The rest is optional. */
    bool stands_alone;  /* it needs no idle figures, and no timeline */
    bool has_gauges;    /* its timelines draw them */
    bool starts_on_all; /* its "all" row adds the CPUs up, and is selected until another is */
    /* In place of `keys` and the shared hints, for a screen whose keys change. */
    const char *(*present_keys)(const struct frame *frame);
    /* While a prompt takes every key, the only hints; otherwise NULL. */
    const char *(*prompt_keys)(const struct frame *frame);
    bool (*is_offered)(const struct model *model);
    /* Why it has nothing to show, or NULL. With a reason, its keys are not offered. */
    const char *(*unavailable)(const struct model *model);
    /* Sees each key first, for a prompt or the mouse. Returns whether it took the key. */
    bool (*intercept)(struct action *action, struct input input);
    /* These two are in the help, and end with a zeroed row. Its keys hide the shared ones. */
    const struct binding *bindings;
    const struct term *terms;
};

extern const struct screen *const screens[TAB_COUNT];

static inline bool is_offered(unsigned tab, const struct model *model)
{
    return tab < TAB_COUNT && (!screens[tab]->is_offered || screens[tab]->is_offered(model));
}

extern const struct screen overview_screen, idle_screen, wakers_screen, hwp_screen, pt_screen;

/* view.c */
/* The rows point into the machine, which a new fact or mark builds anew. */
void renew_rows(struct view *view, struct model *model);
/* Places the window for a timeline at these columns, and asks the model for cells and figures. */
void frame_query(struct frame *frame, int timeline_x, int timeline_width);
/* Cuts a part off the top, or the left; the latter draws a dividing line after it. */
struct panel take_top(struct frame *frame, struct area *area, int height);
struct panel take_left(struct frame *frame, struct area *area, int width);
/* Why a screen with a timeline has nothing to draw: its own reason, which may be NULL, or ours. */
const char *timeline_unavailable(const struct frame *frame, const char *own_reason);
void draw_nothing(struct frame *frame, struct area area, const char *title, const char *reason);

/* chrome.c: the lines above and below a screen */
void draw_header(struct frame *frame);
void draw_headline(struct frame *frame, int y);
/* Draws the warnings and the keys at the bottom, and takes their lines from the area. */
void draw_footer(struct frame *frame, const struct screen *screen, struct area *area);

/* finding.c */
void state_headline(struct frame *frame);

/* help.c */
void draw_help(struct frame *frame, struct area area);

/* subject.c: the selected row, which the panels describe */
struct selection {
    char name[64];
    struct row row;                    /* empty for CPU_ALL and CPU_PLATFORM */
    unsigned lane;                     /* of a group, its worst CPU */
    const struct processor *processor; /* whose states name the figures; may be NULL */
    struct idle_figures idle;
};

/* An index into view->rows.rows, or their count when no CPU row is selected. */
size_t selected_row(const struct view *view);
struct selection selection_of_row(const struct frame *frame, struct row row);
struct selection selection_of_lane(const struct frame *frame, unsigned lane);
struct selection selection_current(const struct frame *frame);
/* The lanes that it adds up. */
size_t selection_lane_count(const struct selection *selection);
unsigned selection_lane(const struct frame *frame, const struct selection *selection, size_t index);
/* Its CPUs: every one for the "all" row. The list lasts until the next call for this frame. */
struct cpu_filter selection_cpus(const struct frame *frame, const struct selection *selection);
/* The same CPUs, one at a time. */
size_t selection_cpu_count(const struct frame *frame, const struct selection *selection);
unsigned selection_cpu(const struct frame *frame, const struct selection *selection, size_t index);
/* How much a CPU sleeps lightly while not busy; higher is worse. */
double restlessness(const struct idle_figures *idle, unsigned state_count);

/* lanes.c: the timelines of all rows */
struct columns {
    int width;
    /* Each writes `width` cells to the right of the timeline. Either may be NULL. */
    void (*draw_titles)(const struct frame *frame, void *context, struct pen *pen);
    void (*draw_values)(const struct frame *frame, void *context, const struct selection *selection,
                        struct pen *pen);
    void *context;

    /* Set all of these for lanes that show something else than idle states. */
    const char *meaning;
    struct cell (*glyph)(const struct frame *frame, void *context,
                         const struct selection *selection, int column);
    void (*draw_key)(const struct frame *frame, void *context, struct pen *pen);
};

/* Groups the CPUs into at most `lines`, counting the block's own. Returns how many it needs. */
int lanes_group(struct frame *frame, int lines);
/* The columns left of the timeline. */
int lanes_label_width(const struct frame *frame, int screen_width);
void draw_lanes(struct frame *frame, struct panel *panel, const struct columns *columns);
/* The timeline's part of a line, and the style of one of its cells. */
struct pen timeline_pen(const struct frame *frame, struct pen line);
unsigned shade_at(const struct frame *frame, int column);

/* ruler.c */
void draw_ruler(const struct frame *frame, struct pen pen);
void draw_markers(const struct frame *frame, struct pen pen);
/* A moment as the ruler would name it. */
struct word moment_name(const struct frame *frame, int64_t time_ns, int64_t resolution_ns);

/* charts.c: below the lanes, on the same time axis */
void draw_wake_chart(struct frame *frame, struct panel *panel, const struct selection *selection);
int state_lane_count(const struct selection *selection);
/* The mouse works on this panel as on the lanes above it. */
void extend_timeline(struct frame *frame, const struct panel *panel);
void draw_state_lanes(struct frame *frame, struct panel *panel, const struct selection *selection);

/* Panels. Each fills the panel that it is given. */
typedef void panel_function(struct frame *frame, struct panel *panel,
                            const struct selection *selection);
/* idle_panels.c */
panel_function draw_lengths, draw_states, draw_outliers, draw_since_boot;
/* wake_panels.c */
panel_function draw_wakers, draw_interrupts;
/* hwp_panels.c */
panel_function draw_request, draw_classes, draw_changes, draw_concurrency;
/* The requested range as a bar, with the delivered performance marked in it. Its scale reaches at
 * least `top_percent`. */
void draw_request_range(struct pen *pen, int width, double top_percent,
                        const struct hwp_figures *hwp);
/* spell_panel.c */
panel_function draw_period;
/* detail_panels.c */
panel_function draw_choices, draw_platform, draw_capture;
bool has_choices(const struct frame *frame, const struct selection *selection);
bool has_platform_details(const struct frame *frame, const struct selection *selection);
bool has_since_boot(const struct frame *frame, const struct selection *selection);
