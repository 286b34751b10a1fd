#include "sources/power/battery_reader.h"

#include "sources/power/battery_joint.h"
#include "sources/thread.h"

#define CLOSING_WAIT_NS (100 * NS_PER_MS)

struct battery_reader {
    struct os_batteries *batteries;
    struct battery_readings readings;
    uv_thread_t thread;
    uv_cond_t work, rest;
    uv_mutex_t lock; /* for the rest */
    int64_t asked_ns;
    struct battery_answer answer;
    bool is_asked, is_busy, has_answer, is_closed;
    bool is_abandoned; /* to the thread, which then frees it */
};

static void free_reader(struct battery_reader *self)
{
    os_batteries_close(self->batteries);
    ARRAY_FREE(&self->readings);
    uv_cond_destroy(&self->work);
    uv_cond_destroy(&self->rest);
    uv_mutex_destroy(&self->lock);
    free(self);
}

/* With the lock held, which it lets go meanwhile. */
static void read_batteries(struct battery_reader *self)
{
    int64_t asked_ns = self->asked_ns;
    self->is_asked = false;
    self->is_busy = true;
    uv_mutex_unlock(&self->lock);
    self->readings.count = 0;
    os_batteries_read(self->batteries, &self->readings);
    uv_mutex_lock(&self->lock);
    self->answer = (struct battery_answer){asked_ns, battery_joint(&self->readings)};
    self->has_answer = true;
    self->is_busy = false;
    uv_cond_signal(&self->rest);
}

static void run(void *context)
{
    struct battery_reader *self = context;
    uv_mutex_lock(&self->lock);
    while (!self->is_closed) {
        if (self->is_asked)
            read_batteries(self);
        else
            uv_cond_wait(&self->work, &self->lock);
    }
    bool is_abandoned = self->is_abandoned;
    uv_mutex_unlock(&self->lock);
    if (is_abandoned)
        free_reader(self);
}

struct battery_reader *battery_reader_open(struct os_batteries *batteries, struct fault *fault)
{
    struct battery_reader *self = array_allocate(1, sizeof *self);
    self->batteries = batteries;
    uv_cond_init(&self->work);
    uv_cond_init(&self->rest);
    uv_mutex_init(&self->lock);
    if (thread_start(&self->thread, run, self, "read the battery", fault))
        return self;
    free_reader(self);
    return NULL;
}

void battery_reader_ask(struct battery_reader *self, int64_t now_ns)
{
    os_keep_on_this_cpu(&self->thread);
    uv_mutex_lock(&self->lock);
    self->asked_ns = now_ns;
    self->is_asked = true;
    uv_mutex_unlock(&self->lock);
    uv_cond_signal(&self->work); /* or the thread would wake only to wait for the lock */
}

void battery_reader_await(struct battery_reader *self, int64_t limit_ns)
{
    uint64_t now_ns = uv_hrtime(), deadline_ns = now_ns + (uint64_t)MAX(limit_ns, 0);
    uv_mutex_lock(&self->lock);
    for (; (self->is_asked || self->is_busy) && now_ns < deadline_ns; now_ns = uv_hrtime())
        uv_cond_timedwait(&self->rest, &self->lock, deadline_ns - now_ns);
    uv_mutex_unlock(&self->lock);
}

bool battery_reader_take(struct battery_reader *self, struct battery_answer *answer)
{
    uv_mutex_lock(&self->lock);
    bool has_answer = self->has_answer;
    *answer = self->answer;
    self->has_answer = false;
    uv_mutex_unlock(&self->lock);
    return has_answer;
}

void battery_reader_close(struct battery_reader *self)
{
    battery_reader_await(self, CLOSING_WAIT_NS);
    uv_mutex_lock(&self->lock);
    self->is_closed = true;
    bool is_abandoned = self->is_abandoned = self->is_busy;
    uv_cond_signal(&self->work);
    uv_mutex_unlock(&self->lock);
    if (is_abandoned)
        return;
    uv_thread_join(&self->thread);
    free_reader(self);
}
