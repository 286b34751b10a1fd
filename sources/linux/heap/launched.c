#include "sources/linux/heap/launched.h"

#include "decode/support/text.h"
#include "sources/linux/heap/arena.h"
#include "sources/linux/heap/environment.h"
#include "sources/linux/heap/expectations.h"
#include "sources/linux/heap/listener.h"
#include "sources/linux/heap/obstacles.h"
#include "sources/linux/heap/residency.h"
#include "sources/linux/invoker.h"
#include "sources/linux/procfs.h"

#include <errno.h>
#include <unistd.h>

/* For all the processes together. A later measurement serves the next refresh. */
#define RESIDENCY_WAIT_NS (25 * NS_PER_MS)
/* For the files of new modules. What takes longer rings the doorbell, unless the capture ends. */
#define FINDER_WAIT_NS (10 * NS_PER_MS)
#define LAST_FINDER_WAIT_NS (3 * NS_PER_S)

/* A build starts thousands of processes that are gone by the next refresh. */
enum { RUNNING_LIMIT = 256, BRIEF_LIMIT = 32, SEARCHES_AT_ONCE = 16 };

struct family_member {
    uint32_t pid;
    uint64_t start_ticks; /* zero if it had ended when it was first seen */
    struct arena_log log;
    struct heap_profile *profile; /* NULL until its first reading, or if it is left out */
    struct residency *residency;
    bool was_replaced; /* by another program, in the same process */
    bool is_left_out;
    bool is_unplaced; /* its pid is of another namespace, so its end cannot be seen */
};

/* A program that announced itself, and the processes that it forked. */
struct process_family {
    struct arena arena;
    uint32_t head_pid;       /* zero once the head is among the members */
    uint64_t earliest_ticks; /* no member but the head started before */
    bool is_deserted;
    ARRAY(struct family_member) members;
};

struct launched {
    struct tracing *tracing;
    struct listener listener;
    struct finder *finder;
    struct expectations expectations;
    char library_path[PATH_MAX], **environment;
    const char *command;
    struct fault refusal;
    uint32_t command_pid;
    uint64_t heard_ticks, residency_deadline_ns;
    unsigned brief_count, running_count, search_count;
    bool has_told_full_table;
    ARRAY(struct process_family *) families;
    struct announcements heard;
};

static bool prepare_environment(struct launched *self)
{
    char setting[2 * WORD_LENGTH + 64] = "";
    if (!listener_open(&self->listener, &self->refusal) ||
        !environment_find_library(self->library_path, &self->refusal))
        return false;
    /* Its loader would complain of the library. */
    if (obstacle_in_program(self->command, NULL, &(bool){0}) == OBSTACLE_WORD_SIZE)
        return true;
    text_append(setting, sizeof setting, "%s %s %u %lu %lu", self->listener.name,
                self->listener.key, (unsigned)self->tracing->context->settings->heap_sample_bytes,
                obstacle_own_confinement(), own_surroundings());
    self->environment = environment_with_preload(self->library_path, setting);
    return true;
}

struct launched *launched_open(struct tracing *tracing, struct launch *launch)
{
    struct launched *self = array_allocate(1, sizeof *self);
    self->tracing = self->expectations.tracing = tracing;
    self->expectations.library_path = self->library_path;
    self->finder = finder_open(tracing->symbols, tracing->context->doorbell);
    self->command = launch->command[0];
    self->heard_ticks = procfs_now_ticks();
    if (prepare_environment(self))
        launch->environment = self->environment;
    return self;
}

void launched_follow(struct launched *self, uint32_t pid)
{
    self->command_pid = pid;
    listener_begin(&self->listener);
    if (fault_is_set(&self->refusal))
        tracing_refuse(self->tracing, pid, self->refusal.text);
    else
        expectations_add(&self->expectations,
                         (struct expected_program){.pid = pid,
                                                   .is_itself = true,
                                                   .since_hrtime_ns = uv_hrtime(),
                                                   .path = (char *)self->command});
}

bool launched_traces(const struct launched *self, uint32_t pid)
{
    ARRAY_EACH (family, &self->families)
        ARRAY_EACH (member, &(*family)->members)
            if (member->pid == pid && !member->is_left_out)
                return true;
    return false;
}

