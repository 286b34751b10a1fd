#include "sources/linux/heap/preload/copies.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* What was built or unpacked just now may well be removed as soon as it has run. */
enum { FRESH_S = 600 };

struct copying {
    struct shared_arena *arena;
    int arena_file;
    bool is_apart, has_ticket;
    bool (*take_ticket)(void);
    uint32_t count, room_pieces;
};

static bool may_go(const struct copying *self, const char *path, bool is_program)
{
    const char *own_path = is_program ? setup.program_path : path;
    bool is_installed = is_system_path(own_path);
    struct stat status;
    struct timespec now;
    if ((is_installed && !is_program) || stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        (uint64_t)status.st_size > (uint64_t)self->room_pieces * PIECE_BYTES)
        return false;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    return self->is_apart || status.st_nlink == 0 ||
           (!is_installed && status.st_ctime > now.tv_sec - FRESH_S);
}

static void copy_file(struct copying *self, int file, uintptr_t base)
{
    off_t size = lseek(file, 0, SEEK_END);
    uint64_t pieces = ((uint64_t)size + PIECE_BYTES - 1) / PIECE_BYTES;
    if (size <= 0 || pieces > self->room_pieces)
        return;
    uint32_t first = setup.piece_count - (uint32_t)pieces;
    off_t place = (off_t)(sizeof *self->arena + (size_t)first * PIECE_BYTES);
    setup.piece_count = first; /* even if it fails: a log needs pieces that are zero */
    self->room_pieces -= (uint32_t)pieces;
    if (lseek(self->arena_file, place, SEEK_SET) == place &&
        sendfile(self->arena_file, file, &(off_t){0}, (size_t)size) == size)
        self->arena->copies[self->count++] = (struct shared_copy){base, first, (uint32_t)size};
}

static int consider(struct dl_phdr_info *module, size_t size, void *context)
{
    struct copying *self = context;
    struct dl_find_object found;
    bool is_program = extent_holds(setup.program, module->dlpi_phdr);
    const char *path = is_program ? "/proc/self/exe" : module->dlpi_name;
    (void)size;
    if (!strchr(path, '/') || extent_holds(setup.library, module->dlpi_phdr) ||
        _dl_find_object((void *)module->dlpi_phdr, &found) != 0 || !may_go(self, path, is_program))
        return 0;
    self->has_ticket = self->has_ticket || self->take_ticket();
    if (!self->has_ticket)
        return 1;
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file >= 0) {
        copy_file(self, file, is_program ? setup.program.start : extent_found(&found).start);
        close(file);
    }
    return self->count == COPY_LIMIT;
}

void copies_make(struct shared_arena *arena, int arena_file, bool is_apart,
                 bool (*take_ticket)(void))
{
    struct copying copying = {arena, arena_file, is_apart, .take_ticket = take_ticket,
                              .room_pieces = setup.piece_count / COPIES_SHARE};
    dl_iterate_phdr(consider, &copying);
}
