/* What the libFuzzer targets share. Each defines these two functions. */
#pragma once

#include "decode/files/file_kind.h"
#include "tests/support/capture.h"

void fuzz(const struct bytes *input);
/* Calls plant for each seed. */
void plant_seeds(void);

/* Writes a seed into the corpus, and frees it. */
void plant(struct bytes seed);
/* The same with a small ELF program of this machine. */
void plant_program(void);
/* Gives each of tests/scenarios as a small trace, in which every statement acts once. */
void each_small_scenario(void (*take)(struct bytes trace));
/* Draws one screen of an open rig or reports on it, as the input has it, and closes it. */
void exercise(struct rig *rig);
/* The same for a file, if `file_kind_identify` takes it for this kind. */
void exercise_file(const struct bytes *file, enum file_kind kind);
