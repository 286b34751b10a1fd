/* The growth of memory as people read it, alike on screen and in the text report. */
#pragma once

#include "views/model/heap/growth.h"
#include "views/text/format.h"

/* Stands before the frames of a stack that maps memory. */
#define MAPPING_TAG "[mapping] "
/* And before those of one with SHAPE_TURNOVER. */
#define TURNOVER_TAG "[turnover] "

/* With their signs: "+200 KiB/s" and "-1.5 MiB". What is not known is a dash. */
struct word heap_words_growth(double bytes_per_s);
struct word heap_words_change(const struct trend *trend);
/* The likely reason for a heap's untraced growth: in a few words for a row, and in full. */
struct untraced_words {
    const char *brief, *advice;
};
struct untraced_words heap_words_untraced(const struct heap_growth *heap);
/* Appends the totals of its heap, how they were found, and any remarks. */
void heap_words_totals(const struct process_growth *process, char *text, size_t size);
/* How to get names, if the program's code has none in one of the heap's first stacks; or NULL. */
const char *heap_words_naming_advice(const struct growth *growth, const struct heap_growth *heap);
