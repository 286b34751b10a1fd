/* The files of running modules, kept within reach until waketop ends: their names may be wanted
 * after the process has ended, the file was replaced or its container has gone.
 *
 * Each build is kept once, however many processes map it. An open file would make its mount
 * busy, so one is copied into memory unless we hold that mount anyway. Any thread may call these,
 * and they may block. */
#pragma once

#include "decode/image/module.h"

/* These give the module a `contents_path` that lasts. */

/* False when no file of its name and identity is kept. */
bool kept_recall(struct module *module);
/* The file stays the caller's. When no more can be kept, the module is left with its path only if a
 * build id will tell whether that still leads to it. */
void kept_add_file(struct module *module, int file);
void kept_add_bytes(struct module *module, struct reader bytes);

/* Makes it a module that is known only by its name and its build id. */
void kept_do_without(struct module *module);
/* Opens, with O_PATH, the same file through our own mounts. Negative when its path leads elsewhere.
 */
int kept_open_own_place(int file);
