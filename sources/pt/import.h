/* The snapshots of a file, on their way from its reader to the loop. They get their code here. */
#pragma once

#include "decode/event.h"
#include "decode/pt/blob.h"
#include "sources/pt/revisions.h"

struct reading;

struct pt_import {
    struct reading *reading;
    struct pt_settings settings;
    struct code_loader loader;
    struct revisions revisions;
    struct chunk_sink out;
    struct blob_reader blobs;
    struct id_map serials; /* by those in the file */
    uint64_t sent, left_out;
    int64_t origin_ns;
    bool has_origin;

    /* An ETW trace may name its images last, so its snapshots wait for the end. */
    ARRAY(struct pt_snapshot *) waiting;
    struct bytes names; /* the facts about processes and threads */
    struct bytes scratch;
};

/* Opens the images. Call pt_import_close either way. */
bool pt_import_open(struct pt_import *import, const struct pt_settings *settings,
                    struct fault *fault);
/* From then on the reader's chunks pass through the import, on their way to its present sink. */
void pt_import_begin(struct pt_import *import, struct reading *reading);
void pt_import_finish(struct pt_import *import);
/* After that, where names are taken late: waits a moment for the downloads, and sends again the
 * snapshots that they add to. Call it until it returns false. */
bool pt_import_revise(struct pt_import *import);
void pt_import_close(struct pt_import *import);

/* For a reader: where snapshots go that have their modules, or that wait for the reader
 * to add them at its end. Without an import they are dropped. */
void pt_import_snapshot(struct reading *reading, struct pt_snapshot *snapshot);
struct pt_snapshot_sink pt_import_when_named(struct reading *reading);

/* A mark on the timeline at the snapshot. */
void pt_put_snapshot_mark(struct bytes *facts, const struct pt_snapshot *snapshot);
