/* Aligned columns for the text report. */
#pragma once

#include "decode/support/bytes.h"

/* A zeroed one is valid. */
struct table {
    struct bytes cells; /* each ends with a NUL, and each row with a further newline */
    ARRAY(int) widths;
    ARRAY(struct table_group {
        size_t first_column;
        const char *title;
    }) groups;
    size_t column;
    uint64_t left_aligned; /* a bit for each such column; the first always is */
};

void table_cell(struct table *table, const char *format, ...) PRINTF_LIKE(2, 3);
/* In the first row: a bar sets off the columns from the next on, and the title stands over them. It
 * must last until the table is finished. */
void table_begin_group(struct table *table, const char *title);
void table_end_row(struct table *table);
/* Adds cells up to a NULL, and ends the row. */
void table_titles(struct table *table, const char *const titles[]);
/* Appends the table, and frees it. */
void table_finish(struct table *table, struct bytes *out);

/* Appends a paragraph, broken between words, with later lines indented. */
void table_put_paragraph(struct bytes *out, const char *lead, const char *text);
