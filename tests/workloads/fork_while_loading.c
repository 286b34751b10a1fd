/* One thread keeps loading and unloading a library while the main thread forks. Each child only
 * allocates and exits. A child may inherit the loader's lock held, which is harmless until
 * something in it calls dl_iterate_phdr.
 *
 * Right answer: it prints "0 of 2000 children hung" and exits with 0, as it does alone. It gives up
 * after three children have hung for two seconds each.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void *volatile latest;

static void *reload(void *unused)
{
    for (;;) {
        void *library = dlopen("libresolv.so.2", RTLD_NOW);
        if (!library)
            _exit(2);
        dlclose(library);
    }
    return unused;
}

int main(void)
{
    pthread_t loader;
    int forks = 0, hung = 0, status;
    pthread_create(&loader, NULL, reload, NULL);
    for (; forks < 2000 && hung < 3; forks++) {
        if (fork() == 0) {
            alarm(2);
            for (int i = 0; i < 10; i++)
                latest = malloc(100000);
            _exit(0);
        }
        wait(&status);
        hung += WIFSIGNALED(status);
    }
    dprintf(STDOUT_FILENO, "%d of %d children hung\n", hung, forks);
    _exit(hung > 0);
}
