/* The tables of keys. The help is made from them, so neither can lack what the other has. */
#pragma once

#include "views/screens/frame/view.h"

struct action {
    struct view *view;
    struct model *model;
    const struct monitor_status *status;
    int direction; /* -1 for a binding's first keys, and 1 for its second */
    struct view_request request;
};

struct binding {
    const char *group; /* starts a new group in the help; otherwise NULL */
    const char *label, *help;
    uint32_t first_keys[3], second_keys[3];
    void (*act)(struct action *action); /* NULL for what the terminal handles itself */
};

/* Those of every screen. Ends with a zeroed row. */
extern const struct binding shared_bindings[];
