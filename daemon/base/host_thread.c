#include "base/host_thread.h"

static void *run(void *context)
{
    host_thread *t = context;
    t->succeeded = t->work(t->context);
    t->finished = true;
    return NULL;
}

void host_thread_start(host_thread *t, bool (*work)(void *), void *context)
{
    t->work = work;
    t->context = context;
    t->finished = false;
    if (!(t->started = pthread_create(&t->thread, NULL, run, t) == 0))
        run(t);
}

void host_thread_join(host_thread *t)
{
    if (t->started)
        pthread_join(t->thread, NULL);
    t->started = false;
}