/* Under sudo the COMMAND's process begins as waketop, which gives up root and then runs it. */
static bool is_go_between(const struct launched *self, const struct announcement *announcement)
{
    return announcement->uid == 0 && announcement->pid == self->command_pid &&
           invoker_find(&(uid_t){0}, &(gid_t){0});
}

static void admit_family(struct launched *self, const struct announcement *announcement)
{
    struct process_family family = {.head_pid = announcement->pid,
                                    .earliest_ticks = self->heard_ticks};
    struct process_owner owner = {announcement->uid, announcement->gid};
    if (announcement->arena_file < 0 || !arena_open(&family.arena, announcement->arena_file, owner))
        return;
    family.is_deserted = arena_is_deserted(&family.arena);
    *ARRAY_PUSH(&self->families) = array_duplicate(&family, sizeof family);
}

/* Returns false if some programs went unheard. */
static bool admit_families(struct launched *self)
{
    size_t kept = 0;
    bool is_whole = listener_take(&self->listener, &self->heard);
    for (size_t i = 0; i < self->heard.count; i++) {
        const struct announcement *announcement = &self->heard.items[i];
        if (!is_go_between(self, announcement)) {
            admit_family(self, announcement);
            self->heard.items[kept++] = *announcement;
        } else if (announcement->arena_file >= 0) {
            close(announcement->arena_file);
        }
    }
    self->heard.count = kept;
    return is_whole;
}

struct stranger {
    uint32_t inner_pid;
    const struct process_family *family;
};

static bool is_stranger(uint32_t pid, const void *context)
{
    const struct stranger *stranger = context;
    struct process_stat stat;
    return procfs_is_apart(pid, "pid") &&
           procfs_status_number(pid, "NSpid") == stranger->inner_pid &&
           procfs_read_stat(pid, &stat) &&
           stat.stack_end == stranger->family->arena.shared->stack_end;
}

/* A child knows only its pid in its own namespace, which here may be another process's or none's.
 */
static void place_child(struct launched *self, const struct process_family *family,
                        struct family_member *member)
{
    struct process_stat stat;
    member->pid = member->log.process->pid;
    procfs_read_stat(member->pid, &stat);
    if (stat.start_ticks >= family->earliest_ticks)
        return;
    bool may_search = !family->is_deserted && self->search_count++ < SEARCHES_AT_ONCE;
    uint32_t pid =
        may_search ? procfs_find(is_stranger, &(struct stranger){member->pid, family}) : 0;
    if (pid)
        member->pid = pid;
    else if (stat.start_ticks)
        member->is_unplaced = member->is_left_out = true;
}

static void admit_members(struct launched *self, struct process_family *family)
{
    struct family_member member = {0};
    struct process_stat stat;
    for (uint32_t next = 0; arena_next_log(&family->arena, &next, &member.log);
         member = (struct family_member){0}) {
        if (family->head_pid && next == 1) {
            member.pid = family->head_pid;
            family->head_pid = 0;
        } else {
            place_child(self, family, &member);
        }
        if (procfs_read_stat(member.pid, &stat))
            member.start_ticks = stat.start_ticks;
        *ARRAY_PUSH(&family->members) = member;
    }
}

static void read_exec_notes(struct launched *self, struct process_family *family)
{
    char folder[MODULE_PATH_LIMIT] = "";
    for (struct exec_note note; arena_next_exec(&family->arena, &note);) {
        memcpy(folder, (const char *)family->arena.shared->folder, sizeof folder - 1);
        if (note.has_failed)
            expectations_withdraw(&self->expectations, note.pid, program_name(note.path));
        else
            expectations_add(
                &self->expectations,
                (struct expected_program){.pid = note.pid,
                                          .lacks_environment = note.lacks_environment,
                                          .since_hrtime_ns = MIN(note.at_ns, uv_hrtime()),
                                          .path = note.path,
                                          .folder = folder});
    }
}

