#include "decode/wake/waker_table.h"

#include "decode/support/text.h"

/* A thread's last act, waking its parent, comes after the record of its end. */
#define AFTERLIFE_NS NS_PER_S

enum { SMALLEST_WORTH_SWEEPING = 1024 };

static inline struct roster_thread *find_thread(const struct roster *roster, uint32_t tid)
{
    uint32_t place = id_map_get(&roster->thread_places, tid);
    return place ? &roster->threads.items[place - 1] : NULL;
}

struct roster_thread *roster_look_up(struct roster *roster, uint32_t tid)
{
    struct roster_thread *thread = find_thread(roster, tid);
    roster->recent = thread ? (size_t)(thread - roster->threads.items) : roster->threads.count;
    if (thread || tid == 0 || roster->threads.count == ROSTER_THREAD_LIMIT)
        return thread;
    thread = ARRAY_PUSH(&roster->threads);
    *thread = (struct roster_thread){.tid = tid, .life = ++roster->last_life};
    id_map_put(&roster->thread_places, tid, (uint32_t)roster->threads.count);
    return thread;
}

static void drop_ended_threads(struct roster *roster, int64_t now_ns)
{
    size_t kept = 0;
    id_map_free(&roster->thread_places);
    ARRAY_EACH (thread, &roster->threads) {
        if (thread->ended_ns != 0 && thread->ended_ns + AFTERLIFE_NS < now_ns)
            continue;
        roster->threads.items[kept++] = *thread;
        id_map_put(&roster->thread_places, thread->tid, (uint32_t)kept);
    }
    roster->threads.count = kept;
}

/* Ending a waker's fact lets a history forget it together with its last wake-up. */
static void end_orphaned_wakers(struct roster *roster, int64_t now_ns)
{
    size_t kept = 0;
    id_map_free(&roster->waker_ids);
    ARRAY_EACH (waker, &roster->wakers) {
        const struct roster_thread *thread = find_thread(roster, waker->tid);
        if (waker->life == 0 || (thread && thread->life == waker->life)) {
            roster->wakers.items[kept++] = *waker;
            id_map_put(&roster->waker_ids, waker->key, waker->id);
            continue;
        }
        struct event end = event_make(FACT_WAKER, 0, now_ns);
        end.ended = true;
        end.waker.id = waker->id;
        fact_put(roster->facts, &end, NULL);
    }
    roster->wakers.count = kept;
}

/* Only once the tables have doubled, which keeps the cost of each thread constant. */
static void sweep(struct roster *roster, int64_t now_ns)
{
    if (roster->threads.count + roster->wakers.count <
        2 * roster->swept_size + SMALLEST_WORTH_SWEEPING)
        return;
    drop_ended_threads(roster, now_ns);
    end_orphaned_wakers(roster, now_ns);
    roster->swept_size = roster->threads.count + roster->wakers.count;
}

static void start_thread(struct roster *roster, const struct event *start)
{
    const struct roster_thread *parent = find_thread(roster, start->lifetime.parent_tid);
    struct roster_thread born = {
        .tid = start->lifetime.tid, .pid = start->lifetime.pid, .life = ++roster->last_life};
    text_copy(born.name, sizeof born.name, parent ? parent->name : "");
    struct roster_thread *thread = roster_thread(roster, born.tid);
    if (thread)
        *thread = born;
}

static void name_thread(struct roster *roster, const struct event *naming)
{
    struct roster_thread *thread = roster_thread(roster, naming->name.tid);
    if (!thread)
        return;
    if (strncmp(thread->name, naming->name.text, sizeof naming->name.text) != 0)
        thread->life = ++roster->last_life;
    memcpy(thread->name, naming->name.text, sizeof naming->name.text);
    thread->runs_softirqs = text_starts_with(thread->name, "ksoftirqd/") ||
                            text_starts_with(thread->name, "ktimers/") ||
                            text_starts_with(thread->name, "rcuc/");
    thread->pid = naming->name.pid ? naming->name.pid : thread->pid;
}

