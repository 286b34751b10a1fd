#include "decode/heap/profile.h"

#include "decode/support/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum {
    CLOSED_PROFILES_KEPT = 8,
    /* Past this many, a stack that holds nothing is named only if it allocates a lot. */
    FEW_STACKS = 256,
};

#define OWN_SYMBOLS_BIT UINT32_C(0x80000000)

struct heap_profile *heap_profiles_add(struct heap_profiles *profiles, enum heap_method method,
                                       uint32_t pid)
{
    struct heap_profile *profile = *ARRAY_PUSH(&profiles->items) =
        array_allocate(1, sizeof *profile);
    profile->target = event_make(FACT_HEAP_TARGET, 0, 0);
    profile->target.heap_target.id = ++profiles->target_count;
    profile->target.heap_target.pid = profile->symbol_pid = pid;
    profile->target.heap_target.method = (uint8_t)method;
    profile->has_changed = true;
    while (profile->stacks.count < STACK_FIRST)
        *ARRAY_PUSH(&profile->stacks) = (struct profile_stack){.is_named = true};
    return profile;
}

void heap_profile_use_own_symbols(struct heap_profile *profile)
{
    profile->symbol_pid = OWN_SYMBOLS_BIT | profile->target.heap_target.id;
}

void heap_profile_close(struct heap_profile *profile)
{
    ARRAY_FREE(&profile->stacks);
    stack_table_free(&profile->table);
    profile->is_closed = true;
}

static void heap_profile_free(struct heap_profile *profile)
{
    heap_profile_close(profile);
    delta_encoder_free(&profile->encoder);
    free(profile);
}

void heap_profiles_carry(struct heap_profiles *profiles, int64_t until_ns, struct event_list *out)
{
    size_t closed = 0;
    for (size_t i = profiles->items.count; i-- > 0;) {
        struct heap_profile *profile = profiles->items.items[i];
        delta_encoder_carry(&profile->encoder, until_ns, out);
        if (profile->is_closed && ++closed > CLOSED_PROFILES_KEPT) {
            heap_profile_free(profile);
            ARRAY_REMOVE(&profiles->items, i, 1);
        }
    }
}

void heap_profiles_free(struct heap_profiles *profiles)
{
    ARRAY_EACH (profile, &profiles->items)
        heap_profile_free(*profile);
    ARRAY_FREE(&profiles->items);
    ARRAY_FREE(&profiles->unnamed);
    ARRAY_FREE(&profiles->scratch);
}

static uint32_t intern_stack(struct heap_profile *profile, enum stack_kind kind, struct stack stack)
{
    uint32_t number = stack_table_intern(&profile->table, stack, (uint8_t)kind,
                                         PROFILE_STACK_LIMIT - STACK_FIRST);
    if (!number) {
        heap_profile_warn(profile, FULL_TABLE_REMARK);
        return STACK_OTHERS;
    }
    uint32_t id = STACK_FIRST + number - 1;
    if (id == profile->stacks.count)
        *ARRAY_PUSH(&profile->stacks) = (struct profile_stack){.kind = (uint8_t)kind};
    return id;
}

uint32_t heap_profile_stack(struct heap_profile *profile, const uint64_t *frames, size_t depth)
{
    return depth > 0 ? intern_stack(profile, STACK_KIND_BLOCK, (struct stack){frames, depth})
                     : STACK_NONE;
}

uint32_t heap_profile_mapping_stack(struct heap_profile *profile, const uint64_t *frames,
                                    size_t depth)
{
    return intern_stack(profile, STACK_KIND_MAPPING, (struct stack){frames, depth});
}

