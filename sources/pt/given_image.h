/* A file from --image: a program, a library, raw code or a dump. */
#pragma once

#include "decode/dump/dump.h"
#include "decode/image/image.h"
#include "sources/pt/settings.h"

#include <uv.h>

struct given_image {
    char *path, *whole_path; /* as given; and from the root, by which its symbols are found */
    struct image_setting setting;
    uv_file file;
    bool is_dump;
    struct dump dump;
    struct image image;
    bool was_placed, was_used; /* somewhere; and where code ran */
    char misfit[256];          /* why it was not placed where its name matched */
};

/* Call given_image_close either way. */
bool given_image_open(struct given_image *given, const struct image_setting *setting,
                      struct fault *fault);
void given_image_close(struct given_image *given);
