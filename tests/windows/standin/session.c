/* How records reach a session's per-CPU buffers, and when those are flushed and due. */
#include "tests/windows/standin/session.h"

#include "decode/support/id_map.h"

enum { FLUSH_PHASES = 4, MODE_MS_FLUSH_TIMER = 0x10, RECORD_HEADER_BYTES = 16 };

static SRWLOCK lock;
static ARRAY(gate *) gates;
static struct session *sessions[SESSION_LIMIT + 1]; /* the newest of ours to have each handle */

void sessions_lock(void)
{
    AcquireSRWLockExclusive(&lock);
}

void sessions_unlock(void)
{
    ReleaseSRWLockExclusive(&lock);
}

void gates_add(gate *admits)
{
    *ARRAY_PUSH(&gates) = admits;
}

/* Windows lets the timer run a quarter late, to spare a wake-up. */
static uint64_t flush_period_ticks(const struct session *session)
{
    long period = (long)MAX(session->properties.FlushTimer, 1);
    long period_ms = session->listing.mode & MODE_MS_FLUSH_TIMER ? period : 1000 * period;
    return ticks_of_ms(period_ms + period_ms / 4);
}

/* How long a flushed buffer takes to reach the consumer: STANDIN_HOLD_BACK=LEAST_MS,MOST_MS, as
 * STANDIN_SEED has it. With STANDIN_LATE_MS, CPU 0's take that long. */
static uint64_t hold_back_ticks(unsigned cpu, uint64_t buffer_number)
{
    long least_ms = setting_number("HOLD_BACK", 0, 1000),
         most_ms = setting_number("HOLD_BACK", 1, 4000);
    uint64_t seed = (uint64_t)setting_number("SEED", 0, 1);
    uint64_t draw = hash_with(hash_with(hash_with(seed, cpu), buffer_number), 0);
    long drawn_ms = least_ms + (long)(draw % (uint64_t)(most_ms - least_ms + 1));
    return ticks_of_ms(cpu == 0 ? setting_number("LATE_MS", 0, drawn_ms) : drawn_ms);
}

struct session *session_create(const struct listing *listing,
                               const EVENT_TRACE_PROPERTIES *properties)
{
    struct session *session = sessions[listing->handle] = array_allocate(1, sizeof *session);
    uint64_t now_ticks = clock_ticks();
    session->listing = *listing;
    session->properties = *properties;
    session->cpus = array_allocate(trace.cpu_count, sizeof *session->cpus);
    /* Out of step, so that one CPU's events arrive long after later ones of another. */
    for (unsigned cpu = 0; cpu < trace.cpu_count; cpu++)
        session->cpus[cpu].flush_ticks =
            awake_ticks(now_ticks) +
            flush_period_ticks(session) * (FLUSH_PHASES - cpu % FLUSH_PHASES) / FLUSH_PHASES;
    while (session->played < trace.records.count &&
           trace.records.items[session->played].ticks < now_ticks)
        session->played++;
    clock_limit(listing->handle, now_ticks);
    return session;
}

struct session *session_at(TRACEHANDLE handle)
{
    return sessions[handle] && !sessions[handle]->is_stopped ? sessions[handle] : NULL;
}

struct session *session_of(const struct listing *listing)
{
    struct session *session = sessions[listing->handle];
    return session && !session->is_stopped && listing->pid == session->listing.pid ? session : NULL;
}

struct session *session_to_change(const char *call, TRACEHANDLE handle, ULONG *error)
{
    struct listing listing;
    struct session *session = NULL;
    if (handle == 0 || handle > SESSION_LIMIT || !sessions[handle])
        *error = violation(ERROR_INVALID_PARAMETER, "%s: StartTrace gave no such handle", call);
    else if (!find_listing(NULL, handle, &listing))
        *error = ERROR_WMI_INSTANCE_NOT_FOUND;
    else if (!(session = session_of(&listing)))
        *error = violation(ERROR_SUCCESS, "%s changed the session %s", call, listing.name);
    else if ((*error = injected_error(call)))
        session = NULL;
    else
        session_catch_up(session);
    return session;
}

/* For a consumer that does not read, the kernel queues four times MaximumBuffers, or
 * STANDIN_BACKLOG, and loses the newest after that. */
static bool has_room(const struct session *session)
{
    return session->flushed.count <
           (size_t)setting_number("BACKLOG", 0, 4 * (long)session->properties.MaximumBuffers);
}

