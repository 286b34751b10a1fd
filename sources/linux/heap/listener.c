#include "sources/linux/heap/listener.h"

#include "sources/thread.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* While waketop is suspended the backlog fills, so it is half the usual limit on descriptors. */
enum { BACKLOG = 512, HEARD_LIMIT = 16 * 1024, SILENT_CALLER_LIMIT = 256, REST_MS = 100 };

static bool make_word(char word[WORD_LENGTH + 1])
{
    uint8_t bytes[WORD_LENGTH / 2];
    if (uv_random(NULL, NULL, bytes, sizeof bytes, 0, NULL) != 0)
        return false;
    for (size_t i = 0; i < sizeof bytes; i++)
        snprintf(word + 2 * i, 3, "%02x", bytes[i]);
    return true;
}

/* Returns whether the caller is done with. */
static bool hear(struct listener *self, int caller)
{
    struct shared_message content;
    int file = -1;
    struct ucred peer;
    /* Room for exactly one descriptor: the kernel closes any others. */
    _Alignas(struct cmsghdr) char control[CMSG_LEN(sizeof file)];
    struct msghdr message = {.msg_iov = &(struct iovec){&content, sizeof content},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    ssize_t length = recvmsg(caller, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    /* The kernel tells of the end first if the message comes, and its sender leaves, meanwhile. */
    if (length == 0) {
        message.msg_controllen = sizeof control;
        length = recvmsg(caller, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    }
    if (length < 0)
        return errno != EAGAIN;
    const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    if (header && header->cmsg_type == SCM_RIGHTS && header->cmsg_len == sizeof control)
        memcpy(&file, CMSG_DATA(header), sizeof file);
    if (length == sizeof content && memcmp(content.key, self->key, WORD_LENGTH) == 0 &&
        content.obstacle < OBSTACLE_COUNT &&
        getsockopt(caller, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0) {
        struct announcement announcement = {(uint32_t)peer.pid, peer.uid, peer.gid,
                                            content.obstacle,   "",       file};
        memcpy(announcement.program, content.program, NAME_BYTES - 1);
        bool has_room = self->heard.count < HEARD_LIMIT && !(message.msg_flags & MSG_CTRUNC);
        self->is_overrun |= !has_room;
        if (has_room) {
            *ARRAY_PUSH(&self->heard) = announcement;
            return true;
        }
    }
    if (file >= 0)
        close(file);
    return true;
}

static void hear_callers(struct listener *self)
{
    size_t kept = 0;
    for (size_t i = 0; i < self->callers.count; i++) {
        int *caller = &self->callers.items[i];
        if (hear(self, *caller) || kept == SILENT_CALLER_LIMIT)
            close(*caller);
        else
            self->callers.items[kept++] = *caller;
    }
    self->callers.count = kept;
}

/* With the lock held. Returns false when no descriptor is left for a caller. The earlier callers
 * are heard before each new one, which may be the next program of the same process. */
static bool hear_all(struct listener *self)
{
    hear_callers(self);
    for (int heard = 0; heard < 2 * BACKLOG; heard++) {
        int caller = accept4(self->socket, NULL, NULL, SOCK_CLOEXEC);
        if (caller < 0)
            return errno != EMFILE && errno != ENFILE;
        *ARRAY_PUSH(&self->callers) = caller;
        hear_callers(self);
    }
    return true;
}

static void listen_on(void *context)
{
    struct listener *self = context;
    struct pollfd files[2 + SILENT_CALLER_LIMIT] = {{self->stop_file, POLLIN, 0},
                                                    {self->socket, POLLIN, 0}};
    uv_sem_wait(&self->begun);
    while (!files[0].revents) {
        uv_mutex_lock(&self->lock);
        bool has_room = hear_all(self);
        size_t count = 2;
        ARRAY_EACH (caller, &self->callers)
            files[count++] = (struct pollfd){*caller, POLLIN, 0};
        uv_mutex_unlock(&self->lock);
        poll(files, has_room ? count : 1, has_room ? -1 : REST_MS);
    }
}

static bool open_socket(int *file, const char *name, size_t length, int backlog)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
    memcpy(address.sun_path + 1, name, length);
    *file = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return *file >= 0 && bind(*file, (struct sockaddr *)&address, size) == 0 &&
           listen(*file, backlog) == 0;
}

bool listener_open(struct listener *self, struct fault *fault)
{
    if (uv_mutex_init(&self->lock) != 0 || uv_sem_init(&self->begun, 0) != 0)
        abort();
    self->socket = self->tickets = -1;
    self->stop_file = eventfd(0, EFD_CLOEXEC);
    if (self->stop_file < 0 || !make_word(self->name) || !make_word(self->key) ||
        !open_socket(&self->socket, self->name, WORD_LENGTH, BACKLOG) ||
        !open_socket(&self->tickets, self->name, TICKETS_NAME_LENGTH, TICKET_COUNT - 1))
        return fault_set(fault, "there is no socket for it to report to (%s).", strerror(errno));
    self->has_thread = thread_start(&self->thread, listen_on, self, "hear from it", fault);
    return self->has_thread || fault_set(fault, "%s.", fault->text);
}

void listener_begin(struct listener *self)
{
    uv_sem_post(&self->begun);
}

bool listener_take(struct listener *self, struct announcements *list)
{
    struct announcements spare = {list->items, 0, list->capacity};
    uv_mutex_lock(&self->lock);
    bool is_whole = hear_all(self) && !self->is_overrun;
    self->is_overrun = false;
    *list = self->heard;
    self->heard = spare;
    uv_mutex_unlock(&self->lock);
    return is_whole;
}

void listener_close(struct listener *self)
{
    if (self->has_thread) {
        listener_begin(self);
        eventfd_write(self->stop_file, 1);
        uv_thread_join(&self->thread);
    }
    ARRAY_EACH (caller, &self->callers)
        close(*caller);
    ARRAY_EACH (announcement, &self->heard)
        if (announcement->arena_file >= 0)
            close(announcement->arena_file);
    if (self->socket >= 0)
        close(self->socket);
    if (self->tickets >= 0)
        close(self->tickets);
    if (self->stop_file >= 0)
        close(self->stop_file);
    uv_sem_destroy(&self->begun);
    uv_mutex_destroy(&self->lock);
    ARRAY_FREE(&self->callers);
    ARRAY_FREE(&self->heard);
}
