#include "views/screens/screens.h"

#include "views/screens/dump/idle.h"
#include "views/screens/dump/screen.h"
#include "views/screens/heap/screen.h"
#include "views/screens/hwp/screen.h"
#include "views/screens/idle/screen.h"
#include "views/screens/overview/screen.h"
#include "views/screens/power/screen.h"
#include "views/screens/pt/screen.h"
#include "views/screens/wakers/screen.h"

/* clang-format off */
const struct screen *const screens[] = {
    &overview_screen,
    &idle_screen,
    &dump_idle_screen,
    &wakers_screen,
    &hwp_screen,
    &heap_screen,
    &pt_screen,
    &dump_screen,
    &power_screen,
    NULL,
};
/* clang-format on */
