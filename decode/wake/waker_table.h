/* Gives numbers to the threads and routines that wake processors, so that events stay small.
 *
 * Each number is announced by a fact when it is first used. A thread gets a new one when its id is
 * used again or it is renamed, and so keeps the name that it had at the time. */
#pragma once

#include "decode/batch.h"
#include "decode/support/id_map.h"

/* Past these, further threads are nameless, and further routines are counted as others. */
enum { ROSTER_THREAD_LIMIT = 512 * 1024, ROSTER_ROUTINE_LIMIT = 16 * 1024 };

struct roster_thread {
    uint32_t tid, pid;
    uint32_t life; /* tells it from the other threads, and names, that had this id */
    char name[17];
    bool runs_softirqs; /* it is Linux's ksoftirqd, ktimers or rcuc */
    int64_t ended_ns;   /* zero while it lives */

    /* For the attribution. */
    uint64_t readying;
    int64_t last_timer_ns;
};

struct roster_waker {
    uint64_t key;
    uint32_t id, tid, life;
};

/* The routines' addresses, in the order of their serial numbers, which count from one. */
struct address_list {
    uint64_t *items;
    size_t count, capacity;
    bool are_hidden; /* facts have each one's serial number in its place */
};

/* Zero it, and set `facts`. */
struct roster {
    struct bytes *facts;
    ARRAY(struct roster_thread) threads;
    ARRAY(struct roster_waker) wakers;
    struct address_list addresses;
    struct id_map thread_places, waker_ids, routine_ids;
    uint32_t last_life, last_waker;
    size_t swept_size;
    size_t recent; /* the place of the thread last looked up */
};

/* Takes an EVENT_THREAD_START, EVENT_THREAD_NAME or EVENT_THREAD_END. */
void roster_follow(struct roster *roster, const struct event *event);
/* NULL for the idle thread, and when the table is full. It lasts until the next call here. */
struct roster_thread *roster_look_up(struct roster *roster, uint32_t tid);

/* The same. One wake-up asks for one thread several times. */
static inline struct roster_thread *roster_thread(struct roster *roster, uint32_t tid)
{
    struct roster_thread *threads = roster->threads.items;
    if (threads && roster->recent < roster->threads.count && threads[roster->recent].tid == tid)
        return &threads[roster->recent];
    return tid ? roster_look_up(roster, tid) : NULL;
}

/* These two are for the look-ups below, which run several times a wake-up and seldom need them. */
uint32_t roster_add_routine(struct roster *roster, enum routine_kind kind, uint64_t address,
                            int64_t time_ns) __attribute__((cold));
uint32_t roster_add_waker(struct roster *roster, enum cause cause,
                          const struct roster_thread *thread, uint32_t routine, int64_t time_ns)
    __attribute__((cold));

static inline uint64_t routine_key(enum routine_kind kind, uint64_t address)
{
    return address << ID_KIND_BITS | kind; /* an address's top bits are all alike */
}

/* Zero for a callback without an address. */
static inline uint32_t roster_routine(struct roster *roster, enum routine_kind kind,
                                      uint64_t address, int64_t time_ns)
{
    uint32_t id = id_map_get(&roster->routine_ids, routine_key(kind, address));
    return id ? id : roster_add_routine(roster, kind, address, time_ns);
}

static inline uint64_t waker_key(enum cause cause, const struct roster_thread *thread,
                                 uint32_t routine)
{
    return (uint64_t)(thread ? thread->life : 0) << 32 | (uint64_t)routine << ID_KIND_BITS | cause;
}

/* `tid` and `routine` may be zero. */
static inline uint32_t roster_waker(struct roster *roster, enum cause cause, uint32_t tid,
                                    uint32_t routine, int64_t time_ns)
{
    const struct roster_thread *thread = roster_thread(roster, tid);
    if (!thread && routine == 0)
        return cause;
    uint32_t id = id_map_get(&roster->waker_ids, waker_key(cause, thread, routine));
    return id ? id : roster_add_waker(roster, cause, thread, routine, time_ns);
}

/* As roster_routine for a profiler's ISR, which is announced as such. */
uint32_t roster_profiler_routine(struct roster *roster, uint64_t address, int64_t time_ns);
/* As roster_routine for a callback whose address would give away where the kernel lies. */
static inline uint32_t roster_hidden_callback(struct roster *roster, uint64_t address,
                                              int64_t time_ns)
{
    roster->addresses.are_hidden |= address != 0;
    return roster_routine(roster, ROUTINE_CALLBACK, address, time_ns);
}

/* The routines in this range get new numbers when they are next used. */
void roster_forget_routines(struct roster *roster, uint64_t base, uint64_t size);
void roster_free(struct roster *roster);
