/* Why a program that was started does not report to waketop. */
#pragma once

#include "sources/linux/heap/preload/shared.h"

#include <stdbool.h>

/* By its file. `name` is as exec takes it, from `folder` if that is not NULL. Scripts without an
 * interpreter's line run under another name, which sets `*is_renamed`. */
enum obstacle obstacle_in_program(const char *name, const char *folder, bool *is_renamed);
/* By the surroundings of a process that runs it. */
enum obstacle obstacle_in_process(uint32_t pid, const char *library_path);
/* What follows the program's name, with the way that works. */
const char *obstacle_text(enum obstacle obstacle);
/* Ours, as confinement_of counts it. */
unsigned long obstacle_own_confinement(void);
