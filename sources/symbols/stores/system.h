/* What each system supplies for finding and keeping symbol files. Everything here may block. */
#pragma once

#include "decode/image/identity.h"
#include "decode/support/fault.h"

#include <uv.h>

enum { PATH_LIMIT_BYTES = 4096 };

/* Where a path from a capture or an image lies on this machine. False for one of another system,
 * and for any that leads to a device or names another host, which would be sent the user's
 * credentials. With `allows_mapped_drive` it may lie on a share that the user has mapped. */
bool os_find_local_path(const char *path, bool allows_mapped_drive, char out[PATH_LIMIT_BYTES]);
/* Whether a local path lies among the system's own programs and libraries. */
bool os_is_system_path(const char *path);

/* False when only waketop's rights reach the file, and not those of the user who points to it: by a
 * link, or as the process that has that `root`. The root may be NULL. */
bool os_may_follow(const char *root, const char *path);
/* Of the file to which dwz has moved part of this one's DWARF. False if there is none, and on a
 * system that reads no DWARF. */
bool os_identify_shared_dwarf(const char *path, struct build_identity *shared);

/* These are of the user who ran waketop, also under sudo. */
bool os_find_home(char out[PATH_LIMIT_BYTES]);
/* The folder in which programs keep their caches. It need not exist. */
bool os_find_caches(char out[PATH_LIMIT_BYTES]);

/* While this is set, the calling thread makes files as that user, and with no more rights. */
void os_act_as_user(bool is_set);

/* A file that is still being written. Where the system allows, it vanishes with the process. */
struct draft {
    uv_file file;
    char path[PATH_LIMIT_BYTES]; /* empty when it has no name */
};

/* These two return zero, or a libuv error. */
int os_open_draft(struct draft *draft, const char *folder);
/* Gives it a name on the same disk, at once. Where the name is taken, it replaces or it fails. */
int os_keep_draft(struct draft *draft, const char *path);
void os_close_draft(struct draft *draft);
