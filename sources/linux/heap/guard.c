#include "sources/linux/heap/guard.h"

#include "decode/support/text.h"
#include "sources/linux/heap/probe_set.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* The guard has its socket as standard input, and the maps from here on. */
enum { FIRST_MAP_FILE = 3, FIRST_SPARE_FILE = FIRST_MAP_FILE + PROBE_MAP_COUNT };

/* An order is answered with zero or a negative errno. Any shorter message only reassures. */
static void serve(struct probe_set *set)
{
    struct pollfd socket = {STDIN_FILENO, POLLIN, 0};
    struct probe_order order;
    while (poll(&socket, 1, GUARD_TIMEOUT_NS / NS_PER_MS) > 0) {
        ssize_t size = recv(STDIN_FILENO, &order, sizeof order, 0);
        if (size <= 0)
            return;
        order.path[sizeof order.path - 1] = '\0';
        if (size == sizeof order)
            send(STDIN_FILENO, &(int){probe_set_add(set, &order)}, sizeof(int), MSG_NOSIGNAL);
        else if (!probe_set_spare_children(set))
            return;
    }
}

/* It forks so that waketop has no child to wait for, and has another name than ours. */
_Noreturn void guard_run(void)
{
    struct probe_set set = {0};
    if (fork() != 0)
        _exit(0);
    prctl(PR_SET_NAME, "wt-guard");
    closefrom(FIRST_SPARE_FILE);
    for (int map = 0; map < PROBE_MAP_COUNT; map++)
        set.maps[map] = FIRST_MAP_FILE + map;
    serve(&set);
    close(STDIN_FILENO);
    probe_set_close(&set);
    _exit(0);
}

static int spawn_guard(int socket, const int maps[PROBE_MAP_COUNT])
{
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    int copies[PROBE_MAP_COUNT]; /* out of the way of the places that they are to take */
    int error = 0;
    pid_t child;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, socket, STDIN_FILENO);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
    for (int map = 0; map < PROBE_MAP_COUNT; map++) {
        copies[map] = fcntl(maps[map], F_DUPFD_CLOEXEC, FIRST_SPARE_FILE);
        error = copies[map] < 0 ? errno : error;
        posix_spawn_file_actions_adddup2(&files, copies[map], FIRST_MAP_FILE + map);
    }
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    error = error ? error
                  : posix_spawn(&child, "/proc/self/exe", &files, &attributes,
                                (char *[]){"wt-guard", GUARD_ARGUMENT, NULL}, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    for (int map = 0; map < PROBE_MAP_COUNT; map++)
        close(copies[map]);
    while (!error && waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
    return -error;
}

static int give_order(int guard, const struct probe_order *order)
{
    int error = 0;
    if (send(guard, order, sizeof *order, MSG_NOSIGNAL) != sizeof *order ||
        TEMP_FAILURE_RETRY(recv(guard, &error, sizeof error, 0)) != sizeof error)
        return -EPIPE;
    return error;
}

int guard_start(const struct probe_ring *ring, const struct probe_sites *sites,
                const struct probe_anchor *anchor)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return -errno;
    int error = spawn_guard(ends[1], ring->maps);
    close(ends[1]);
    for (size_t i = 0; i < sites->sites.count && !error; i++) {
        const struct probe_site *site = &sites->sites.items[i];
        struct probe_order order = {
            .offset = site->offset, .pid = anchor->pid, .tid = anchor->tid, .role = site->role};
        text_copy(order.path, sizeof order.path, sites->files.items[site->file].path);
        error = give_order(ends[0], &order);
    }
    if (error)
        close(ends[0]);
    return error ? error : ends[0];
}

bool guard_reassure(int guard)
{
    return send(guard, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT) == 1 || errno == EAGAIN;
}
