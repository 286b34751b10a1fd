/* The list widget alone. */
#include "decode/support/text.h"
#include "tests/support/check.h"
#include "views/widgets/list/draw.h"
#include "views/widgets/list/keys.h"

enum { NAME_COLUMN, SIZE_COLUMN, THING_LIMIT = 40 };

static struct thing {
    uint64_t key;
    char name[16];
    unsigned size, depth;
} things[THING_LIMIT];

static struct list list;
static struct list_items items;
static struct grid grid;
static size_t calls; /* of the items' functions */

static uint64_t key_of(const void *context, size_t item)
{
    return ((const struct thing *)context)[item].key;
}

static unsigned depth_of(const void *context, size_t item)
{
    return ((const struct thing *)context)[item].depth;
}

static bool matches(const void *context, size_t item, const char *filter)
{
    return text_contains_ignoring_case(((const struct thing *)context)[item].name, filter);
}

static int largest_first(const void *context, size_t column, size_t one, size_t other)
{
    const struct thing *all = context;
    assert_int_equal(column, SIZE_COLUMN);
    return ORDER(all[other].size, all[one].size);
}

static void lay_out(void)
{
    static const struct list_column columns[] = {{"name", 20, LIST_LEFT, "name", 0},
                                                 {"size", 6, LIST_RIGHT, "size", 0}};
    list_fill(&list, &items);
    list_place(&list, (struct area){0, 0, grid.width, grid.height}, 0, columns, COUNT_OF(columns));
}

static const char *screen(void)
{
    static struct bytes text;
    lay_out();
    grid_reset(&grid, grid.width, grid.height);
    LIST_EACH_LINE (line, &list, &grid) {
        const struct thing *thing = &things[line.item % THING_LIMIT];
        char size[16] = "";
        struct pen pen = list_cell_pen(&line);
        if (list.is_tree)
            list_draw_forks(&line, &pen);
        pen_text(&pen, PLAIN, thing->name);
        text_append(size, sizeof size, "%u", thing->size);
        list_cell(&line, PLAIN, size);
    }
    list_draw(&list, &(struct panel){&grid, list.area, 0}, "Things", "There are none.");
    text.count = 0;
    grid_to_text(&grid, &text);
    bytes_printf(&text, "%s", "");
    return (const char *)text.items;
}

static const char *give(uint32_t key, int x, int y)
{
    list_handle(&list, (struct input){key, x, y});
    return screen();
}

static const char *press(uint32_t key)
{
    return give(key, 0, 0);
}

static const char *type(const char *text)
{
    for (uint32_t code; (code = text_next_code(&text));)
        press(code);
    return screen();
}

/* Names between commas. Each dot before one is a level of depth. */
static void open_list(const char *names, int height)
{
    list_free(&list);
    list = (struct list){.takes_keys = true};
    items = (struct list_items){things, .key = key_of, .matches = matches, .compare = largest_first,
                                .depth = strchr(names, '.') ? depth_of : NULL};
    grid.width = 60;
    grid.height = height;
    for (size_t length; *names; names += length + (names[length] == ',')) {
        struct thing *thing = &things[items.count++];
        *thing = (struct thing){100 + items.count, "", 0, (unsigned)strspn(names, ".")};
        names += thing->depth;
        length = strcspn(names, ",");
        thing->size = (unsigned)length;
        text_append(thing->name, sizeof thing->name, "%.*s", (int)length, names);
    }
    lay_out();
}

