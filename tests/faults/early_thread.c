/* Gives faulty-quarkd a thread that starts before main, as OpenBLAS's do. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static void *idle(void *unused)
{
    for (;;)
        pause();
    return NULL;
}

__attribute__((constructor)) static void start_early(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, idle, NULL) != 0 || pthread_detach(thread) != 0)
        abort();
}