/* In the first `family_count` families. */
static void mark_replaced(struct launched *self, uint32_t pid, size_t family_count)
{
    for (size_t i = 0; pid && i < family_count; i++)
        ARRAY_EACH (member, &self->families.items[i]->members)
            member->was_replaced |= member->pid == pid;
}

static void open_profile(struct launched *self, const struct process_family *family,
                         struct family_member *member, struct batch *out)
{
    struct tracing *tracing = self->tracing;
    int64_t began_ns =
        (int64_t)(member->log.process->began_ns - tracing->context->origin_hrtime_ns);
    struct heap_profile *profile = member->profile =
        heap_profiles_add(&tracing->profiles, HEAP_PRELOAD, member->pid);
    heap_profile_use_own_symbols(profile);
    profile->target.heap_target.sample_bytes = tracing->context->settings->heap_sample_bytes;
    memcpy(profile->name, (const char *)family->arena.shared->name, sizeof profile->name - 1);
    heap_profile_emit_beginning(profile, &tracing->profiles,
                                CLAMP(began_ns, 0, collector_now_ns(tracing->context)), out);
    member->residency = residency_open(member->pid);
}

static void tell_full_table(struct launched *self)
{
    if (self->has_told_full_table)
        return;
    self->has_told_full_table = true;
    fact_put_note(&self->tracing->notes, NOTE_HEAP,
                  "The table of heaps is full, so some of the command's children are left out. It "
                  "holds %d that run, and the first %d that ended within one refresh.",
                  RUNNING_LIMIT, BRIEF_LIMIT);
}

static bool deserves_profile(struct launched *self, const struct family_member *member,
                             bool has_ended)
{
    if (member->was_replaced) /* a shell or a wrapper, on its way to the real program */
        return false;
    if (member->pid == self->command_pid ||
        (self->tracing->profiles.room_bytes > 0 &&
         (has_ended ? self->brief_count++ < BRIEF_LIMIT : self->running_count < RUNNING_LIMIT)))
        return true;
    tell_full_table(self);
    return false;
}

static void take_sample(struct launched *self, struct process_family *family,
                        struct family_member *member, bool has_ended, struct batch *out)
{
    struct heap_profile *profile = member->profile;
    bool is_over = has_ended || member->was_replaced;
    arena_read_log(&family->arena, &member->log, profile, self->finder);
    if (is_over)
        residency_estimate(member->residency, &member->log.mappings, profile);
    else
        residency_update(member->residency, &member->log.mappings, profile,
                         self->residency_deadline_ns);
    if (residency_saw_second_libc(member->residency))
        heap_profile_warn(profile,
                          "A plug-in that was loaded with dlmopen has a heap of its own, which is "
                          "not seen. Attaching as root with --pid sees it.");
    if (is_over)
        heap_profile_end(profile, HEAP_ENDED, false,
                         member->was_replaced ? "It went on as another program."
                         : expectations_include(&self->expectations, member->pid)
                             ? "It ended, or went on as another program."
                             : "The process ended.");
    heap_profile_emit(profile, &self->tracing->profiles, collector_now_ns(self->tracing->context),
                      out);
    finder_request_all(self->finder, &self->tracing->profiles.unnamed);
    if (is_over)
        finder_forget(self->finder, profile->symbol_pid);
}

/* Not every way of running a program leaves a note. */
static void notice_replacement(struct launched *self, const struct process_family *family,
                               struct family_member *member, const struct process_stat *stat)
{
    if (member->was_replaced ||
        (!family->is_deserted &&
         (!stat->stack_end || stat->stack_end == family->arena.shared->stack_end)))
        return;
    member->was_replaced = true;
    if (!expectations_include(&self->expectations, member->pid))
        expectations_add(&self->expectations,
                         (struct expected_program){.pid = member->pid,
                                                   .is_itself = true,
                                                   .since_hrtime_ns = uv_hrtime()});
}

