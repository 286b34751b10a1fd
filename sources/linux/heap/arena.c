#include "sources/linux/heap/arena.h"

#include "decode/support/text.h"
#include "sources/linux/symbols/file_clock.h"
#include "sources/linux/symbols/mapped.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAPPING_TRIES = 8 };

static size_t piece_offset(uint32_t piece)
{
    return sizeof(struct shared_arena) + (size_t)piece * PIECE_BYTES;
}

/* Without the seal its owner could cut the file short, and reading it would end us. A private
 * mapping still shows what the members write, and does not count as a writer's. */
static bool map_arena(struct arena *self, int file)
{
    struct stat status;
    int seals = fcntl(file, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(file, &status) != 0 ||
        (size_t)status.st_size < piece_offset(1) ||
        (size_t)status.st_size > piece_offset(PIECE_LIMIT))
        return false;
    *self = (struct arena){
        .piece_count = (uint32_t)(((size_t)status.st_size - piece_offset(0)) / PIECE_BYTES)};
    void *memory = mmap(NULL, piece_offset(self->piece_count), PROT_READ, MAP_PRIVATE, file, 0);
    if (memory == MAP_FAILED)
        return false;
    self->shared = memory;
    self->file = file;
    self->inode = status.st_ino;
    return true;
}

bool arena_open(struct arena *self, int file, struct process_owner owner)
{
    bool is_arena = map_arena(self, file);
    self->owner = owner;
    if (!is_arena)
        close(file);
    return is_arena;
}

/* The seal is refused while anyone has the file mapped for writing. */
bool arena_is_deserted(struct arena *self)
{
    if (self->file >= 0 && fcntl(self->file, F_ADD_SEALS, F_SEAL_WRITE) == 0) {
        close(self->file);
        self->file = -1;
    }
    return self->file < 0;
}

void arena_close(struct arena *self)
{
    munmap((void *)self->shared, piece_offset(self->piece_count));
    if (self->file >= 0)
        close(self->file);
}

bool arena_next_exec(struct arena *self, struct exec_note *note)
{
    uint32_t count = self->shared->exec_count;
    if (count - self->exec_count > EXEC_NOTE_COUNT)
        self->exec_count = count - EXEC_NOTE_COUNT;
    while (self->exec_count != count) {
        uint32_t serial = ++self->exec_count;
        const volatile struct exec_note *shared =
            &self->shared->exec_notes[serial % EXEC_NOTE_COUNT];
        if (shared->serial != serial)
            continue;
        memcpy(note, (const void *)shared, sizeof *note);
        note->path[sizeof note->path - 1] = '\0';
        if (shared->serial == serial)
            return true;
    }
    return false;
}

static const volatile void *record_at(const struct arena *self, uint32_t record)
{
    return &self->shared->units[record];
}

static const volatile struct shared_piece *header_of(const struct arena *self, uint32_t piece)
{
    return record_at(self, piece * PIECE_UNITS);
}

/* No piece is in two logs, or twice in one. */
static bool claim(struct arena *self, struct arena_log *log, uint32_t piece)
{
    if (piece >= self->piece_count || self->is_claimed[piece / 8] >> piece % 8 & 1)
        return false;
    self->is_claimed[piece / 8] |= (uint8_t)(1u << piece % 8);
    *ARRAY_PUSH(&log->pieces) = piece;
    log->read_units = 1;
    return true;
}

bool arena_next_log(struct arena *self, uint32_t *next, struct arena_log *log)
{
    const uint8_t *states = (const uint8_t *)self->shared->piece_states, *found;
    *log = (struct arena_log){0};
    while ((found = memchr(states + *next, PIECE_FIRST, self->piece_count - *next))) {
        uint32_t piece = (uint32_t)(found - states);
        *next = piece + 1;
        if (claim(self, log, piece)) {
            log->process = &header_of(self, piece)->process;
            return true;
        }
    }
    return false;
}

static void take_stack(struct arena *self, struct arena_log *log, struct heap_profile *profile,
                       uint32_t record, struct shared_record header)
{
    const volatile struct shared_stack *stack = record_at(self, record);
    uint64_t frames[FRAME_LIMIT];
    uint32_t depth = stack->depth, id = STACK_OTHERS;
    if (depth > FRAME_LIMIT ||
        sizeof *stack + depth * sizeof *frames > (size_t)header.units * UNIT_BYTES)
        depth = 0;
    for (uint32_t i = 0; i < depth; i++)
        frames[i] = tenancy_tag(&log->tenancy, stack->frames[i] - 1, 0) + 1;
    if (header.kind == RECORD_MAPPER) {
        id = heap_profile_mapping_stack(profile, frames, depth);
        id_map_put(&log->mapper_by_record, record, id);
    } else if (depth > 0) {
        id = heap_profile_stack(profile, frames, depth);
    }
    *ARRAY_PUSH(&log->stacks) = (struct logged_stack){record, id};
}

