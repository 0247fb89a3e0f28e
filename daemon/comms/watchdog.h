/* A thread that ends the service when a rank falls silent.
 *
 * Each rank sends a heartbeat to the next. That does not wait for the engine, so a slow rank is not taken for a lost
 * one, and it does not rely on the launcher to notice. The beats are UDP datagrams, because a second thread in MPI
 * would need MPI_THREAD_MULTIPLE, for which Open MPI gives up a UCX that lacks it, and a CUDA context of its own. */
#pragma once
#include "comms/network.h"

typedef struct watchdog watchdog;

/* Both are collective. The first gives NULL if the thread cannot be started. */
watchdog *watchdog_create(network *world, int patience_seconds);
void watchdog_destroy(watchdog *);

/* The thread changes this word at each of its looks, so that a kernel can tell that the host is alive. */
void watchdog_set_pulse(watchdog *, unsigned *pulse);
