#include "sources/linux/heap/listener.h"

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>
#include <uv.h>

enum { BACKLOG = 4096, SILENT_CALLER_LIMIT = 256 };

static bool make_word(char word[WORD_LENGTH + 1])
{
    uint8_t bytes[WORD_LENGTH / 2];
    if (uv_random(NULL, NULL, bytes, sizeof bytes, 0, NULL) != 0)
        return false;
    for (size_t i = 0; i < sizeof bytes; i++)
        snprintf(word + 2 * i, 3, "%02x", bytes[i]);
    return true;
}

bool listener_open(struct listener *self)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    self->socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (self->socket < 0 || !make_word(self->name) || !make_word(self->key))
        return false;
    memcpy(address.sun_path + 1, self->name, WORD_LENGTH);
    return bind(self->socket, (struct sockaddr *)&address,
                offsetof(struct sockaddr_un, sun_path) + 1 + WORD_LENGTH) == 0 &&
           listen(self->socket, BACKLOG) == 0;
}

/* Returns whether the caller is done with. */
static bool hear(const struct listener *self, int caller, struct announcement_sink sink)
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
    if (length < 0)
        return errno != EAGAIN;
    const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    if (header && header->cmsg_type == SCM_RIGHTS && header->cmsg_len == sizeof control)
        memcpy(&file, CMSG_DATA(header), sizeof file);
    if (length == sizeof content && memcmp(content.key, self->key, WORD_LENGTH) == 0 &&
        content.obstacle < OBSTACLE_COUNT &&
        getsockopt(caller, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0) {
        struct announcement announcement = {(uint32_t)peer.pid, peer.uid, content.obstacle, "",
                                            file};
        memcpy(announcement.program, content.program, NAME_BYTES - 1);
        sink.take(sink.context, &announcement);
    }
    if (file >= 0)
        close(file);
    return true;
}

void listener_hear(struct listener *self, struct announcement_sink sink)
{
    size_t kept = 0;
    for (size_t i = 0; i < self->callers.count; i++) {
        int *caller = &self->callers.items[i];
        if (hear(self, *caller, sink))
            close(*caller);
        else
            self->callers.items[kept++] = *caller;
    }
    self->callers.count = kept;
    for (int caller, heard = 0;
         heard++ < BACKLOG && (caller = accept4(self->socket, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        if (hear(self, caller, sink) || self->callers.count == SILENT_CALLER_LIMIT)
            close(caller);
        else
            *ARRAY_PUSH(&self->callers) = caller;
    }
}

void listener_close(struct listener *self)
{
    ARRAY_EACH (caller, &self->callers)
        close(*caller);
    if (self->socket >= 0)
        close(self->socket);
    ARRAY_FREE(&self->callers);
}