/* The text that ends a record. */
static void copy_text(char *out, size_t size, const volatile char *text,
                      const volatile void *record, struct shared_record header)
{
    size_t length =
        (size_t)header.units * UNIT_BYTES - (size_t)(text - (const volatile char *)record);
    length = MIN(length, size - 1);
    memcpy(out, (const char *)text, length);
    out[length] = '\0';
}

static void take_function(struct arena *self, struct arena_log *log, uint32_t record,
                          struct shared_record header)
{
    const volatile struct shared_function *shared = record_at(self, record);
    char name[LOADED_STAMPED_BYTES];
    copy_text(name, sizeof name, shared->name, shared, header);
    logged_add_function(&log->functions, (struct address_range){shared->start, shared->end}, name);
}

static void take_copy(struct arena *self, struct logged_module *logged)
{
    for (size_t i = 0; i < COPY_LIMIT && !logged->copy_number; i++) {
        struct shared_copy copy = self->shared->copies[i];
        if (copy.base != logged->module.base || copy.first_piece >= self->piece_count ||
            copy.size_bytes > (size_t)PIECE_BYTES * MIN(self->piece_count - copy.first_piece,
                                                        PIECE_LIMIT / COPIES_SHARE))
            continue;
        logged->copy_number = self->inode;
        if (!self->is_copy_taken[i])
            bytes_put(&logged->copy, (const void *)header_of(self, copy.first_piece),
                      copy.size_bytes);
        self->is_copy_taken[i] = true;
    }
}

/* The loader keeps a path as it was given. For one that is relative, the folder in which the
 * program started is the first guess. */
static void read_path(const struct arena *self, const volatile struct shared_module *shared,
                      struct shared_record header, char path[PATH_MAX])
{
    char given[MODULE_PATH_LIMIT], folder[MODULE_PATH_LIMIT] = "";
    copy_text(given, sizeof given, shared->path, shared, header);
    mapped_drop_deleted_mark(given);
    bool is_relative = given[0] != '/' && strchr(given, '/');
    if (is_relative)
        memcpy(folder, (const char *)self->shared->folder, sizeof folder - 1);
    snprintf(path, PATH_MAX, "%s%s%s", folder, is_relative ? "/" : "", given);
}

/* The log is in order of time, so each module is simply placed after those before it. */
static void take_module(struct arena *self, struct arena_log *log, struct heap_profile *profile,
                        struct finder *finder, uint32_t record, struct shared_record header)
{
    const volatile struct shared_module *shared = record_at(self, record);
    char path[PATH_MAX];
    struct module module = {shared->base, shared->size, .path = path,
                            .identity.local_id = shared->stamp};
    read_path(self, shared, header, path);
    identity_set_build_id(&module.identity, (const uint8_t *)shared->build_id,
                          shared->build_id_bytes);
    struct module placed = module;
    if (!tenancy_place(&log->tenancy, &placed, 0) || !path[0]) {
        logged_free_functions(&log->functions);
        return;
    }
    struct logged_module logged = {.module = module_copy(&module),
                                   .tag_bits = placed.base ^ module.base,
                                   .pid = profile->target.heap_target.pid,
                                   .owner = self->owner,
                                   .seen_unix_ns = shared->seen_unix_ns,
                                   .functions = log->functions};
    log->functions = (struct logged_functions){0};
    take_copy(self, &logged);
    finder_add_module(finder, profile->symbol_pid, logged);
}

/* Without a profile, it only finds the log's pieces. */
static void read_records(struct arena *self, struct arena_log *log, struct heap_profile *profile,
                         struct finder *finder)
{
    for (uint32_t next = 1; next != 0;) {
        uint32_t piece = log->pieces.items[log->pieces.count - 1];
        next = header_of(self, piece)->next;
        uint32_t used_units = header_of(self, piece)->used_units;
        while (profile && log->read_units < MIN(used_units, PIECE_UNITS)) {
            uint32_t record = piece * PIECE_UNITS + log->read_units;
            struct shared_record header =
                *(const volatile struct shared_record *)record_at(self, record);
            header.units = (uint16_t)CLAMP(header.units, 1u, PIECE_UNITS - log->read_units);
            log->read_units += header.units;
            if (header.kind == RECORD_BLOCKS || header.kind == RECORD_MAPPER)
                take_stack(self, log, profile, record, header);
            else if (header.kind == RECORD_MAPPING)
                *ARRAY_PUSH(&log->mapping_records) = record;
            else if (header.kind == RECORD_FUNCTION)
                take_function(self, log, record, header);
            else
                take_module(self, log, profile, finder, record, header);
        }
        if (next != 0 && !claim(self, log, next - 1))
            break;
    }
}

static int highest_first(const void *one, const void *other)
{
    return ORDER(((const struct mapping *)other)->start, ((const struct mapping *)one)->start);
}

