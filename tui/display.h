/* The screen as the loop sees it. A thread has the terminal, so nothing here waits for one that is
 * paused, or whose reader has stalled. */
#pragma once

#include "tui/loop.h"
#include "views/widgets/input.h"

struct display_news {
    const struct input *keys;
    size_t key_count;
    bool is_lost; /* the terminal has gone */
};

/* The loop has its source to drain too, so it gets keys a turn at a time. */
enum { DISPLAY_TURN_KEYS = 64 };

/* Reads one turn, and returns its length. After a full one, more may be waiting. */
size_t display_read_turn(bool (*read)(struct input *input), struct input keys[DISPLAY_TURN_KEYS]);

/* On the loop's thread, after keys and whenever a new frame is needed. */
typedef void display_callback(void *context, struct display_news news);

bool display_open(struct loop *loop, display_callback *callback, void *context,
                  struct fault *fault);
/* Resets the grid to the terminal's size. */
void display_prepare(struct grid *grid);
/* False until the first callback. Before that the size is a guess, and no frame is shown. */
bool display_is_ready(void);
/* Copies the frame, in place of any that has yet to be painted. */
void display_show(const struct grid *grid);
/* Makes the next frame paint every cell. */
void display_repaint(void);
/* Begins to give the terminal back. No callback follows. */
void display_leave(void);
/* After that, runs the loop until the terminal is as it was found. Once a quit signal has come, a
 * terminal that has stalled is put back by force. Fills the fault if no screen could be shown. */
void display_close(struct fault *fault);
