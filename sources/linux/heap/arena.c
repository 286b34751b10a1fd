#include "sources/linux/heap/arena.h"

#include "decode/support/text.h"
#include "sources/symbols/modules.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAPPING_TRIES = 8, TAG_SHIFT = 48, MODULE_LIMIT = 4 * SHARED_MODULE_LIMIT };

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
    return true;
}

bool arena_open(struct arena *self, int file)
{
    bool is_arena = map_arena(self, file);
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

static uint64_t tagged(const struct arena_log *log, uint64_t return_address)
{
    for (size_t i = log->modules.count; log->last_tag && i-- > 0;)
        if (return_address - 1 - log->modules.items[i].base < log->modules.items[i].size)
            return return_address | log->modules.items[i].tag << TAG_SHIFT;
    return return_address;
}

/* Makes it the newest, and gives it its tag. Returns whether it is new. */
static bool place_module(struct arena_log *log, struct logged_module *module)
{
    bool overlaps = false, is_new = true;
    for (size_t i = 0; i < log->modules.count && is_new; i++) {
        struct logged_module old = log->modules.items[i];
        overlaps |= module->base - old.base < old.size || old.base - module->base < module->size;
        is_new = old.base != module->base || old.stamp != module->stamp;
        if (!is_new) {
            *module = old;
            ARRAY_REMOVE(&log->modules, i, 1);
        }
    }
    if (log->modules.count == MODULE_LIMIT)
        return false;
    if (is_new && overlaps)
        module->tag = ++log->last_tag;
    *ARRAY_PUSH(&log->modules) = *module;
    return is_new;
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
        frames[i] = tagged(log, stack->frames[i]);
    if (header.kind == RECORD_MAPPER) {
        id = heap_profile_mapping_stack(profile, frames, depth);
        id_map_put(&log->mapper_by_record, record, id);
    } else if (depth > 0) {
        id = heap_profile_stack(profile, frames, depth);
    }
    *ARRAY_PUSH(&log->stacks) = (struct logged_stack){record, id};
}

struct path_search {
    uint64_t base;
    char path[PATH_MAX];
};

static void consider_module(void *context, const struct module *module)
{
    struct path_search *search = context;
    if (module->base == search->base &&
        strcmp(text_base_name(module->path), text_base_name(search->path)) == 0)
        text_copy(search->path, sizeof search->path, module->path);
}

/* The loader keeps a path as it was given. For one that is relative, the kernel is asked; if the
 * process has ended, the folder in which it started is the best guess. */
static void take_module(struct arena *self, struct arena_log *log, struct heap_profile *profile,
                        struct symbols *symbols, uint32_t record, size_t size)
{
    const volatile struct shared_module *module = record_at(self, record);
    struct logged_module logged = {module->base, module->size, module->stamp, 0};
    if (!place_module(log, &logged))
        return;
    struct path_search search = {logged.base, ""};
    char path[MODULE_PATH_LIMIT] = "", folder[MODULE_PATH_LIMIT] = "";
    memcpy(path, (const char *)module->path, MIN(size - sizeof *module, sizeof path - 1));
    if (path[0] != '/' && strchr(path, '/')) {
        memcpy(folder, (const char *)self->shared->folder, sizeof folder - 1);
        text_append(search.path, sizeof search.path, "%s/%s", folder, path);
        os_list_modules(profile->target.heap_target.pid,
                        (struct module_sink){consider_module, &search});
    }
    symbols_add_module(symbols, profile->symbol_pid,
                       &(struct module){logged.base | logged.tag << TAG_SHIFT, logged.size,
                                        .path = search.path[0] ? search.path : path,
                                        .identity.local_id = logged.stamp});
}

/* Without a profile, it only finds the log's pieces. */
static void read_records(struct arena *self, struct arena_log *log, struct heap_profile *profile,
                         struct symbols *symbols)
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
            else
                take_module(self, log, profile, symbols, record, (size_t)header.units * UNIT_BYTES);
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
                          struct symbols *symbols)
{
    struct mappings copy = {0};
    bool is_whole = false;
    for (int try = 0; try < MAPPING_TRIES && !is_whole; try++) {
        uint32_t version = log->process->mappings_version;
        read_records(self, log, profile, symbols);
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

void arena_read_log(struct arena *self, struct arena_log *log, struct heap_profile *profile,
                    struct symbols *symbols)
{
    read_mappings(self, log, profile, symbols);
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
    ARRAY_FREE(&log->modules);
    ARRAY_FREE(&log->mapping_records);
    ARRAY_FREE(&log->mappings);
    id_map_free(&log->mapper_by_record);
}
