/* Keeps the best of the files that are offered for a module, and why it refused another. */
#pragma once

#include "sources/symbols/stores/candidate.h"

/* How much the user should hear of a refusal, least first. */
enum concern {
    CONCERN_NONE,   /* nothing suggested that it would be the module's */
    CONCERN_SYSTEM, /* the system's own, which for another machine's capture is seldom right */
    CONCERN_LOCAL,  /* it lay where the module's should */
    CONCERN_NAMED,  /* it has the right name, in a place that the user gave */
};

struct file_choice {
    struct module module; /* whose identity gains what its image adds */
    char *image_path, *debug_path;
    struct candidate image; /* zeroed while there is none */
    enum symbol_detail detail;
    enum concern concern;
    struct fault refusal;
};

void choice_free(struct file_choice *choice);

/* These pass over a path at which nothing lies. */
void choice_offer(struct file_choice *choice, const char *path, enum concern concern);
/* For the file from which the module was loaded, which needs no proof if none is to be had. */
void choice_offer_own(struct file_choice *choice, const char *path, enum concern concern);

void choice_refuse(struct file_choice *choice, enum concern concern, const char *name,
                   const char *why);
void choice_forget_refusal(struct file_choice *choice);
/* Whether a file's name says that it is the module's image or debug file. */
bool choice_is_namesake(const struct file_choice *choice, const char *name);
