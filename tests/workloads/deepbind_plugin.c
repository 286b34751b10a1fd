/* A plug-in is loaded with RTLD_DEEPBIND, so its malloc and free bind straight to the C library.
 * The host hands it messages, which it frees. The plug-in has a leak of its own; the host has none.
 * Built with NEW_NAMESPACE, it uses dlmopen. The plug-in then has a C library and a heap of its
 * own, so the host frees the messages. Either looks for deepbind_plugin.so in the current folder.
 *
 * Right answer: remember holds 400 blocks of 20,000 bytes (8,000,000 bytes), and make_message holds
 * nothing. Failing that, a remark says that a library bypasses the tracer. Blaming make_message is
 * wrong.
 */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef PLUGIN
static void *volatile latest;

__attribute__((noinline)) static void remember(void)
{
    latest = malloc(20000);
    memset(latest, 1, 20000);
}

void consume(void *message)
{
    free(message);
    remember();
}
#else
__attribute__((noinline)) static void *make_message(void)
{
    return memset(malloc(5000), 1, 5000);
}

int main(void)
{
#ifdef NEW_NAMESPACE
    void *plugin = dlmopen(LM_ID_NEWLM, "./deepbind_plugin.so", RTLD_NOW);
#else
    void *plugin = dlopen("./deepbind_plugin.so", RTLD_NOW | RTLD_DEEPBIND);
#endif
    if (!plugin)
        return 1;
    void (*consume)(void *) = (void (*)(void *))dlsym(plugin, "consume");
    for (int i = 0; i < 400; i++) {
#ifdef NEW_NAMESPACE
        free(make_message());
        consume(NULL);
#else
        consume(make_message());
#endif
        usleep(10000);
    }
}
#endif