void roster_follow(struct roster *roster, const struct event *event)
{
    struct roster_thread *thread;
    if (event->kind == EVENT_THREAD_START)
        start_thread(roster, event);
    else if (event->kind == EVENT_THREAD_NAME)
        name_thread(roster, event);
    else if ((thread = find_thread(roster, event->lifetime.tid)))
        thread->ended_ns = MAX(event->time_ns, 1);
    sweep(roster, event->time_ns);
}

static uint32_t add_routine(struct roster *roster, enum routine_kind kind, uint64_t address,
                            bool is_profiler, int64_t time_ns)
{
    if (routine_key(kind, address) == 0)
        return 0;
    if (roster->addresses.count == ROSTER_ROUTINE_LIMIT)
        return ID_SERIAL_OTHERS << ID_KIND_BITS | kind;
    struct event fact = event_make(FACT_ROUTINE, 0, time_ns);
    *ARRAY_PUSH(&roster->addresses) = address;
    fact.routine.id = (uint32_t)roster->addresses.count << ID_KIND_BITS | kind;
    fact.routine.address = roster->addresses.are_hidden && kind == ROUTINE_CALLBACK
                               ? roster->addresses.count
                               : address;
    fact.routine.is_profiler = is_profiler;
    fact_put(roster->facts, &fact, NULL);
    id_map_put(&roster->routine_ids, routine_key(kind, address), fact.routine.id);
    return fact.routine.id;
}

uint32_t roster_add_routine(struct roster *roster, enum routine_kind kind, uint64_t address,
                            int64_t time_ns)
{
    return add_routine(roster, kind, address, false, time_ns);
}

uint32_t roster_profiler_routine(struct roster *roster, uint64_t address, int64_t time_ns)
{
    uint32_t id = id_map_get(&roster->routine_ids, routine_key(ROUTINE_ISR, address));
    return id ? id : add_routine(roster, ROUTINE_ISR, address, true, time_ns);
}

void roster_forget_routines(struct roster *roster, uint64_t base, uint64_t size)
{
    struct id_map kept = {0};
    for (size_t i = 0; i < roster->routine_ids.capacity; i++) {
        struct id_slot slot = roster->routine_ids.slots[i];
        if (slot.value && (slot.id - (base << ID_KIND_BITS)) >> ID_KIND_BITS >= size)
            id_map_put(&kept, slot.id, slot.value);
    }
    id_map_free(&roster->routine_ids);
    roster->routine_ids = kept;
}

static void announce_waker(struct roster *roster, struct event fact,
                           const struct roster_thread *thread)
{
    char names[2 * sizeof thread->name] = "";
    if (thread && thread->name[0]) {
        const struct roster_thread *leader = find_thread(roster, thread->pid);
        text_append(names, sizeof names, "%s", leader ? leader->name : "");
        names[strcspn(names, "\n")] = '\0';
        text_append(names, sizeof names, "\n%s", thread->name);
    }
    fact.waker.pid = thread ? thread->pid : 0;
    fact_put(roster->facts, &fact, names);
}

uint32_t roster_add_waker(struct roster *roster, enum cause cause,
                          const struct roster_thread *thread, uint32_t routine, int64_t time_ns)
{
    uint64_t key = waker_key(cause, thread, routine);
    roster->last_waker = roster->last_waker % (ID_SERIAL_OTHERS - 1) + 1;
    struct event fact = event_make(FACT_WAKER, 0, time_ns);
    fact.waker.id = roster->last_waker << ID_KIND_BITS | cause;
    fact.waker.tid = thread ? thread->tid : 0;
    fact.waker.routine = routine;
    announce_waker(roster, fact, thread);
    *ARRAY_PUSH(&roster->wakers) =
        (struct roster_waker){key, fact.waker.id, fact.waker.tid, thread ? thread->life : 0};
    id_map_put(&roster->waker_ids, key, fact.waker.id);
    return fact.waker.id;
}

void roster_free(struct roster *roster)
{
    ARRAY_FREE(&roster->threads);
    ARRAY_FREE(&roster->wakers);
    ARRAY_FREE(&roster->addresses);
    id_map_free(&roster->thread_places);
    id_map_free(&roster->waker_ids);
    id_map_free(&roster->routine_ids);
}
