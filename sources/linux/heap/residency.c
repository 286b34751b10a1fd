#include "sources/linux/heap/residency.h"

#include "sources/linux/procfs.h"
#include "sources/thread.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>
#include <uv.h>

/* Page tables take time to read whether or not anything is in them. */
#define MEASURED_LIMIT_BYTES (UINT64_C(256) << 30)
/* A larger mapping that may not be touched is taken for a mere reservation. */
#define PROTECTED_LIMIT_BYTES (16 * MIB)
#define PAGE_IS_PRESENT (UINT64_C(1) << 63)
#define PAGE_IS_SHARED_MEMORY (UINT64_C(1) << 61)
#define PAGE_IS_EXCLUSIVE (UINT64_C(1) << 56)
#define BRIEF_SURVEY_NS (20 * NS_PER_MS)

enum { PAGES_AT_ONCE = 4096, REST_FACTOR = 19 };

struct stack_usage {
    uint64_t mapped_bytes, resident_bytes;
};

struct page_survey {
    struct mappings mappings;
    ARRAY(struct stack_usage) usages; /* by stack */
    uint64_t measured_bytes;
    unsigned libc_count;
    bool has_borrowed_pages; /* they are shared with a fork, or are the kernel's page of zeros */
    bool is_done, is_refused;
};

struct residency {
    uint32_t pid;
    struct page_survey last; /* that was done */
    bool is_refused, has_failed;

    uv_mutex_t lock; /* over the rest */
    uv_cond_t finished;
    struct page_survey next; /* the thread's own while it is busy */
    bool is_busy, has_result, is_closed;
    uint64_t resting_until_ns;
};

/* One line of /proc/PID/maps. */
struct vma {
    uint64_t start, end;
    uint64_t shared_bytes; /* with a fork, and not yet counted; only smaps has this */
    bool is_accessible;
};

static struct stack_usage *usage_of(struct page_survey *survey, uint32_t stack)
{
    while (survey->usages.count <= stack)
        *ARRAY_PUSH(&survey->usages) = (struct stack_usage){0};
    return &survey->usages.items[stack];
}

