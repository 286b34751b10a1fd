/* The period under the cursor, with all that the OS said about it; or the cell, if it has many. */
#pragma once

#include "views/screens/frame/frame.h"

screen_painter period_draw_panel;