TEST(the_title_tells_the_order_the_filter_and_the_position)
{
    open_list("ant,bee,beetle,cicada,fly,Émpis", 5);
    assert_string_equal(screen(), "── Things ───────────────────────────── by name, 1-3 of 6 ──\n"
                                  " name                  size\n"
                                  ">ant                      3\n"
                                  " bee                      3\n"
                                  " beetle                   6\n");
    assert_contains(press(KEY_CODE_END), "4-6 of 6");
    assert_contains(type("oO"), "by size, reversed");
    assert_contains(type("/BEE\r"), "like \"BEE\", 1-2 of 2");
    assert_contains(type("/x"), "Nothing matches");
    assert_contains(type("\033/Émé"), "Nothing matches");
    assert_contains(press(KEY_CODE_BACKSPACE), ">Émpis");
    grid.width = 36;
    assert_contains(screen(), "── Things ─── like \"Ém\", 1-1 of 1 ──");
    open_list("", 5);
    assert_contains(screen(), "─\n There are none.");
}

TEST(a_filter_holds_only_whole_characters)
{
    open_list("ant", 5);
    press('/');
    for (int i = 0; i < LIST_FILTER_BYTES; i++)
        press(U'語');
    assert_int_equal(strlen(list.filter), (LIST_FILTER_BYTES - 1) / 3 * 3);
}

TEST(the_mouse_selects_sorts_and_scrolls)
{
    open_list("ant,bee,beetle,cicada,fly,gnat,moth", 5);
    assert_contains(give(KEY_CODE_MOUSE_DOWN, 9, 3), ">bee ");
    assert_contains(give(KEY_CODE_WHEEL_DOWN, 9, 3), "4-6 of 7");
    assert_contains(screen(), ">fly");
    assert_contains(give(KEY_CODE_MOUSE_DOWN, 24, 1), "by size, 1-3 of 7");
    assert_string_equal(things[list_item(&list)].name, "fly");
    assert_contains(give(KEY_CODE_MOUSE_DOWN, 24, 1), "by size, reversed");
    assert_int_equal(list_handle(&list, (struct input){KEY_CODE_WHEEL_UP, 9, 5}), LIST_IGNORED);
}

TEST(a_sort_shows_the_top_and_the_next_move_shows_the_cursor)
{
    open_list("ant,bee,beetle,cicada,fly,gnat,moth", 5);
    assert_contains(type("jo"), "by size, 1-3 of 7");
    assert_lacks(screen(), ">");
    assert_contains(type("j"), ">fly");
    assert_contains(type("oO"), "by name, reversed, 1-3 of 7");
}

static bool is_of_size_four(const void *context, size_t column, size_t item)
{
    return column == SIZE_COLUMN && ((const struct thing *)context)[item].size == 4;
}

TEST(blanks_come_last_in_either_direction)
{
    open_list("gnat,ant,beetle", 5);
    items.is_blank = is_of_size_four;
    assert_contains(type("o"), "6\n ant                      3\n gnat");
    assert_contains(type("O"), "3\n beetle                   6\n gnat");
}

TEST(the_position_in_a_title_is_whole_or_absent)
{
    static const char *const keys[] = {"", "o", "O", "/e\r", "/tle"};
    open_list("beetle,beetles,beetled,beetler", 4);
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        type(keys[i]);
        for (grid.width = 60; grid.width > 0; grid.width--)
            assert_true(strstr(screen(), "1-2 of 4 ─") ||
                        (grid.width < 30 && !strstr(screen(), "1-")));
    }
}

TEST(a_tree_collapses_and_its_filter_keeps_ancestors)
{
    open_list("main,.read,..parse,..check,.send,..pack", 9);
    assert_contains(screen(), ">- main                   4\n"
                              " ├ - read                 4\n"
                              " │ ├   parse              5\n"
                              " │ └   check              5\n"
                              " └ - send                 4\n"
                              "     pack                 4\n");
    assert_contains(type("j\r"), ">├ + read");
    assert_lacks(screen(), "check");
    assert_contains(type("/che\r"),
                    " - main                   4\n>- read                   4\n   check");
    assert_lacks(screen(), "send");
    assert_lacks(press(KEY_CODE_ESCAPE), "check");
    press(KEY_CODE_END);
    assert_int_equal(list_handle(&list, (struct input){.key = KEY_CODE_ENTER}), LIST_OPENED);
    list_select(&list, things[3].key);
    assert_contains(screen(), ">├ + read");
    assert_contains(give(KEY_CODE_MOUSE_DOWN, 5, 3), "check");
}