static void copy_mappings(const struct arena *self, const struct arena_log *log,
                          struct mappings *copy)
{
    copy->count = 0;
    ARRAY_EACH (record, &log->mapping_records) {
        const volatile struct shared_mapping *shared = record_at(self, *record);
        struct mapping mapping = {shared->start, shared->end, shared->unit_bytes,
                                  id_map_get(&log->mapper_by_record, shared->stack), 0};
        if (mapping.stack && mapping.start < mapping.end && mapping.end <= (uint64_t)1 << 56 &&
            copy->count < MAPPING_LIMIT)
            *ARRAY_PUSH(copy) = mapping;
    }
}

/* If the process never leaves its mappings alone for long enough, the last copy stays. */
static void read_mappings(struct arena *self, struct arena_log *log, struct heap_profile *profile,
                          struct finder *finder)
{
    struct mappings copy = {0};
    bool is_whole = false;
    for (int try = 0; try < MAPPING_TRIES && !is_whole; try++) {
        uint32_t version = log->process->mappings_version;
        read_records(self, log, profile, finder);
        copy_mappings(self, log, &copy);
        is_whole = version % 2 == 0 && version == log->process->mappings_version;
    }
    if (is_whole || log->mappings.count == 0) {
        ARRAY_SORT(&copy, highest_first);
        log->mappings.count = 0;
        ARRAY_EACH (mapping, &copy)
            if (mapping == copy.items || mapping->end <= mapping[-1].start)
                *ARRAY_PUSH(&log->mappings) = *mapping;
    }
    ARRAY_FREE(&copy);
}

static void tell_lacks(uint32_t lacks, struct heap_profile *profile)
{
    if (lacks & LACKS_MEMORY)
        heap_profile_warn(profile,
                          "It had no memory left for waketop's tables, so blocks went unrecorded.");
    if (lacks & LACKS_TURN)
        heap_profile_warn(profile,
                          "A thread was stopped inside waketop's library, so calls were missed.");
    if (lacks & LACKS_MAPPINGS)
        heap_profile_warn(profile, "The table of mappings is full: further ones are left out.");
    if (lacks & LACKS_HOOKS)
        heap_profile_warn(
            profile, "Calls that go straight to its allocator cannot be seen, so a freed block "
                     "may look like a leak. Attaching with --pid sees them.");
}

static void seek_perf_map(const struct arena *self, struct arena_log *log,
                          const struct heap_profile *profile, struct finder *finder)
{
    if (log->has_perf_map || !log->process->has_generated_code)
        return;
    log->has_perf_map = true;
    uint64_t now_ns = uv_hrtime(), began_ns = log->process->began_ns;
    finder_add_perf_map(
        finder, profile->symbol_pid,
        (struct perf_map_writer){profile->target.heap_target.pid, log->process->pid, self->owner,
                                 file_clock_ago_ns((int64_t)(now_ns - MIN(began_ns, now_ns)))});
}

void arena_read_log(struct arena *self, struct arena_log *log, struct heap_profile *profile,
                    struct finder *finder)
{
    read_mappings(self, log, profile, finder);
    seek_perf_map(self, log, profile, finder);
    ARRAY_EACH (stack, &profile->stacks)
        stack->totals = (struct stack_totals){0};
    profile->allocated_bytes = 0;
    profile->tracer_bytes = log->process->tracer_bytes;
    ARRAY_EACH (stack, &log->stacks) {
        const volatile struct shared_stack *shared = record_at(self, stack->record);
        struct stack_totals *totals = &profile->stacks.items[stack->id].totals;
        totals->bytes += shared->bytes;
        totals->blocks += (shared->block_parts + WHOLE_BLOCK / 2) / WHOLE_BLOCK;
        totals->allocations += (shared->allocation_parts + WHOLE_BLOCK / 2) / WHOLE_BLOCK;
        profile->allocated_bytes += shared->allocated_bytes;
    }
    if (profile->stacks.items[STACK_OTHERS].totals.allocations > 0)
        heap_profile_warn(profile, FULL_TABLE_REMARK);
    tell_lacks(log->process->lacks, profile);
}

/* A piece is zero again before it is marked as free. */
void arena_close_log(struct arena *self, struct arena_log *log, bool is_over)
{
    if (is_over && self->file >= 0) {
        read_records(self, log, NULL, NULL);
        ARRAY_EACH (piece, &log->pieces)
            if (fallocate(self->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                          (off_t)piece_offset(*piece), PIECE_BYTES) == 0 &&
                pwrite(self->file, &(uint8_t){PIECE_FREE}, 1, *piece) == 1)
                self->is_claimed[*piece / 8] &= (uint8_t) ~(1u << *piece % 8);
    }
    ARRAY_FREE(&log->pieces);
    ARRAY_FREE(&log->stacks);
    tenancy_free(&log->tenancy);
    logged_free_functions(&log->functions);
    ARRAY_FREE(&log->mapping_records);
    ARRAY_FREE(&log->mappings);
    id_map_free(&log->mapper_by_record);
}
