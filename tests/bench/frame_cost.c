/* frame_cost TAB <RECORDING prints the mean CPU time of a 200x60 frame of that screen, in
 * nanoseconds, in each of several situations. No frame is answered from the one before it. */
#include "views/screens/frame/keys.h"
#include "views/screens/frame/render.h"
#include "views/screens/screens.h"

#include <stdio.h>
#include <time.h>

enum { WIDTH = 200, HEIGHT = 60, FRAME_COUNT = 40, FULL_SCREEN_S = 60, READ_BYTES = 1 << 20 };

static struct model *model;
static struct view view;
static struct monitor_status status;
static struct grid grid;
static uint32_t tab_key;

static int64_t cpu_time_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

/* Handles the key, unless it is 0, and draws. */
static int64_t frame_ns(uint32_t key)
{
    struct frame frame;
    int64_t start_ns = cpu_time_ns();
    if (key)
        keys_handle(&view, model, &status, (struct input){.key = key});
    model->history.version++;
    grid_reset(&grid, WIDTH, HEIGHT);
    frame_update(&frame, &view, model, &status, WIDTH, HEIGHT);
    frame_draw(&frame, &grid);
    return cpu_time_ns() - start_ns;
}

static void open_view(bool is_live)
{
    view_free(&view);
    view_init(&view, screens, is_live);
    status = (struct monitor_status){.is_live = is_live, .has_ended = !is_live};
    frame_ns(tab_key);
}

static void print_mean(const char *situation, uint32_t key)
{
    int64_t total_ns = 0;
    for (int i = 0; i < FRAME_COUNT; i++)
        total_ns += frame_ns(key);
    printf("%s %lld\n", situation, (long long)(total_ns / FRAME_COUNT));
}

static void print_panning(int cell_ms)
{
    char situation[32];
    while (view.layout.cell_ns > cell_ms * NS_PER_MS)
        frame_ns('+');
    frame_ns(KEY_CODE_END);
    snprintf(situation, sizeof situation, "panning-%d", cell_ms);
    print_mean(situation, '<');
}

/* A frame after each second's events, once they fill the screen. */
static void watch(const struct bytes *file)
{
    int64_t total_ns = 0, count = 0;
    struct chunk chunk;
    open_view(true);
    for (size_t at = FILE_HEADER_BYTES;
         chunk_check(file->items + at, file->count - at, &chunk) == CHUNK_WHOLE; at += chunk.size) {
        uint32_t type = chunk_type(chunk);
        if (type == CHUNK_FACTS || type == CHUNK_EVENTS)
            model_take(model, chunk);
        if (type == CHUNK_EVENTS && model->span.to_ns > FULL_SCREEN_S * NS_PER_S) {
            total_ns += frame_ns(0);
            count++;
        }
    }
    printf("live %lld\n", (long long)(total_ns / MAX(count, 1)));
}

int main(int argument_count, char **arguments)
{
    struct bytes file = {0};
    for (size_t size = READ_BYTES; size == READ_BYTES; file.count -= READ_BYTES - size)
        size = fread(bytes_put_space(&file, READ_BYTES), 1, READ_BYTES, stdin);
    if (argument_count != 2 || file.count < FILE_HEADER_BYTES) {
        fputs("usage: frame_cost TAB <RECORDING\n", stderr);
        return 2;
    }
    tab_key = (uint8_t)arguments[1][0];
    model = model_create(&(struct model_settings){.history_bytes = 1024 * MIB});
    watch(&file);
    open_view(false);
    print_mean("whole", 0);
    print_mean("seeking", KEY_CODE_LEFT);
    print_panning(100);
    print_panning(1);
    return 0;
}
