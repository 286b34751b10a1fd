#include "sources/linux/running/thread_counters.h"

#include "decode/support/text.h"
#include "sources/linux/threads.h"

#include <stdio.h>

#define CALM_CPU_NS (2 * NS_PER_MS)

enum { CALM_READINGS = 7, CALM_EXTRA_RUNS = 2 };

struct thread_reading {
    struct thread_counters *counters;
    struct process_table *table;
    const struct listed_process *process;
    struct usage_list *out; /* NULL at the start */
    int64_t gained_ns;
};

/* Most threads never run again, so the start keeps no file. */
static const char *read_file(const struct thread_reading *reading,
                             const struct counted_thread *thread, int *kept, const char *name)
{
    return proc_files_read(&reading->table->files, reading->out ? kept : NULL,
                           (uint32_t)reading->process->pid, (uint32_t)thread->tid, name);
}

static bool read_stat(const struct thread_reading *reading, struct counted_thread *thread,
                      struct task_stat *stat)
{
    return proc_files_parse_stat(read_file(reading, thread, &thread->stat_file, "stat"), stat);
}

/* "CPU_NS QUEUED_NS RUNS". A kernel may lack the file, or fill it with zeros. */
static bool read_schedstat(const struct thread_reading *reading, struct counted_thread *thread)
{
    const char *text = read_file(reading, thread, &thread->schedstat_file, "schedstat");
    const char *last = text ? strrchr(text, ' ') : NULL;
    uint64_t runs = last ? strtoull(last, NULL, 10) : 0;
    if (runs == 0)
        return false;
    thread->cpu_ns = to_ns(strtoull(text, NULL, 10), 1);
    thread->runs = runs;
    return true;
}

static void add_usage(struct thread_reading *reading, const struct counted_thread *thread,
                      int64_t cpu_ns, uint64_t wakeups)
{
    if (!reading->out || (cpu_ns == 0 && wakeups == 0))
        return;
    struct thread_usage *usage = ARRAY_PUSH(reading->out);
    *usage = (struct thread_usage){.tid = (uint32_t)thread->tid,
                                   .pid = (uint32_t)reading->process->pid,
                                   .last_cpu = thread->last_cpu,
                                   .cpu_ns = cpu_ns,
                                   .wakeups = wakeups};
    text_copy(usage->process, sizeof usage->process, reading->process->stat.name);
    text_copy(usage->thread, sizeof usage->thread, thread->name);
    reading->gained_ns += cpu_ns;
}

/* A run may follow a pre-emption, so it is the waits that count the wake-ups. Any runs that were
 * wrongly taken for them come off the next ones. */
static void count_waits(struct thread_reading *reading, struct counted_thread *thread,
                        struct counted_thread before, bool has_runs)
{
    struct task_stat stat = reading->process->stat;
    bool is_whole_process = thread->tid == reading->process->pid && stat.thread_count == 1;
    bool needs_stat = !has_runs || (reading->out && !is_whole_process);
    const char *status = NULL;
    if (!needs_stat || read_stat(reading, thread, &stat))
        status = read_file(reading, thread, &thread->status_file, "status");
    thread->is_gone = !status;
    if (thread->is_gone)
        return;
    uint64_t preemptions = proc_files_status_number(status, "nonvoluntary_ctxt_switches");
    bool is_calm = reading->out && has_runs && preemptions == thread->preemptions;
    thread->calm_readings = is_calm ? CALM_READINGS : 0;
    thread->calm_runs = 2 * (thread->runs - MIN(before.runs, thread->runs)) + CALM_EXTRA_RUNS;
    thread->preemptions = preemptions;
    thread->waits = proc_files_status_number(status, "voluntary_ctxt_switches");
    thread->cpu_ns = has_runs ? thread->cpu_ns : MAX(stat.cpu_ns, before.cpu_ns);
    if (thread->cpu_ns < before.cpu_ns || thread->waits < before.waits) /* the id is another's */
        before = (struct counted_thread){0};
    thread->wakeups = MAX(before.wakeups, thread->waits);
    thread->last_cpu = stat.last_cpu;
    memcpy(thread->name, stat.name, sizeof thread->name);
    add_usage(reading, thread, thread->cpu_ns - before.cpu_ns, thread->wakeups - before.wakeups);
}

/* On a machine at rest, most threads run for moments and are never pre-empted. Until their runs
 * get over twice as frequent, those stand in for their waits for a few readings, which spares the
 * two files that cost most. */
