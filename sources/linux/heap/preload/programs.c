#include "sources/linux/heap/preload/programs.h"

#include "sources/linux/heap/preload/process.h"

#include <alloca.h>
#include <spawn.h>
#include <stdarg.h>
#include <unistd.h>

static struct {
    __typeof__(&execv) execv, execvp;
    __typeof__(&execve) execve, execvpe;
    __typeof__(&posix_spawn) posix_spawn, posix_spawnp;
} next;

void programs_find(void)
{
    if (next.posix_spawnp)
        return;
    FIND_NEXT(execv);
    FIND_NEXT(execvp);
    FIND_NEXT(execve);
    FIND_NEXT(execvpe);
    FIND_NEXT(posix_spawn);
    FIND_NEXT(posix_spawnp);
}

static bool passes_library_on(char *const *environment)
{
    bool preloads = false, has_setting = false;
    for (; environment && *environment; environment++) {
        preloads |= is_preload_entry(*environment);
        has_setting |= is_setting_entry(*environment);
    }
    return preloads && has_setting;
}

/* The path is volatile so that the test stays: the C library promises that it is never NULL, but
 * alone the program would only get an error. */
static void note_program(const char *volatile path, char *const *environment, bool has_failed)
{
    programs_find();
    if (!setup.arena || !path)
        return;
    uint32_t serial = ++setup.arena->exec_count;
    struct exec_note *note = &setup.arena->exec_notes[serial % EXEC_NOTE_COUNT];
    note->serial = 0;
    note->pid = process_id();
    note->at_ns = process_coarse_now_ns();
    note->has_failed = has_failed;
    note->lacks_environment = !passes_library_on(environment);
    strncpy(note->path, strlen(path) < sizeof note->path ? path : program_name(path),
            sizeof note->path - 1);
    note->serial = serial;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

#define NOTED(call, environment)                                                                   \
    note_program(name, environment, false);                                                        \
    int result = next.call;                                                                        \
    note_program(name, environment, true);                                                         \
    return result

EXPORTED int execv(const char *name, char *const words[])
{
    NOTED(execv(name, words), environ);
}

EXPORTED int execvp(const char *name, char *const words[])
{
    NOTED(execvp(name, words), environ);
}

EXPORTED int execve(const char *name, char *const words[], char *const environment[])
{
    NOTED(execve(name, words, environment), environment);
}

EXPORTED int execvpe(const char *name, char *const words[], char *const environment[])
{
    NOTED(execvpe(name, words, environment), environment);
}

/* A list of arguments cannot be passed on as one. Like the C library, this gathers it on the stack.
 */
#define LISTER(function, call)                                                                     \
    EXPORTED int function(const char *name, const char *first, ...)                                \
    {                                                                                              \
        va_list rest;                                                                              \
        size_t count = 1;                                                                          \
        va_start(rest, first);                                                                     \
        while (va_arg(rest, char *))                                                               \
            count++;                                                                               \
        va_end(rest);                                                                              \
        char **words = alloca((count + 1) * sizeof *words);                                        \
        words[0] = (char *)first;                                                                  \
        va_start(rest, first);                                                                     \
        for (size_t i = 1; i <= count; i++)                                                        \
            words[i] = va_arg(rest, char *);                                                       \
        int result = call;                                                                         \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }
LISTER(execl, execv(name, words))
LISTER(execlp, execvp(name, words))
LISTER(execle, execve(name, words, va_arg(rest, char **)))

#define SPAWNER(function)                                                                          \
    EXPORTED int function(pid_t *pid, const char *name, const posix_spawn_file_actions_t *actions, \
                          const posix_spawnattr_t *attributes, char *const words[],                \
                          char *const environment[])                                               \
    {                                                                                              \
        note_program(name, environment, false);                                                    \
        int error = next.function(pid, name, actions, attributes, words, environment);             \
        if (error)                                                                                 \
            note_program(name, environment, true);                                                 \
        return error;                                                                              \
    }
SPAWNER(posix_spawn)
SPAWNER(posix_spawnp)

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
