#include "views/widgets/grid.h"

#include "decode/support/text.h"

void grid_reset(struct grid *grid, int width, int height)
{
    grid->width = MAX(width, 0);
    grid->height = MAX(height, 0);
    grid->cells.count = (size_t)grid->width * (size_t)grid->height;
    ARRAY_RESERVE(&grid->cells, grid->cells.count);
    ARRAY_EACH (cell, &grid->cells)
        *cell = (struct cell){' ', PLAIN};
}

void grid_to_text(const struct grid *grid, struct bytes *text)
{
    for (int y = 0; y < grid->height; y++) {
        int end = grid->width;
        while (end > 0 && grid_cell(grid, end - 1, y)->code == ' ')
            end--;
        for (int x = 0; x < end; x++) {
            char encoded[4];
            uint32_t code = grid_cell(grid, x, y)->code;
            bytes_put(text, encoded, code ? text_encode_code(code, encoded) : 0);
        }
        bytes_printf(text, "\n");
    }
}

void grid_free(struct grid *grid)
{
    ARRAY_FREE(&grid->cells);
}