/* Returns whether it may still write to its log. */
static bool read_member(struct launched *self, struct process_family *family,
                        struct family_member *member, struct batch *out)
{
    struct process_stat stat;
    if (member->is_unplaced)
        return !family->is_deserted;
    bool has_ended = !member->start_ticks || !procfs_read_stat(member->pid, &stat) ||
                     stat.start_ticks != member->start_ticks;
    if (!has_ended)
        notice_replacement(self, family, member, &stat);
    if (!member->profile && !member->is_left_out) {
        member->is_left_out = !deserves_profile(self, member, has_ended);
        if (!member->is_left_out)
            open_profile(self, family, member, out);
    }
    if (member->profile)
        take_sample(self, family, member, has_ended, out);
    self->running_count += member->profile && !has_ended && !member->was_replaced;
    return !has_ended && !member->was_replaced;
}

static void close_member(struct process_family *family, struct family_member *member, bool is_over)
{
    arena_close_log(&family->arena, &member->log, is_over);
    if (member->residency)
        residency_close(member->residency);
}

static void close_family(struct process_family *family)
{
    ARRAY_EACH (member, &family->members)
        close_member(family, member, false);
    arena_close(&family->arena);
    ARRAY_FREE(&family->members);
    free(family);
}

static void read_family(struct launched *self, struct process_family *family, struct batch *out)
{
    size_t kept = 0;
    ARRAY_EACH (member, &family->members) {
        if (read_member(self, family, member, out))
            family->members.items[kept++] = *member;
        else
            close_member(family, member, true);
    }
    family->members.count = kept;
    if (family->arena.shared->lacks_pieces)
        tell_full_table(self);
}

/* A program is noted before it announces itself, so the notes are read after the announcements. A
 * family is judged deserted before either, so that nothing of it is missed. */
static void catch_up(struct launched *self)
{
    uint64_t now_ticks = procfs_now_ticks();
    size_t old_count = self->families.count;
    ARRAY_EACH (family, &self->families)
        (*family)->is_deserted = arena_is_deserted(&(*family)->arena);
    self->search_count = 0;
    bool is_whole = admit_families(self);
    self->heard_ticks = now_ticks;
    for (size_t i = 0; i < self->families.count; i++) {
        struct process_family *family = self->families.items[i];
        if (i >= old_count)
            mark_replaced(self, family->head_pid, i);
        admit_members(self, family);
        read_exec_notes(self, family);
    }
    const struct announcement *refused = NULL;
    ARRAY_EACH (announcement, &self->heard) {
        expectations_withdraw(&self->expectations, announcement->pid, announcement->program);
        if (announcement->obstacle != OBSTACLE_NONE) {
            refused = announcement;
            mark_replaced(self, refused->pid, self->families.count);
        }
    }
    if (refused)
        expectations_report_obstacle(self->tracing, refused->pid, refused->program,
                                     refused->obstacle);
    if (!is_whole) {
        expectations_free(&self->expectations);
        fact_put_note(&self->tracing->notes, NOTE_HEAP,
                      "Some of the command's children are left out: waketop needs a descriptor for "
                      "each, and has run out. Raise its limit with ulimit -n.");
    }
}

static void read_families(struct launched *self, struct batch *out)
{
    size_t kept = 0;
    catch_up(self);
    self->running_count = 0;
    self->residency_deadline_ns = uv_hrtime() + RESIDENCY_WAIT_NS;
    ARRAY_EACH (family, &self->families) {
        read_family(self, *family, out);
        if ((*family)->is_deserted)
            close_family(*family);
        else
            self->families.items[kept++] = *family;
    }
    self->families.count = kept;
    mark_replaced(self, expectations_explain_overdue(&self->expectations), kept);
}

void launched_poll(struct launched *self, struct batch *out)
{
    struct tracing *tracing = self->tracing;
    int64_t wait_ns = tracing->is_ending ? LAST_FINDER_WAIT_NS : FINDER_WAIT_NS;
    if (tracing->context->refreshed)
        read_families(self, out);
    finder_deliver(self->finder, tracing->context->refreshed ? wait_ns : 0, &tracing->notes);
}

void launched_close(struct launched *self)
{
    finder_close(self->finder);
    ARRAY_EACH (family, &self->families)
        close_family(*family);
    listener_close(&self->listener);
    expectations_free(&self->expectations);
    ARRAY_FREE(&self->families);
    ARRAY_FREE(&self->heard);
    free(self->environment);
    free(self);
}