uint32_t heap_profile_tag_stack(struct heap_profile *profile, uint32_t id,
                                struct address_tagger tagger, int64_t time_ns)
{
    if (id < STACK_FIRST || !tagger.tag)
        return id;
    struct stack plain = stack_table_at(&profile->table, id - STACK_FIRST + 1);
    uint64_t frames[FRAME_LIMIT];
    bool has_tag = false;
    for (size_t i = 0; i < plain.depth; i++) {
        /* The byte before a return address is still part of the call. */
        frames[i] = tagged_address(tagger, plain.frames[i] - 1, time_ns) + 1;
        has_tag |= frames[i] != plain.frames[i];
    }
    return has_tag ? intern_stack(profile, profile->stacks.items[id].kind,
                                  (struct stack){frames, plain.depth})
                   : id;
}

static void add_reason(struct heap_profile *profile, const char *reason, bool warns)
{
    size_t length = strlen(profile->warning);
    if (length > 0 && (length + 1 + strlen(reason) >= sizeof profile->warning ||
                       strstr(profile->warning, reason)))
        return;
    text_append(profile->warning, sizeof profile->warning, "%s%s", length ? " " : "", reason);
    profile->target.heap_target.approximate = profile->has_changed = true;
    profile->has_warned |= warns;
}

void heap_profile_warn(struct heap_profile *profile, const char *format, ...)
{
    char reason[REMARK_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    add_reason(profile, reason, true);
}

void heap_profile_qualify(struct heap_profile *profile, const char *reason)
{
    add_reason(profile, reason, false);
}

void heap_profile_end(struct heap_profile *profile, enum heap_state state, bool warns,
                      const char *format, ...)
{
    if (profile->target.heap_target.state != HEAP_TRACING)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(profile->ending, sizeof profile->ending, format, arguments);
    va_end(arguments);
    profile->target.heap_target.state = (uint8_t)state;
    profile->has_changed = true;
    profile->has_warned |= warns;
}

static void name_stack(struct heap_profile *profile, struct heap_profiles *profiles, uint32_t id,
                       struct bytes *facts)
{
    struct profile_stack *stack = &profile->stacks.items[id];
    struct event fact = event_make(FACT_HEAP_STACK, 0, 0);
    fact.heap_stack.target = profile->target.heap_target.id;
    fact.heap_stack.id = id;
    fact.heap_stack.symbol_pid = profile->symbol_pid;
    fact.heap_stack.kind = stack->kind;
    size_t cost_bytes = stack_table_tell(&profile->table, id - STACK_FIRST + 1, &fact,
                                         profile->symbol_pid, facts, &profiles->unnamed);
    stack->is_named = true;
    profiles->room_bytes -= MIN(profiles->room_bytes, cost_bytes);
}

static void add_totals(struct stack_totals *sum, struct stack_totals more)
{
    sum->bytes += more.bytes;
    sum->blocks += more.blocks;
    sum->allocations += more.allocations;
}

/* Most stacks of a large program hold nothing at any sample, and are never worth their facts. */
static void name_stacks(struct heap_profile *profile, struct heap_profiles *profiles,
                        uint64_t all_allocations, struct stack_totals *others, struct bytes *facts)
{
    for (uint32_t id = STACK_FIRST; id < profile->stacks.count; id++) {
        const struct profile_stack *stack = &profile->stacks.items[id];
        bool is_busy = stack->totals.allocations > (id < FEW_STACKS ? 0 : all_allocations / 200);
        if (stack->is_named || (stack->totals.bytes == 0 && !is_busy))
            continue;
        if (profiles->room_bytes > 0) {
            name_stack(profile, profiles, id, facts);
            continue;
        }
        add_totals(others, stack->totals);
        heap_profile_warn(profile,
                          "The call stacks have used their share of --history: further ones count "
                          "as other stacks. A larger --history holds more.");
    }
}

static void put_value(struct event_list *values, uint32_t id, struct stack_totals totals)
{
    struct event *event = event_add(values, EVENT_MEMORY_VALUE, LANE_MEMORY, 0);
    event->memory_value.id = id;
    event->memory_value.bytes = totals.bytes;
    event->memory_value.blocks = (uint32_t)MIN(totals.blocks, UINT32_MAX);
    event->memory_value.allocations = totals.allocations;
}

static void tell_target(struct heap_profile *profile, struct heap_profiles *profiles,
                        int64_t taken_ns, struct bytes *facts)
{
    char remarks[2 * REMARK_BYTES] = "", text[TEXT_LIMIT_BYTES] = "";
    text_append(remarks, sizeof remarks, "%s%s%s", profile->ending,
                profile->ending[0] && profile->warning[0] ? " " : "", profile->warning);
    text_append(text, sizeof text, "%.*s\n%s", (int)strcspn(profile->name, "\n"), profile->name,
                remarks);
    if (!heap_profile_has_begun(profile)) /* so that a query can find its first sample */
        profile->target.time_ns = place_sample(profiles->open_times, taken_ns);
    fact_put(facts, &profile->target, text);
    if (profile->has_warned)
        fact_put_note(facts, NOTE_HEAP, "Heap of process %" PRIu32 ": %s",
                      profile->target.heap_target.pid, remarks);
    if (!heap_profile_has_begun(profile))
        profiles->room_bytes -= MIN(profiles->room_bytes, FACT_COST_BYTES + sizeof profile->name);
    profile->has_changed = profile->has_warned = false;
}

static struct event sample_of(const struct heap_profile *profile,
                              const struct heap_profiles *profiles, int64_t taken_ns)
{
    struct event sample =
        event_make(EVENT_MEMORY_SAMPLE, LANE_MEMORY, place_sample(profiles->open_times, taken_ns));
    sample.memory_sample.target = profile->target.heap_target.id;
    sample.memory_sample.taken_ns = MAX(taken_ns, 0);
    return sample;
}

void heap_profile_emit_beginning(struct heap_profile *profile, struct heap_profiles *profiles,
                                 int64_t began_ns, struct batch *out)
{
    tell_target(profile, profiles, began_ns, &out->facts);
    put_value(&profiles->scratch, VALUE_TOTAL, (struct stack_totals){0});
    delta_encoder_put(&profile->encoder, sample_of(profile, profiles, began_ns), &profiles->scratch,
                      &out->events);
}

void heap_profile_emit(struct heap_profile *profile, struct heap_profiles *profiles,
                       int64_t taken_ns, struct batch *out)
{
    struct stack_totals total = {0}, others = profile->stacks.items[STACK_OTHERS].totals;
    for (size_t id = STACK_NONE; id < profile->stacks.count; id++)
        add_totals(&total, profile->stacks.items[id].totals);
    name_stacks(profile, profiles, total.allocations, &others, &out->facts);
    put_value(&profiles->scratch, VALUE_TOTAL, total);
    for (uint32_t id = VALUE_RESERVED; id < profile->stacks.count; id++) {
        const struct profile_stack *stack = &profile->stacks.items[id];
        struct stack_totals totals = id == STACK_OTHERS ? others : stack->totals;
        if (stack->is_named && (totals.bytes || totals.blocks || totals.allocations))
            put_value(&profiles->scratch, id, totals);
    }
    for (uint32_t kind = 0; kind < STACK_KIND_COUNT; kind++)
        if (profile->older_frees[kind] > 0)
            put_value(&profiles->scratch, VALUE_OLDER + kind,
                      (struct stack_totals){.allocations = profile->older_frees[kind]});
    if (profile->tracer_bytes > 0)
        put_value(&profiles->scratch, VALUE_TRACER,
                  (struct stack_totals){.bytes = profile->tracer_bytes});
    if (profile->has_changed)
        tell_target(profile, profiles, taken_ns, &out->facts);
    struct event sample = sample_of(profile, profiles, taken_ns);
    sample.memory_sample.allocated_bytes = profile->allocated_bytes;
    sample.memory_sample.cost_permille = profile->cost_permille;
    delta_encoder_put(&profile->encoder, sample, &profiles->scratch, &out->events);
    if (profile->target.heap_target.state != HEAP_TRACING)
        heap_profile_close(profile);
}
