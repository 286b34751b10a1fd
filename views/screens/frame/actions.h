/* What the keys do. */
#pragma once

#include "views/screens/frame/keys.h"

typedef void action_function(struct action *action);

/* time_actions.c */
action_function act_freeze, act_step, act_pan, act_go_to_end, act_zoom, act_show_all,
    act_zoom_to_fit, act_next_period, act_select, act_mark, act_next_mark, act_speed;

/* actions.c */
action_function act_row, act_page, act_open, act_back, act_regroup, act_state, act_bar, act_detail,
    act_record, act_save, act_tab, act_help, act_repaint, act_quit;
void act_pick_tab(struct action *action, unsigned tab);
void act_mouse(struct action *action, struct input input);
