/* Between the Heap screen's files. */
#pragma once

#include "views/model/call_tree.h"
#include "views/screens/frame/screen.h"

extern const struct screen heap_screen;

/* heap_rows.c: what the screen lists, for drawing and for keys alike */
struct heap_rows {
    const struct growth *growth;
    ARRAY(const struct process_growth *) processes;
    size_t process_at;
    const struct process_growth *process; /* the selected one, or NULL */
    struct call_tree stacks;              /* as a list, each row is a whole stack */
    size_t stack_at;
};

/* The selection; or else what is on screen, up to the cursor. `label` may be NULL. */
struct span heap_span(const struct view *view, const struct model *model, char *label, size_t size);
/* The rows last until the model's second question of growth after this one. */
void heap_rows_build(struct heap_rows *rows, const struct view *view, struct model *model);
void heap_rows_free(struct heap_rows *rows);
void choose_process(struct heap_view *heap, const struct process_growth *process);
bool is_own_process(const struct model *model, const struct process_growth *process);
/* Of the other processes that still run, the fastest that grows steadily, or else at all; or NULL.
 */
const struct process_growth *prime_suspect(const struct model *model, const struct growth *growth);
/* Whether it grows steadily, in the span or over all the history. It may be NULL. */
bool is_suspicious(const struct process_growth *process);
/* Live, what has ended is of less use than anything that still runs. */
enum prominence prominence_in(const struct view *view, const struct process_growth *process);

/* heap_finding.c */
/* What most of a traced process's growth is due to. */
struct culprit {
    enum { CULPRIT_NONE, CULPRIT_FUNCTION, CULPRIT_UNTRACED, CULPRIT_SPREAD } kind;
    const struct stack_growth *stack; /* the function's fastest */
    size_t path_count;                /* of the growing stacks in which it allocates */
    double bytes_per_s, all_bytes_per_s;
    bool is_steady;
};
struct culprit find_culprit(const struct growth *growth, const struct process_growth *process);
/* The Heap screen's one sentence. */
void state_growth(struct frame *frame, const struct heap_rows *rows);

/* heap_keys.c */
extern const struct binding heap_bindings[];
bool heap_intercept(struct action *action, struct input input);
/* From any screen. */
void act_open_heap(struct action *action);

/* heap_parts.c */
enum { GROWTH_WIDTH = 12, BYTES_WIDTH = 10, SHAPE_WIDTH = 10 };

unsigned style_of_trend(const struct trend *trend);
struct word process_title(const struct model *model, const struct process_growth *process);
/* Its private memory, or else what its heap holds; a dash when that was not read. */
struct word format_process_size(const struct process_growth *process, bool is_private);
/* The series between its own lowest and highest, over `width` cells that together cover `span`.
 * `row` counts from the bottom of `height`. With a frame, the cells are those of its timeline. */
struct plot {
    const struct byte_series *series;
    struct span span;
    int width, row, height;
    unsigned style;
    const struct frame *frame;
};
void draw_plot(struct pen *pen, struct plot plot);
/* NaN when no cell has a value. */
void plot_range(struct plot plot, double *low_bytes, double *high_bytes);
/* Scrolls the list so that row `at` is among the panel's remaining lines, less `spare_lines`. */
void place_list(struct heap_list *list, const struct panel *panel, int spare_lines, size_t at,
                size_t count);
/* The Overview's panel, and its height there: zero when the capture has no memory figures. */
int growth_panel_lines(const struct frame *frame, int screen_lines);
void draw_growth_panel(struct frame *frame, struct panel *panel);

/* heap_stacks.c. `course` is the growth over the whole window, for the sparklines. */
void draw_stacks(struct frame *frame, struct area area, const struct heap_rows *rows,
                 const struct growth *course);
