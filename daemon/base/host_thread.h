/* Runs a long computation on the host beside the engine's thread, which polls `finished`. */
#pragma once
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

typedef struct {
    bool (*work)(void *context);
    void *context;
    pthread_t thread;
    bool started;
    bool succeeded; /* This is what `work` has returned. Read it only once `finished` is set. */
    atomic_bool finished;
} host_thread;

/* If no thread can be started, this does the work itself. */
void host_thread_start(host_thread *, bool (*work)(void *), void *context);

/* Waits for the thread to end. It does nothing if none is running. */
void host_thread_join(host_thread *);
