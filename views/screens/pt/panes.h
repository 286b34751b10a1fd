/* An open snapshot: its calls, its instructions and its packets. */
#pragma once

#include "views/screens/frame/frame.h"
#include "views/screens/pt/inspection.h"

/* What drawing needs of the flow, which decodes as it is read. A zeroed one is valid. */
struct pt_panes {
    const struct inspection *open;
    ARRAY(struct flow_row) rows; /* those in sight */
    struct flow_row selected;
    char note[2048];
};

/* `index` is the snapshot's, among the model's. */
void panes_lay_out(struct view *view, struct frame *frame, struct pt_panes *panes,
                   struct inspection *self, size_t index, struct area area);
