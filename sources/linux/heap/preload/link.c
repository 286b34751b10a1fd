#include "sources/linux/heap/preload/link.h"

#include "sources/linux/heap/preload/copies.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

enum { FEWEST_PIECES = 16, ADDRESS_SPACE_SHARE = 32 };

extern void *__libc_stack_end; /* NOLINT(bugprone-reserved-identifier) */

static const char *words;
static unsigned long waketop_surroundings;

/* With the calls that the loader has just made, which any filter must have allowed. */
static bool is_confined_beyond(unsigned long confinement)
{
    static char status[STATUS_BYTES];
    int file = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return true;
    ssize_t length = read(file, status, sizeof status - 1);
    close(file);
    return length <= 0 || length == sizeof status - 1 || confinement_of(status) > confinement;
}

bool link_configure(char *const *environment)
{
    enum { WORDS_LENGTH = 2 * (WORD_LENGTH + 1) };
    for (; environment && *environment && !words; environment++)
        if (is_setting_entry(*environment))
            words = *environment + sizeof PRELOAD_VARIABLE;
    if (!words || strlen(words) <= WORDS_LENGTH || getauxval(AT_SECURE))
        return false;
    char *rest;
    setup.sample_bytes = strtoul(words + WORDS_LENGTH, &rest, 10);
    unsigned long confinement = strtoul(rest, &rest, 10);
    waketop_surroundings = strtoul(rest, NULL, 10);
    return !is_confined_beyond(confinement);
}

/* Negative when waketop is gone, or the socket's backlog is full. */
static int call_waketop(size_t name_length)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path + 1, words, name_length);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + name_length);
    int line = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (line < 0 || connect(line, (struct sockaddr *)&address, size) == 0)
        return line;
    close(line);
    return -1;
}

static bool take_ticket(void)
{
    int line = call_waketop(TICKETS_NAME_LENGTH);
    if (line >= 0)
        close(line);
    return line >= 0;
}

/* Without a file if that is negative. */
static bool announce(int line, int file, enum obstacle obstacle)
{
    struct shared_message content = {.obstacle = obstacle};
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof file)] = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){&content, sizeof content},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    header->cmsg_len = CMSG_LEN(sizeof file);
    memcpy(CMSG_DATA(header), &file, sizeof file);
    message.msg_controllen *= file >= 0;
    memcpy(content.key, words + WORD_LENGTH + 1, WORD_LENGTH);
    strncpy(content.program, program_name((const char *)getauxval(AT_EXECFN)), NAME_BYTES - 1);
    return sendmsg(line, &message, MSG_NOSIGNAL) == sizeof content;
}

/* Growing a file past the limit on sizes would end the program with a signal. */
static uint32_t count_pieces(void)
{
    struct rlimit file_size, address_space;
    if (getrlimit(RLIMIT_FSIZE, &file_size) != 0 || getrlimit(RLIMIT_AS, &address_space) != 0)
        return 0;
    rlim_t room = MIN(file_size.rlim_cur, address_space.rlim_cur / ADDRESS_SPACE_SHARE);
    return (uint32_t)MIN((room - MIN(room, sizeof *setup.arena)) / PIECE_BYTES, PIECE_LIMIT);
}

static struct shared_arena *map_arena(int file, size_t size)
{
    if (ftruncate(file, (off_t)size) != 0 || fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK) != 0)
        return NULL;
    void *arena =
        (void *)syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0L);
    if (arena == MAP_FAILED)
        return NULL;
    madvise(arena, size, MADV_DONTDUMP);
    return arena;
}

void link_open(const char *name, enum obstacle obstacle)
{
    int line = call_waketop(WORD_LENGTH);
    if (line < 0)
        return;
    setup.piece_count = count_pieces();
    size_t size = sizeof *setup.arena + (size_t)setup.piece_count * PIECE_BYTES;
    int file = setup.piece_count < FEWEST_PIECES
                   ? -1
                   : memfd_create("waketop-heap", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    struct shared_arena *arena = file < 0 ? NULL : map_arena(file, size);
    if (arena) {
        arena->stack_end = (uintptr_t)__libc_stack_end;
        strncpy(arena->name, name, NAME_BYTES - 1);
        syscall(SYS_getcwd, arena->folder, sizeof arena->folder); /* the function may allocate */
        if (obstacle == OBSTACLE_NONE)
            copies_make(arena, file, own_surroundings() != waketop_surroundings, take_ticket);
    }
    if (announce(line, arena ? file : -1, arena || obstacle ? obstacle : OBSTACLE_LIMITS))
        setup.arena = arena;
    else if (arena)
        syscall(SYS_munmap, arena, size);
    if (file >= 0)
        close(file);
    close(line);
}
