/* What follows a capture in its file, as after `cat a b` or `waketop record -o - >> log`. */
#pragma once

#include "decode/files/file_kind.h"
#include "decode/support/bytes.h"
#include "decode/support/file_view.h"

/* How much of a capture's start it takes to know it among other bytes. */
enum { JOINT_BYTES = 128 };

/* Stricter than file_kind_identify, since it judges bytes that are probably no file's start. */
enum file_kind joined_capture_starting_at(const uint8_t *bytes, size_t size);
/* The first offset in [from, to) at which a capture starts, or else `to`. */
uint64_t joined_find(struct file_view file, uint64_t from, uint64_t to);

/* Surveys the file from `end`, where the capture that was read ends, and says what lies there and
 * how to get at it. `skipped_bytes` of the input precede the view. Zeros are space not yet written,
 * and get no word. A stream is read in order, and only as far as it takes to say something. */
void joined_describe_rest(struct file_view file, uint64_t skipped_bytes, uint64_t end,
                          struct bytes *text);
/* The same, as a note. */
void joined_note_rest(struct file_view file, uint64_t skipped_bytes, uint64_t end,
                      struct bytes *facts);
