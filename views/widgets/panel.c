#include "views/widgets/panel.h"

#include <stdarg.h>
#include <stdio.h>

enum { TITLE_BYTES = 2048, ITEM_NAME_WIDTH = 11, ITEM_BYTES = 512 };

struct pen panel_line(struct panel *panel)
{
    const struct area *area = &panel->area;
    int line = panel->line++;
    bool shown = line >= 0 && line < area->height;
    /* A margin of one cell on each side. */
    return (struct pen){panel->grid, area->x + 1, shown ? area->y + line : -1,
                        area->x + area->width - 1};
}

struct pen panel_title(struct panel *panel, const char *format, ...)
{
    char title[TITLE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(title, sizeof title, format, arguments);
    va_end(arguments);

    struct pen pen = panel_line(panel), rule = pen;
    rule.x--;
    rule.right++;
    pen_repeat(&rule, GREY, U'─', pen_room(&rule));
    pen.x++;
    pen_glyph(&pen, PLAIN, ' ');
    pen_left(&pen, MIN(pen_text_width(title), pen_room(&pen) - 1), BOLD, title);
    pen_glyph(&pen, PLAIN, ' ');
    return pen;
}

void panel_wrap(struct panel *panel, int indent, unsigned style, const char *text)
{
    struct pen pen = panel_line(panel);
    int left = pen.x += indent;
    while (*text) {
        char word[256];
        size_t length = MIN(strcspn(text, " "), sizeof word - 1);
        memcpy(word, text, length);
        word[length] = '\0';
        if (pen.x > left && pen_text_width(word) > pen_room(&pen)) {
            if (panel_lines_left(panel) == 0 && panel->area.height > 0) {
                struct pen end = {pen.grid, MIN(pen.x, pen.right) - 1, pen.y, pen.right};
                pen_glyph(&end, style, U'…');
            }
            pen = panel_line(panel);
            pen.x = left;
        }
        pen_text(&pen, style, word);
        pen.x++;
        text += length + (text[length] == ' ');
    }
}

int panel_wrapped_lines(int width, int indent, const char *text)
{
    struct panel measure = {&(struct grid){0}, {.width = width}, 0};
    panel_wrap(&measure, indent, PLAIN, text);
    return measure.line;
}

void panel_item(struct panel *panel, const char *name, const char *format, ...)
{
    char value[ITEM_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(value, sizeof value, format, arguments);
    va_end(arguments);
    struct pen pen = panel_line(panel);
    pen_left(&pen, ITEM_NAME_WIDTH - 1, GREY, name);
    panel->line--;
    panel_wrap(panel, ITEM_NAME_WIDTH, PLAIN, value);
}
