#include "tui/say.h"

#include "decode/support/text.h"
#include "tui/platform.h"
#include "views/reports/writer.h"

#include <stdarg.h>

enum { MESSAGE_BYTES = 4096, PROGRESS_BYTES = 78 };

static struct {
    bool is_started, has_thread, is_terminal;
    bool must_not_wait, is_hurried;
    size_t progress_width; /* on the terminal; the writer's own */

    uv_mutex_t lock; /* over the rest */
    uv_cond_t changed;
    ARRAY(char *) messages;
    size_t dropped_count;
    char progress[PROGRESS_BYTES], waiting[PROGRESS_BYTES]; /* only the newest matter */
    bool has_new_progress, is_writing;
    bool is_stalled; /* the present write has been waited for in vain */
} voice;

static void put_message(struct bytes *out, const char *text)
{
    bytes_printf(out, "waketop: ");
    writer_put_clean_text(out, text);
    bytes_printf(out, "\n");
}

static void put_progress(struct bytes *out, const char *text)
{
    size_t width = strlen(text);
    if (width == 0 && voice.progress_width == 0)
        return;
    bytes_printf(out, "\r");
    writer_put_clean_text(out, text);
    bytes_printf(out, "%*s%s", (int)(voice.progress_width - MIN(voice.progress_width, width)), "",
                 width > 0 ? "" : "\r");
    voice.progress_width = width;
}

static bool has_news(void)
{
    return voice.messages.count > 0 || voice.has_new_progress;
}

static void take_next(struct bytes *out)
{
    if (voice.messages.count == 0) {
        put_progress(out, voice.waiting[0] ? voice.waiting : voice.progress);
        voice.has_new_progress = false;
        return;
    }
    put_progress(out, "");
    voice.has_new_progress |= voice.waiting[0] != '\0';
    if (voice.dropped_count > 0)
        bytes_printf(out, "waketop: warning: left out %zu message%s that nobody was reading\n",
                     voice.dropped_count, plural(voice.dropped_count));
    voice.dropped_count = 0;
    put_message(out, voice.messages.items[0]);
    free(voice.messages.items[0]);
    ARRAY_REMOVE(&voice.messages, 0, 1);
}

/* Lets go of the lock meanwhile. */
static void write_news(void)
{
    while (has_news()) {
        struct bytes text = {0};
        take_next(&text);
        voice.is_writing = true;
        uv_mutex_unlock(&voice.lock);
        if (text.count > 0)
            platform_print(2, text.items, text.count);
        ARRAY_FREE(&text);
        uv_mutex_lock(&voice.lock);
        voice.is_writing = voice.is_stalled = false;
        uv_cond_broadcast(&voice.changed);
    }
}

static void run_writer(void *unused)
{
    (void)unused;
    uv_mutex_lock(&voice.lock);
    for (;;) {
        write_news();
        uv_cond_wait(&voice.changed, &voice.lock);
    }
}

static void start(void)
{
    if (voice.is_started)
        return;
    voice.is_started = true;
    /* Asked once: on Windows the question would queue behind a write that is held. */
    voice.is_terminal = uv_guess_handle(2) == UV_TTY;
    if (uv_mutex_init(&voice.lock) != 0 || uv_cond_init(&voice.changed) != 0)
        abort();
}

/* With the lock. A process that can have no more threads must still be able to say so. */
static void announce(void)
{
    uv_thread_t thread;
    voice.has_thread = voice.has_thread || uv_thread_create(&thread, run_writer, NULL) == 0;
    if (voice.has_thread)
        uv_cond_broadcast(&voice.changed);
    else
        write_news();
}

static void await_writer(bool waits_out_stalls)
{
    uv_mutex_lock(&voice.lock);
    while ((has_news() || voice.is_writing) && (waits_out_stalls || !voice.is_stalled)) {
        if (waits_out_stalls)
            uv_cond_wait(&voice.changed, &voice.lock);
        else if (uv_cond_timedwait(&voice.changed, &voice.lock, STALL_MS * NS_PER_MS) != 0)
            voice.is_stalled = true;
    }
    uv_mutex_unlock(&voice.lock);
}

static void set_line(char line[PROGRESS_BYTES], const char *text)
{
    uv_mutex_lock(&voice.lock);
    if (strcmp(text, line) != 0) {
        text_copy(line, PROGRESS_BYTES, text);
        voice.has_new_progress = true;
        announce();
    }
    uv_mutex_unlock(&voice.lock);
}

void say(const char *format, ...)
{
    char text[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    start();
    uv_mutex_lock(&voice.lock);
    if (voice.messages.count == WAITING_MESSAGE_LIMIT) {
        free(voice.messages.items[0]);
        ARRAY_REMOVE(&voice.messages, 0, 1);
        voice.dropped_count++;
    }
    *ARRAY_PUSH(&voice.messages) = text_duplicate(text);
    announce();
    uv_mutex_unlock(&voice.lock);
    say_progress_done();
}

void say_progress(const char *format, ...)
{
    char text[PROGRESS_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    if (say_has_terminal())
        set_line(voice.progress, text);
}

void say_waiting(const char *text)
{
    if (say_has_terminal())
        set_line(voice.waiting, text);
}

bool say_has_terminal(void)
{
    start();
    return voice.is_terminal;
}

void say_progress_done(void)
{
    if (!voice.is_started)
        return;
    set_line(voice.progress, "");
    if (!voice.must_not_wait)
        await_writer(false);
}

void say_without_waiting(bool is_set)
{
    voice.must_not_wait = is_set;
}

void say_finish(void)
{
    if (voice.is_started)
        await_writer(!voice.is_hurried);
}

void say_hurry(void)
{
    voice.is_hurried = true;
}
