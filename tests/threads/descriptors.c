/* Two threads that use one descriptor's number, for ThreadSanitizer to judge. With `reused` the
 * number is another file's by then, and with `raced` it is closed under its reader. */
#include "sources/files/io.h"

#include <fcntl.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

struct reader {
    uv_file file;
    bool closes;
    atomic_int used; /* the number; relaxed, so that nothing orders the two threads */
};

static void read_once(void *context)
{
    struct reader *reader = context;
    uv_file file = reader->file;
    char byte;
    io_read(file, AT_CURRENT_POSITION, &byte, 1);
    if (reader->closes)
        io_close(file);
    atomic_store_explicit(&reader->used, file, memory_order_relaxed);
}

int main(int count, char **words)
{
    bool is_reused = count == 2 && strcmp(words[1], "reused") == 0;
    struct reader reader = {io_open_for_reading("/dev/zero"), is_reused, -1};
    uv_thread_t thread;
    if (reader.file < 0 || uv_thread_create(&thread, read_once, &reader) != 0)
        return 1;
    int number;
    while ((number = atomic_load_explicit(&reader.used, memory_order_relaxed)) < 0)
        sched_yield();
    bool is_closed = is_reused
                         ? openat(AT_FDCWD, "/dev/null", O_RDONLY) == number && close(number) == 0
                         : io_close(number) == 0;
    uv_thread_join(&thread);
    return is_closed ? 0 : 1;
}