static uint64_t counted_key(const void *context, size_t item)
{
    calls++;
    return item + (context ? *(const size_t *)context : 0);
}

static unsigned ever_deeper(const void *context, size_t item)
{
    (void)context;
    calls++;
    return (unsigned)item;
}

TEST(unchanged_items_are_not_looked_at_again)
{
    open_list("ant", 12);
    items = (struct list_items){.count = 1000000, .version = 1, .key = counted_key};
    assert_contains(screen(), "1-10 of 1000000");
    calls = 0;
    assert_contains(press(KEY_CODE_END), "999991-1000000 of 1000000");
    assert_contains(press(KEY_CODE_PAGE_UP), "999981-999990 of 1000000");
    assert_int_equal(calls, 0);
    items.depth = ever_deeper;
    items.version++;
    lay_out();
    assert_int_equal(list.rows.items[list.cursor].depth, 999989);
    assert_in_range(calls, items.count, 4 * items.count);
}

TEST(a_window_scrolls_like_a_whole_list)
{
    enum { REACH = 20 };
    size_t start = 5000 - REACH;
    open_list("ant", 12);
    items = (struct list_items){&start, 2 * REACH + 1, .key = counted_key, .is_window = true};
    list_select(&list, 5000);
    list.rows.count = 0;
    assert_lacks(screen(), " of ");
    assert_int_equal(list.cursor - list.first, 3);
    for (size_t step = 1; step <= 100; step++) {
        assert_int_equal(list_handle(&list, (struct input){.key = 'j'}), LIST_MOVED);
        start = list.key - REACH;
        lay_out();
        assert_int_equal(list.key, 5000 + step);
        assert_int_equal(list.cursor - list.first, MIN(3 + step, 9));
    }
    assert_int_equal(list_handle(&list, (struct input){.key = KEY_CODE_END}), LIST_TO_END);
}

/* The model: what should be listed, by plain recursion and selection. */
static struct plain_model {
    size_t rows[THING_LIMIT], count;
    bool is_collapsed[2][THING_LIMIT]; /* by whether there is a filter, and by key */
    bool by_size, is_reversed;
    char filter[2];
} plain;

static size_t parent_of(size_t item)
{
    for (size_t before = item; before-- > 0;)
        if (things[before].depth < things[item].depth)
            return before;
    return LIST_NONE;
}

static bool is_kept(size_t item)
{
    for (size_t child = 0; child < items.count; child++)
        if (parent_of(child) == item && is_kept(child))
            return true;
    return strstr(things[item].name, plain.filter) != NULL;
}

static bool comes_before(size_t later, size_t earlier)
{
    if (!plain.by_size)
        return plain.is_reversed;
    return plain.is_reversed ? things[later].size < things[earlier].size
                             : things[later].size > things[earlier].size;
}

static void list_children(size_t parent)
{
    bool is_done[THING_LIMIT] = {0};
    for (;;) {
        size_t next = LIST_NONE;
        for (size_t item = 0; item < items.count; item++)
            if (!is_done[item] && parent_of(item) == parent && is_kept(item) &&
                (next == LIST_NONE || comes_before(item, next)))
                next = item;
        if (next == LIST_NONE)
            return;
        is_done[next] = true;
        plain.rows[plain.count++] = next;
        if (!plain.is_collapsed[plain.filter[0] != 0][things[next].key])
            list_children(next);
    }
}

