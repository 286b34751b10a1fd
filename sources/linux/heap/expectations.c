#include "sources/linux/heap/expectations.h"

#include "decode/support/text.h"
#include "sources/linux/heap/obstacles.h"
#include "sources/linux/procfs.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

/* By the first, a program has nearly always announced itself. With no cause to be seen, it has
 * until the second. */
#define OVERDUE_NS (500 * NS_PER_MS)
#define TIMEOUT_NS (3 * NS_PER_S)

/* The kernel keeps this much of a program's name. */
enum { EXPECTED_LIMIT = 8192, EXAMINED_AT_ONCE = 4, KERNEL_NAME_LENGTH = 15 };
enum { SAME_PROCESS = 1, SAME_NAME = 2 };

/* Of as much as an announcement holds. */
static uint64_t hash_name(const char *name)
{
    char start[NAME_BYTES] = "";
    memcpy(start, name, strnlen(name, sizeof start - 1));
    return hash_text(0, start);
}

static int fitness(const struct expected_program *program, uint32_t pid, uint64_t name_hash)
{
    return (program->pid == pid ? SAME_PROCESS : 0) +
           (program->path && program->name_hash == name_hash ? SAME_NAME : 0);
}

void expectations_add(struct expectations *self, struct expected_program program)
{
    const char *name = program.path ? program_name(program.path) : "";
    bool is_loader = text_starts_with(name, "ld-linux") || strcmp(name, "ld.so") == 0;
    if (is_loader || self->programs.count == EXPECTED_LIMIT) /* ldd has it only list libraries */
        return;
    program.name_hash = hash_name(name);
    /* Another library's execv may call execve, which makes a second note of one program. */
    for (size_t i = 0; i < self->programs.count; i++)
        if (fitness(&self->programs.items[i], program.pid, program.name_hash) ==
            SAME_NAME + SAME_PROCESS)
            return;
    program.path = text_duplicate(program.path);
    program.folder = text_duplicate(program.folder);
    *ARRAY_PUSH(&self->programs) = program;
}

static void drop(struct expectations *self, size_t at)
{
    free(self->programs.items[at].path);
    free(self->programs.items[at].folder);
    ARRAY_REMOVE(&self->programs, at, 1);
}

void expectations_withdraw(struct expectations *self, uint32_t pid, const char *name)
{
    size_t found = 0;
    int best = 0;
    uint64_t name_hash = hash_name(name);
    /* A process may be seen to run another program before the note of that is read. */
    for (size_t i = self->programs.count; i-- > 0;)
        if (!self->programs.items[i].path && self->programs.items[i].pid == pid)
            drop(self, i);
    for (size_t i = 0; i < self->programs.count && best < SAME_NAME + SAME_PROCESS; i++) {
        int fit = fitness(&self->programs.items[i], pid, name_hash);
        found = fit > best ? i : found;
        best = MAX(best, fit);
    }
    if (best > 0)
        drop(self, found);
}

bool expectations_include(const struct expectations *self, uint32_t pid)
{
    ARRAY_EACH (program, &self->programs)
        if (program->pid == pid)
            return true;
    return false;
}

void expectations_report_obstacle(struct tracing *tracing, uint32_t pid, const char *name,
                                  enum obstacle obstacle)
{
    char cause[TEXT_LIMIT_BYTES] = "";
    text_append(cause, sizeof cause, "%.63s %s", name[0] ? name : "it", obstacle_text(obstacle));
    tracing_refuse(tracing, pid, cause);
}

static bool runs_program(uint32_t pid, const void *context)
{
    const struct expected_program *program = context;
    struct process_stat stat;
    return procfs_read_stat(pid, &stat) &&
           (program->is_itself ||
            ((pid == program->pid || stat.parent_pid == program->pid) &&
             strncmp(stat.name, program_name(program->path), KERNEL_NAME_LENGTH) == 0));
}

/* The file that the process runs is surer than its name, and is a script's interpreter. */
static enum obstacle find_obstacle(const struct expectations *self,
                                   const struct expected_program *program, uint32_t runner,
                                   bool *is_renamed)
{
    char running[32];
    snprintf(running, sizeof running, "/proc/%u/exe", (unsigned)runner);
    bool is_seen = runner && access(running, F_OK) == 0;
    enum obstacle obstacle =
        is_seen || program->path
            ? obstacle_in_program(is_seen ? running : program->path, program->folder, is_renamed)
            : OBSTACLE_NONE;
    if (obstacle == OBSTACLE_NONE && program->lacks_environment)
        return OBSTACLE_ENVIRONMENT;
    return obstacle == OBSTACLE_NONE && runner ? obstacle_in_process(runner, self->library_path)
                                               : obstacle;
}

/* Returns whether it is settled. */
static bool explain(struct expectations *self, const struct expected_program *program,
                    int64_t age_ns, uint32_t *runner)
{
    struct process_stat stat = {0};
    bool is_renamed = false;
    *runner = runs_program(program->pid, program) ? program->pid
              : program->is_itself                ? 0
                                                  : procfs_find(runs_program, program);
    enum obstacle obstacle = find_obstacle(self, program, *runner, &is_renamed);
    bool may_yet_come = *runner || procfs_read_stat(program->pid, &stat);
    if (obstacle == OBSTACLE_NONE && !is_renamed) {
        if (may_yet_come && age_ns < TIMEOUT_NS)
            return false;
        obstacle = *runner ? OBSTACLE_UNKNOWN : OBSTACLE_UNSEEN;
    }
    if (*runner)
        procfs_read_stat(*runner, &stat);
    const char *name = program->path ? program_name(program->path) : stat.name;
    if (obstacle != OBSTACLE_NONE && (*runner || program->is_itself))
        expectations_report_obstacle(self->tracing, *runner ? *runner : program->pid, name,
                                     obstacle);
    else if (obstacle != OBSTACLE_NONE)
        fact_put_note(&self->tracing->notes, NOTE_HEAP,
                      "Cannot trace the heap of what process %u ran: %.63s %s",
                      (unsigned)program->pid, name, obstacle_text(obstacle));
    return true;
}

/* Each note replaces the last, so once one is told, the others that are as old go untold. */
uint32_t expectations_explain_overdue(struct expectations *self)
{
    uint32_t runner = 0;
    size_t notes_before = self->tracing->notes.count, examined = 0;
    for (size_t at = 0; at < self->programs.count;) {
        const struct expected_program *program = &self->programs.items[at];
        int64_t age_ns = (int64_t)(uv_hrtime() - program->since_hrtime_ns);
        bool has_told = self->tracing->notes.count > notes_before;
        bool is_due = age_ns >= OVERDUE_NS || self->tracing->is_ending;
        if (is_due && (has_told ||
                       (examined++ < EXAMINED_AT_ONCE && explain(self, program, age_ns, &runner))))
            drop(self, at);
        else
            at++;
    }
    return self->tracing->notes.count > notes_before ? runner : 0;
}

void expectations_free(struct expectations *self)
{
    while (self->programs.count > 0)
        drop(self, self->programs.count - 1);
    ARRAY_FREE(&self->programs);
}
