#include "views/model/heap/memory_samples.h"

/* Past POINT_LIMIT, which only a hostile file reaches, a target keeps just its two ends. */
enum { STEP_LIMIT = SERIES_LIMIT - 4, POINT_LIMIT = 8 * 1024 * 1024 };

/* Each step divides the next. That of 5 s is left out: it would need every chunk of 320 s. */
int64_t memory_sample_step_ns(int64_t length_ns)
{
    int64_t step_ns = COMPLETE_SAMPLE_NS / 128;
    while (length_ns / step_ns >= STEP_LIMIT)
        step_ns *= step_ns == COMPLETE_SAMPLE_NS / 4 ? 4 : 2;
    return step_ns;
}

static void free_sample(struct memory_sample *sample)
{
    ARRAY_FREE(&sample->points);
    ARRAY_FREE(&sample->details);
}

static void drop_sample(struct memory_samples *self, struct sampled_target *target, size_t at)
{
    self->point_count -= target->samples.items[at].points.count;
    free_sample(&target->samples.items[at]);
    ARRAY_REMOVE(&target->samples, at, 1);
}

static bool opens_step(const struct sampled_target *target, size_t at, int64_t placed_ns)
{
    return placed_ns / target->step_ns != target->samples.items[at - 1].placed_ns / target->step_ns;
}

static void thin(struct memory_samples *self, struct sampled_target *target)
{
    for (size_t at = target->samples.count; at-- > 1;)
        if (self->point_count > POINT_LIMIT ||
            !opens_step(target, at, target->samples.items[at].placed_ns))
            drop_sample(self, target, at);
}

static struct sampled_target *sampled(struct memory_samples *self, const struct target_values *now)
{
    size_t at = ARRAY_POSITION(&self->targets, now->target);
    if (at < self->targets.count && self->targets.items[at].target == now->target)
        return &self->targets.items[at];
    struct sampled_target *target = ARRAY_INSERT(&self->targets, at);
    target->target = now->target;
    target->first_sample = now->sample;
    ARRAY_EACH (value, &now->values)
        *ARRAY_PUSH(&target->first_values) = *value;
    return target;
}

static int64_t capped(uint64_t bytes)
{
    return (int64_t)MIN(bytes, (uint64_t)BYTES_LIMIT);
}

static void sample_heap(struct memory_sample *sample, const struct event_list *values)
{
    ARRAY_EACH (value, values)
        if (value->memory_value.id <= INT32_MAX && value->memory_value.bytes)
            *ARRAY_PUSH(&sample->points) = (struct memory_point){
                (int64_t)value->memory_value.id << 32, capped(value->memory_value.bytes)};
}

static void sample_processes(struct memory_sample *sample, const struct event_list *values)
{
    size_t at = 0;
    ARRAY_RESERVE(&sample->points, values->count);
    ARRAY_RESERVE(&sample->details, values->count);
    ARRAY_EACH (value, values) {
        int64_t pid = value->memory_value.id & ~VALUE_SHARED_BIT;
        if (pid == value->memory_value.id) {
            *ARRAY_PUSH(&sample->points) = (struct memory_point){
                pid << 32 | value->memory_value.born_s, capped(value->memory_value.bytes)};
            *ARRAY_PUSH(&sample->details) =
                (struct process_detail){.data_bytes = capped(value->memory_value.data_bytes)};
            continue;
        }
        while (at < sample->points.count && sample->points.items[at].key >> 32 < pid)
            at++;
        if (at < sample->points.count && sample->points.items[at].key >> 32 == pid)
            sample->details.items[at].shared_bytes = capped(value->memory_value.bytes);
    }
}

/* One that was taken only for being the last goes again when another follows. */
static void take_sample(struct memory_samples *self, const struct target_values *now, bool is_last)
{
    struct sampled_target *target = sampled(self, now);
    int64_t placed_ns = now->sample.time_ns, taken_ns = now->sample.memory_sample.taken_ns;
    size_t count = target->samples.count;
    if (count > 0 && taken_ns <= target->samples.items[count - 1].taken_ns) {
        /* A repeat stands for its long step, whether or not what it repeats was a sample. */
        if (count > 1 && target->step_ns < COMPLETE_SAMPLE_NS)
            target->samples.items[count - 1].placed_ns = placed_ns;
        return;
    }
    target->step_ns = memory_sample_step_ns(placed_ns - target->first_sample.time_ns);
    thin(self, target);
    if (count > 0 && !is_last && !opens_step(target, target->samples.count, placed_ns))
        return;

    struct memory_sample sample = {.placed_ns = placed_ns, .taken_ns = taken_ns};
    if (now->target == TARGET_PRIVATE_MEMORY)
        sample_processes(&sample, &now->values);
    else
        sample_heap(&sample, &now->values);
    self->point_count += sample.points.count;
    *ARRAY_PUSH(&target->samples) = sample;
}

static void sample_all(struct memory_samples *self)
{
    ARRAY_EACH (now, &self->decoder.targets)
        take_sample(self, now, true);
}

void memory_samples_add(struct memory_samples *self, struct span chunk,
                        const struct event_list *events)
{
    struct span times = segment_event_window(&(struct segment){.span = chunk}, self->window);
    int64_t lead_in_ns = round_down(times.from_ns, COMPLETE_SAMPLE_NS);
    if (chunk.from_ns >= self->window.to_ns)
        return;
    if (chunk.from_ns != self->taken_until_ns)
        delta_decoder_note_gap(&self->decoder);
    self->taken_until_ns = chunk.to_ns;

    for (size_t next = 0; next < events->count && events->items[next].time_ns < times.to_ns;) {
        int64_t time_ns = events->items[next].time_ns;
        if (time_ns < lead_in_ns) {
            next++;
            continue;
        }
        if (time_ns >= times.from_ns && !self->has_begun) {
            sample_all(self);
            self->has_begun = true;
        }
        const struct target_values *now = delta_decoder_apply(&self->decoder, events, &next);
        if (now && self->has_begun)
            take_sample(self, now, false);
    }
}

void memory_samples_settle(struct memory_samples *self)
{
    self->has_begun |= self->taken_until_ns >= self->window.from_ns;
    if (self->has_begun)
        sample_all(self);
}

void memory_samples_free(struct memory_samples *self)
{
    ARRAY_EACH (target, &self->targets) {
        ARRAY_EACH (sample, &target->samples)
            free_sample(sample);
        ARRAY_FREE(&target->samples);
        ARRAY_FREE(&target->first_values);
    }
    ARRAY_FREE(&self->targets);
    delta_decoder_free(&self->decoder);
    *self = (struct memory_samples){0};
}