static uint64_t count_resident_bytes(struct page_survey *survey, int page_table, struct vma *area,
                                     const struct mapping *mapping)
{
    uint64_t pages[PAGES_AT_ONCE], page_bytes = (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t start = MAX(area->start, mapping->start), end = MIN(area->end, mapping->end);
    uint64_t own_bytes = 0, borrowed_bytes = 0;
    if (!area->is_accessible && MIN(end - start, mapping->unit_bytes) > PROTECTED_LIMIT_BYTES)
        return 0;
    survey->measured_bytes += end - start;
    while (start < end && survey->is_done && survey->measured_bytes <= MEASURED_LIMIT_BYTES) {
        size_t count = CLAMP((end - start) / page_bytes, 1, PAGES_AT_ONCE);
        survey->is_done =
            pread(page_table, pages, count * sizeof *pages,
                  (off_t)(start / page_bytes * sizeof *pages)) == (ssize_t)(count * sizeof *pages);
        for (size_t i = 0; survey->is_done && i < count; i++, start += page_bytes) {
            uint64_t bytes = pages[i] & PAGE_IS_PRESENT ? page_bytes : 0;
            if (pages[i] & (PAGE_IS_EXCLUSIVE | PAGE_IS_SHARED_MEMORY))
                own_bytes += bytes;
            else
                borrowed_bytes += bytes;
        }
    }
    survey->has_borrowed_pages |= borrowed_bytes > 0;
    borrowed_bytes = MIN(borrowed_bytes, area->shared_bytes);
    area->shared_bytes -= borrowed_bytes;
    return own_bytes + borrowed_bytes;
}

/* Areas come lowest first, so `*left` counts down through the mappings. */
static void measure_area(struct page_survey *survey, int page_table, struct vma area, size_t *left)
{
    const struct mapping *items = survey->mappings.items;
    while (*left > 0 && items[*left - 1].end <= area.start)
        --*left;
    for (size_t i = *left; i-- > 0 && items[i].start < area.end;)
        usage_of(survey, items[i].stack)->resident_bytes +=
            count_resident_bytes(survey, page_table, &area, &items[i]);
}

static void read_areas(struct page_survey *survey, FILE *list, int page_table)
{
    struct vma area = {0}, next = {0};
    char *line = NULL, rights[5];
    size_t left = survey->mappings.count;
    for (size_t capacity = 0; getline(&line, &capacity, list) > 0;) {
        if (strncmp(line, "Shared_", strlen("Shared_")) == 0)
            area.shared_bytes += strtoull(line + strcspn(line, " "), NULL, 10) * KIB;
        if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s", &next.start, &next.end, rights) != 3)
            continue;
        measure_area(survey, page_table, area, &left);
        area = next;
        area.is_accessible = strncmp(rights, "---", 3) != 0;
        /* By its data: one copy's code may be split by a hook, or mapped again by a runtime. */
        survey->libc_count += strcmp(rights, "rw-p") == 0 && strstr(line, "/libc.so.6");
    }
    measure_area(survey, page_table, area, &left);
    /* The list of a process that has just ended stops short, with no error. */
    survey->is_done &= pread(page_table, &(uint64_t){0}, sizeof(uint64_t), 0) > 0;
    free(line);
}

static void take_survey(struct page_survey *survey, uint32_t pid, const char *list_name)
{
    survey->usages.count = survey->measured_bytes = survey->libc_count = 0;
    ARRAY_EACH (mapping, &survey->mappings)
        usage_of(survey, mapping->stack)->mapped_bytes += mapping->end - mapping->start;
    int page_table = procfs_open_memory(pid, "pagemap");
    survey->is_refused = page_table < 0 && (errno == EACCES || errno == EPERM);
    int list_file = procfs_open_memory(pid, list_name);
    FILE *list = list_file < 0 ? NULL : fdopen(list_file, "r");
    survey->is_done = list && page_table >= 0;
    if (survey->is_done)
        read_areas(survey, list, page_table);
    if (list)
        fclose(list);
    if (page_table >= 0)
        close(page_table);
}

static void free_survey(struct page_survey *survey)
{
    ARRAY_FREE(&survey->mappings);
    ARRAY_FREE(&survey->usages);
}

static void free_residency(struct residency *self)
{
    free_survey(&self->last);
    free_survey(&self->next);
    uv_cond_destroy(&self->finished);
    uv_mutex_destroy(&self->lock);
    free(self);
}

/* Only smaps tells a fork's pages from pages of zeros, but it holds up the process for longer. */
static void work(void *context)
{
    struct residency *self = context;
    uint64_t began_ns = uv_hrtime();
    pthread_detach(pthread_self());
    self->next.has_borrowed_pages = false;
    take_survey(&self->next, self->pid, "maps");
    if (self->next.has_borrowed_pages)
        take_survey(&self->next, self->pid, "smaps");
    uint64_t length_ns = uv_hrtime() - began_ns;
    uv_mutex_lock(&self->lock);
    self->resting_until_ns =
        length_ns < BRIEF_SURVEY_NS ? 0 : uv_hrtime() + REST_FACTOR * length_ns;
    self->is_busy = false;
    self->has_result = true;
    bool is_closed = self->is_closed;
    uv_cond_signal(&self->finished);
    uv_mutex_unlock(&self->lock);
    if (is_closed)
        free_residency(self);
}

struct residency *residency_open(uint32_t pid)
{
    struct residency *self = array_allocate(1, sizeof *self);
    self->pid = pid;
    if (uv_mutex_init(&self->lock) != 0 || uv_cond_init(&self->finished) != 0)
        abort();
    return self;
}

static void take_result(struct residency *self)
{
    if (!self->has_result)
        return;
    self->has_result = false;
    self->has_failed = !self->next.is_done;
    self->is_refused = self->next.is_refused;
    if (self->next.is_done) {
        struct page_survey spare = self->last;
        self->last = self->next;
        self->next = spare;
    }
}

static void survey_afresh(struct residency *self, const struct mappings *mappings,
                          uint64_t deadline_ns, struct fault *fault)
{
    uv_thread_t thread;
    uv_mutex_lock(&self->lock);
    take_result(self);
    if (!self->is_busy && uv_hrtime() >= self->resting_until_ns) {
        self->next.mappings.count = 0;
        ARRAY_EACH (mapping, mappings)
            *ARRAY_PUSH(&self->next.mappings) = *mapping;
        self->is_busy = thread_start(&thread, work, self, "read its page tables", fault);
    }
    for (uint64_t now_ns; self->is_busy && (now_ns = uv_hrtime()) < deadline_ns;)
        uv_cond_timedwait(&self->finished, &self->lock, deadline_ns - now_ns);
    take_result(self);
    uv_mutex_unlock(&self->lock);
}

static void fill_profile(struct residency *self, const struct mappings *mappings,
                         struct heap_profile *profile)
{
    bool is_estimated = false, is_left_out = false;
    ARRAY_EACH (stack, &profile->stacks)
        if (stack->kind == STACK_KIND_MAPPING)
            stack->totals.bytes = stack->totals.blocks = 0;
    ARRAY_EACH (mapping, mappings) {
        struct profile_stack *stack = &profile->stacks.items[mapping->stack];
        if (stack->kind == STACK_KIND_MAPPING) {
            stack->totals.bytes += mapping->end - mapping->start;
            stack->totals.blocks += mapping_count(mapping);
        }
    }
    for (uint32_t id = STACK_FIRST; id < profile->stacks.count; id++) {
        uint64_t *bytes = &profile->stacks.items[id].totals.bytes;
        if (profile->stacks.items[id].kind != STACK_KIND_MAPPING || *bytes == 0)
            continue;
        struct stack_usage usage = *usage_of(&self->last, id);
        is_left_out |= usage.mapped_bytes == 0;
        is_estimated |= usage.mapped_bytes != 0 && usage.mapped_bytes != *bytes;
        *bytes = to_count((double)usage.resident_bytes *
                              ((double)*bytes / (double)MAX(usage.mapped_bytes, 1)) +
                          0.5);
    }
    if (self->last.measured_bytes > MEASURED_LIMIT_BYTES)
        heap_profile_warn(profile, "Of its mappings, only the first %" PRIu64 " GiB are measured.",
                          MEASURED_LIMIT_BYTES >> 30);
    if (self->is_refused && (is_left_out || is_estimated))
        heap_profile_warn(profile,
                          "Only root may read its page tables, so its mappings are not measured.");
    else if (self->has_failed && is_left_out)
        heap_profile_qualify(profile,
                             "Mappings that could not be measured before it ended count as empty.");
    else if (self->has_failed && is_estimated)
        heap_profile_qualify(profile,
                             "Its last mappings are taken to be as full as the earlier ones.");
}

void residency_update(struct residency *self, const struct mappings *mappings,
                      struct heap_profile *profile, uint64_t deadline_hrtime_ns)
{
    struct fault fault = {0};
    survey_afresh(self, mappings, deadline_hrtime_ns, &fault);
    if (fault_is_set(&fault))
        heap_profile_warn(profile, "Its mappings were not always measured: %s.", fault.text);
    fill_profile(self, mappings, profile);
}

void residency_estimate(struct residency *self, const struct mappings *mappings,
                        struct heap_profile *profile)
{
    uv_mutex_lock(&self->lock);
    take_result(self);
    uv_mutex_unlock(&self->lock);
    self->has_failed = true;
    fill_profile(self, mappings, profile);
}

bool residency_saw_second_libc(const struct residency *self)
{
    return self->last.libc_count > 1;
}

void residency_close(struct residency *self)
{
    uv_mutex_lock(&self->lock);
    self->is_closed = true;
    bool is_busy = self->is_busy;
    uv_mutex_unlock(&self->lock);
    if (!is_busy)
        free_residency(self);
}