static void read_thread(struct thread_reading *reading, struct counted_thread *thread)
{
    const struct task_stat *process = &reading->process->stat;
    struct counted_thread before = *thread;
    bool has_runs = read_schedstat(reading, thread);
    int64_t cpu_ns = thread->cpu_ns - before.cpu_ns;
    thread->is_active = !has_runs || cpu_ns != 0 || thread->runs != before.runs;
    if (!thread->is_active)
        return;
    if (!has_runs || thread->calm_readings == 0 || cpu_ns < 0 || cpu_ns > CALM_CPU_NS ||
        thread->runs < before.runs || thread->runs - before.runs > thread->calm_runs) {
        count_waits(reading, thread, before, has_runs);
        return;
    }
    thread->calm_readings--;
    thread->wakeups += thread->runs - before.runs;
    if (thread->tid == reading->process->pid) {
        thread->last_cpu = process->last_cpu;
        memcpy(thread->name, process->name, sizeof thread->name);
    }
    add_usage(reading, thread, cpu_ns, thread->wakeups - before.wakeups);
}

static void release_files(struct counted_thread *thread, struct proc_files *files)
{
    proc_files_release(files, &thread->schedstat_file);
    proc_files_release(files, &thread->status_file);
    proc_files_release(files, &thread->stat_file);
}

static void drop_gone_threads(struct thread_counters *self, struct proc_files *files)
{
    size_t kept = 0;
    ARRAY_EACH (thread, &self->threads) {
        if (thread->is_gone)
            release_files(thread, files);
        else
            self->threads.items[kept++] = *thread;
    }
    self->threads.count = kept;
}

static void add_if_new(void *context, uint32_t tid)
{
    struct thread_reading *reading = context;
    struct thread_counters *self = reading->counters;
    size_t at = ARRAY_POSITION(&self->threads, tid);
    if (at < self->threads.count && self->threads.items[at].tid == tid)
        return;
    struct counted_thread *thread = ARRAY_INSERT(&self->threads, at);
    thread->tid = tid;
    thread->schedstat_file = thread->status_file = thread->stat_file = FILE_NOT_KEPT;
    read_thread(reading, thread);
}

static void add_new_threads(struct thread_reading *reading)
{
    char path[32];
    if (reading->process->stat.thread_count == 1 && reading->counters->threads.count == 0) {
        add_if_new(reading, (uint32_t)reading->process->pid);
        return;
    }
    snprintf(path, sizeof path, "%u/task", (unsigned)reading->process->pid);
    threads_list_ids(reading->table->files.folder, path, (struct id_sink){add_if_new, reading});
}

void thread_counters_start(struct thread_counters *self, struct process_table *table,
                           const struct listed_process *process)
{
    struct thread_reading reading = {self, table, process, NULL, 0};
    add_new_threads(&reading);
    drop_gone_threads(self, &table->files);
    int64_t living_ns = 0;
    ARRAY_EACH (thread, &self->threads) {
        living_ns = MIN(living_ns + thread->cpu_ns, TIME_LIMIT_NS);
        thread->is_active = false;
    }
    self->charged_ns = MAX(process_table_cpu_ns(table, process), living_ns);
}

/* A thread that calls exec takes over the main thread's id, with counters of its own. The
 * process's clock shows how much of their jump is real. */
static void trim_to(struct thread_reading *reading, size_t first, int64_t most_ns)
{
    if (reading->gained_ns <= most_ns)
        return;
    double share = (double)most_ns / (double)reading->gained_ns;
    reading->gained_ns = most_ns;
    for (size_t i = first; i < reading->out->count; i++)
        usage_scale(&reading->out->items[i], share);
}

/* Of thousands of threads, mostly the same few run. The others are read only if the process's
 * clock shows time that those do not explain. */
void thread_counters_read(struct thread_counters *self, struct process_table *table,
                          const struct listed_process *process, struct usage_list *out)
{
    struct thread_reading reading = {self, table, process, out, 0};
    size_t first = out->count;
    ARRAY_EACH (thread, &self->threads) {
        thread->was_read = thread->is_active || self->threads.count == 1;
        if (thread->was_read)
            read_thread(&reading, thread);
    }
    int64_t scanned_ns = process->cpu_ns - self->charged_ns;
    if (!table->has_clocks ||
        reading.gained_ns != process_table_cpu_ns(table, process) - self->charged_ns) {
        ARRAY_EACH (thread, &self->threads)
            if (!thread->was_read)
                read_thread(&reading, thread);
        drop_gone_threads(self, &table->files);
        if (reading.gained_ns < scanned_ns || self->threads.count != process->stat.thread_count)
            add_new_threads(&reading);
        if (table->has_clocks)
            trim_to(&reading, first,
                    MAX(process_table_cpu_ns(table, process) - self->charged_ns, 0));
    }
    drop_gone_threads(self, &table->files);
    struct counted_thread ended = {.name = ENDED_THREADS_NAME, .last_cpu = process->stat.last_cpu};
    add_usage(&reading, &ended, MAX(scanned_ns - reading.gained_ns, 0), 0);
    self->charged_ns = MIN(self->charged_ns + reading.gained_ns, TIME_LIMIT_NS);
}

void thread_counters_free(struct thread_counters *self, struct process_table *table)
{
    ARRAY_EACH (thread, &self->threads)
        release_files(thread, &table->files);
    ARRAY_FREE(&self->threads);
}
