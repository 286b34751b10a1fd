/* What the rest of the program needs of the Trace screen. */
#pragma once

#include "views/screens/frame/keys.h"

/* Call before each frame: opens a snapshot that was waited for. */
void pt_view_follow(struct view *view, struct model *model, const struct monitor_status *status);
void pt_view_free(struct view *view);

/* True once each time that the list of threads comes into sight. */
bool pt_view_wants_threads(struct view *view, const struct monitor_status *status);
/* The t key of every screen. */
void act_pt(struct action *action);

/* Long work is done a slice at a time, between keys. */

bool pt_view_is_searching(const struct view *view);
void pt_view_continue_search(struct view *view);

struct tree_job;
/* The next slice of the open snapshot's call tree, or NULL. Any thread may run it, and then it
 * must be given back. */
struct tree_job *pt_view_take_job(struct view *view);
void tree_job_run(struct tree_job *job);
void pt_view_return_job(struct view *view, struct tree_job *job);
