/* A folder that stands in for /sys, /proc and /dev, with the live source running on it. */
#pragma once

#include "sources/source.h"
#include "views/model/model.h"

struct fake_machine {
    char root[256];
    uv_loop_t loop;
    struct source *source;
    struct model *model;
    unsigned updates;
};

void fake_create(struct fake_machine *machine);
/* Writes a file, making its folders. `path` is a format. */
void fake_write(const struct fake_machine *machine, const char *text, const char *path, ...)
    PRINTF_LIKE(3, 4);
/* Removes a file, or a folder with all that it holds. */
void fake_remove(const struct fake_machine *machine, const char *path);
void fake_start(struct fake_machine *machine, unsigned collect);
/* Runs the loop until the next refresh has been delivered. */
void fake_refresh(struct fake_machine *machine);
/* The CSV report of all that has been collected. */
const char *fake_report(struct fake_machine *machine);
/* It need not have been started. */
void fake_destroy(struct fake_machine *machine);