static void flush_cpu(struct session *session, unsigned id, uint64_t awake)
{
    struct session_cpu *cpu = &session->cpus[id];
    struct buffer buffer = cpu->filling;
    if (buffer.records.count == 0)
        return;
    cpu->filling = (struct buffer){0};
    if (!has_room(session)) {
        ARRAY_FREE(&buffer.records);
        session->properties.RealTimeBuffersLost++;
        session->owes_notice = true;
        return;
    }
    buffer.follows_loss = session->owes_notice;
    session->owes_notice = false;
    uint64_t due_ticks = awake + hold_back_ticks(id, cpu->flush_count++);
    /* One CPU's buffers keep their order. */
    buffer.due_ticks = cpu->last_due_ticks = MAX(due_ticks, cpu->last_due_ticks);
    size_t at = session->flushed.count;
    while (at > 0 && session->flushed.items[at - 1].due_ticks > buffer.due_ticks)
        at--;
    *ARRAY_INSERT(&session->flushed, at) = buffer;
}

static void flush_all(struct session *session, uint64_t ticks)
{
    for (unsigned cpu = 0; cpu < trace.cpu_count; cpu++)
        flush_cpu(session, cpu, awake_ticks(ticks));
}

void session_flush(struct session *session)
{
    flush_all(session, clock_ticks());
}

static void run_flush_timers(struct session *session, uint64_t ticks)
{
    while (session->next_flush_ticks <= awake_ticks(ticks)) {
        uint64_t now = session->next_flush_ticks;
        session->next_flush_ticks = UINT64_MAX;
        for (unsigned id = 0; id < trace.cpu_count; id++) {
            struct session_cpu *cpu = &session->cpus[id];
            if (cpu->flush_ticks <= now) {
                flush_cpu(session, id, now);
                cpu->flush_ticks += flush_period_ticks(session);
            }
            session->next_flush_ticks = MIN(session->next_flush_ticks, cpu->flush_ticks);
        }
    }
}

void session_log(struct session *session, const struct record *record)
{
    struct buffer *buffer = &session->cpus[record->cpu].filling;
    size_t size = RECORD_HEADER_BYTES + record->size;
    if (buffer->size + size > session->properties.BufferSize * (size_t)1024)
        flush_cpu(session, record->cpu, awake_ticks(record->ticks));
    buffer->size += size;
    struct record *copy = ARRAY_PUSH(&buffer->records);
    *copy = *record;
    if (session->listing.mode & EVENT_TRACE_NO_PER_PROCESSOR_BUFFERING)
        copy->cpu = 0;
}

void session_log_now(struct session *session, const struct record *record)
{
    struct record stamped = *record;
    stamped.ticks = clock_ticks() - 1; /* the clock may be standing, and this came first */
    session_log(session, &stamped);
}

/* STANDIN_LOSE=FROM_MS,TO_MS: no buffer is free for this stretch of the trace. With
 * STANDIN_LOSE_BUFFERS it counts as a lost buffer, with STANDIN_LOSE_SILENTLY the consumer gets no
 * notice, and with STANDIN_LOSE_UNCOUNTED it gets nothing else. */
static void log_or_lose(struct session *session, const struct record *record, struct stretch loss)
{
    bool was_losing = session->is_losing;
    session->is_losing = lies_in(loss, record->ticks);
    if (!session->is_losing) {
        session_log(session, record);
        return;
    }
    if (!was_losing) {
        flush_all(session, record->ticks);
        session->owes_notice = !setting("LOSE_SILENTLY");
    }
    if (setting("LOSE_BUFFERS"))
        session->properties.RealTimeBuffersLost += !was_losing;
    else if (!setting("LOSE_UNCOUNTED"))
        session->properties.EventsLost++;
}

void session_write(struct session *session, const struct record *record)
{
    log_or_lose(session, record, stretch_setting("LOSE"));
}

static void play_until(struct session *session, uint64_t now_ticks)
{
    struct stretch loss = stretch_setting("LOSE");
    for (; session->played < trace.records.count; session->played++) {
        struct record record = trace.records.items[session->played];
        bool is_admitted = false;
        if (record.ticks >= now_ticks)
            break;
        run_flush_timers(session, record.ticks);
        for (size_t i = 0; i < gates.count && !is_admitted; i++)
            is_admitted = gates.items[i](session, &record);
        if (is_admitted)
            log_or_lose(session, &record, loss);
    }
    run_flush_timers(session, now_ticks);
    session->played_ticks = now_ticks;
}

void session_end(struct session *session)
{
    play_until(session, clock_ticks());
    session_set_masks(session, (ULONG[MASK_WORDS]){0});
    session_flush(session);
    session->is_stopped = true;
    clock_limit(session->listing.handle, 0);
}

void session_catch_up(struct session *session)
{
    struct listing listing;
    uint64_t now_ticks = clock_ticks();
    if (session->is_stopped)
        return;
    if (!find_listing(NULL, session->listing.handle, &listing) || session_of(&listing) != session) {
        session_end(session);
        return;
    }
    play_until(session, now_ticks);
}
