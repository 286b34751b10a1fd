/* The user behind sudo, run0, doas or pkexec, who should own what waketop writes and runs. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* False when waketop is not root on another user's behalf. Any thread may ask. */
bool invoker_find(uid_t *user, gid_t *group);