static void shuffle_things(uint64_t *seed, bool is_tree)
{
    size_t shift = random_below(seed, THING_LIMIT);
    items.count = random_below(seed, 20);
    items.version++;
    for (size_t i = 0; i < items.count; i++)
        things[i] = (struct thing){(shift + 7 * i) % THING_LIMIT,
                                   {(char)('a' + random_below(seed, 3))},
                                   (unsigned)random_below(seed, 5),
                                   is_tree ? (unsigned)random_below(seed, 4) : 0};
}

static void move_both(uint64_t *seed)
{
    int page = MAX(grid.height - 2, 1);
    const struct {
        uint32_t key;
        int distance;
    } moves[] = {{KEY_CODE_UP, -1},          {KEY_CODE_DOWN, 1},      {KEY_CODE_PAGE_UP, -page},
                 {KEY_CODE_PAGE_DOWN, page}, {KEY_CODE_HOME, -99},    {KEY_CODE_END, 99},
                 {KEY_CODE_WHEEL_UP, -3},    {KEY_CODE_WHEEL_DOWN, 3}};
    size_t which = random_below(seed, COUNT_OF(moves));
    int wanted = CLAMP((int)list.cursor + moves[which].distance, 0, (int)plain.count - 1);
    if (input_is_mouse((struct input){.key = moves[which].key}) && !list_shows_cursor(&list))
        return;
    press(moves[which].key);
    assert_int_equal(list.cursor, wanted);
}

static void change_both(uint64_t *seed)
{
    switch (random_below(seed, 8)) {
    case 0: shuffle_things(seed, items.depth != NULL); break;
    case 1: grid.height = 1 + (int)random_below(seed, 12); break;
    case 2:
        plain.by_size = !plain.by_size;
        plain.is_reversed = false;
        press('o');
        break;
    case 3:
        plain.is_reversed = !plain.is_reversed;
        press('O');
        break;
    case 4:
        plain.filter[0] = "\0\0abz"[random_below(seed, 5)];
        memset(plain.is_collapsed[1], 0, sizeof plain.is_collapsed[1]);
        type("\033/");
        type(plain.filter);
        type("\r");
        break;
    case 5:
        if (plain.count > 0 && list.rows.items[list.cursor].has_children)
            plain.is_collapsed[plain.filter[0] != 0][things[list_item(&list)].key] ^= true;
        press(KEY_CODE_ENTER);
        break;
    default: move_both(seed);
    }
}

TEST(any_keys_and_changes_give_what_a_plain_model_does)
{
    uint64_t seed = 17;
    for (int round = 0; round < 40; round++) {
        open_list(round % 2 ? "a,.b" : "a", 8);
        plain = (struct plain_model){0};
        shuffle_things(&seed, round % 2);
        for (int step = 0; step < 200; step++) {
            const char *text = screen();
            plain.count = 0;
            list_children(LIST_NONE);
            assert_int_equal(list.rows.count, plain.count);
            for (size_t row = 0; row < plain.count; row++) {
                assert_int_equal(list.rows.items[row].item, plain.rows[row]);
                if (list.has_key && things[plain.rows[row]].key == list.key)
                    assert_int_equal(list.cursor, row);
            }
            if (plain.count > 0 && grid.height > 2) {
                assert_true(list.has_left_cursor || strstr(text, "\n>"));
                assert_int_equal(list_end(&list) - list.first,
                                 MIN(plain.count, (size_t)grid.height - 2));
            }
            change_both(&seed);
        }
    }
}

RUN_TESTS(T(the_title_tells_the_order_the_filter_and_the_position),
          T(a_filter_holds_only_whole_characters), T(the_mouse_selects_sorts_and_scrolls),
          T(a_sort_shows_the_top_and_the_next_move_shows_the_cursor),
          T(blanks_come_last_in_either_direction), T(the_position_in_a_title_is_whole_or_absent),
          T(a_tree_collapses_and_its_filter_keeps_ancestors),
          T(unchanged_items_are_not_looked_at_again), T(a_window_scrolls_like_a_whole_list),
          T(any_keys_and_changes_give_what_a_plain_model_does))
