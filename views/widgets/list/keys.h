/* What keys and the mouse do to a list. They need nothing but the list, so its items may have
 * changed since the last frame. */
#pragma once

#include "views/widgets/input.h"
#include "views/widgets/list/list.h"

enum list_event {
    LIST_IGNORED,  /* the input means nothing to it */
    LIST_TAKEN,    /* nothing that its owner need know of */
    LIST_MOVED,    /* the user has chosen a row */
    LIST_OPENED,   /* Enter, on a row with nothing to expand */
    LIST_SORTED,   /* the user has chosen an order */
    LIST_PROMPTED, /* a filter is about to be typed */
    LIST_TO_START, /* only a window's owner can go that far */
    LIST_TO_END,
};

/* Whether the key would sort or filter it, which makes sense without the focus too. */
bool list_is_asked(const struct list *list, uint32_t key);
/* While `is_editing`, it takes every key. */
enum list_event list_handle(struct list *list, struct input input);
