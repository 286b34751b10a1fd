#include "views/reports/table.h"

#include "views/reports/writer.h"
#include "views/widgets/pen.h"

#include <stdarg.h>
#include <stdio.h>

enum { PARAGRAPH_WIDTH = 100 };

void table_cell(struct table *table, const char *format, ...)
{
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    /* The text report is often pasted where only ASCII survives. */
    for (char *micro; (micro = strstr(text, "µs"));) {
        *micro = 'u';
        memmove(micro + 1, micro + 2, strlen(micro + 2) + 1);
    }
    writer_put_clean_text(&table->cells, text);
    bytes_put_u8(&table->cells, '\0');
    if (table->column == table->widths.count)
        *ARRAY_PUSH(&table->widths) = 0;
    int *width = &table->widths.items[table->column++];
    *width = MAX(*width, pen_text_width(text));
}

void table_begin_group(struct table *table, const char *title)
{
    *ARRAY_PUSH(&table->groups) = (struct table_group){table->column, title};
}

void table_end_row(struct table *table)
{
    bytes_put_u8(&table->cells, '\n');
    table->column = 0;
}

/* A title that is wider than its columns widens the first of them. */
static void put_group_titles(struct table *table, struct bytes *out)
{
    int padding = 0;
    for (size_t column = 0, at = 0; at < table->groups.count; at++) {
        const struct table_group *group = &table->groups.items[at];
        bool is_last = at + 1 == table->groups.count;
        for (; column < group->first_column; column++)
            padding += 2 + table->widths.items[column];
        bytes_printf(out, "%*s  |  %s%s", padding, "", group->title, is_last ? "\n" : "");
        padding = -2 - pen_text_width(group->title);
        for (; column < (is_last ? table->widths.count : group[1].first_column); column++)
            padding += 2 + table->widths.items[column];
        table->widths.items[group->first_column] += MAX(-padding, 0);
        padding = MAX(padding, 0);
    }
}

void table_finish(struct table *table, struct bytes *out)
{
    size_t column = 0;
    put_group_titles(table, out);
    for (size_t at = 0; at < table->cells.count; at++) {
        const char *cell = (const char *)table->cells.items + at;
        if (*cell == '\n') {
            while (out->count > 0 && out->items[out->count - 1] == ' ')
                out->count--;
            bytes_printf(out, "\n");
            column = 0;
            continue;
        }
        ARRAY_EACH (group, &table->groups)
            if (group->first_column == column)
                bytes_printf(out, "  |");
        bool on_left = column == 0 || (column < 64 && table->left_aligned >> column & 1);
        int padding = table->widths.items[column++] - pen_text_width(cell);
        bytes_printf(out, "  %*s%s%*s", on_left ? 0 : padding, "", cell, on_left ? padding : 0, "");
        at += strlen(cell);
    }
    ARRAY_FREE(&table->cells);
    ARRAY_FREE(&table->widths);
    ARRAY_FREE(&table->groups);
}

void table_put_paragraph(struct bytes *out, const char *lead, const char *text)
{
    struct bytes clean = {0};
    size_t indent = strlen(lead), used = indent;
    writer_put_clean_text(&clean, text);
    bytes_printf(out, "%s", lead);
    for (const char *word = (const char *)clean.items; *word;) {
        size_t length = strcspn(word, " ");
        if (used > indent && used + 1 + length > PARAGRAPH_WIDTH) {
            bytes_printf(out, "\n%*s", (int)indent, "");
            used = indent;
        }
        bytes_printf(out, "%s%.*s", used > indent ? " " : "", (int)length, word);
        used += length + (used > indent);
        word += length + (word[length] == ' ');
    }
    bytes_printf(out, "\n");
    ARRAY_FREE(&clean);
}

void table_titles(struct table *table, const char *const titles[])
{
    for (; *titles; titles++)
        table_cell(table, "%s", *titles);
    table_end_row(table);
}
