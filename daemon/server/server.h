/* The daemon's main loop: it claims the address, starts the engine, and serves until it is told to stop. */
#pragma once
#include "engine/engine.h"
#include "server/listeners.h"

#include <signal.h>

typedef struct {
    char address[MAX_ADDRESS];
    listeners listeners;
    policy policy; /* SIGHUP replaces it with what `reread` gives */
    quarkd_status (*reread)(void *context, policy *, quarkd_error *);
    void *reread_context;
    int drain_seconds;
    char speaking_ranks[256]; /* with commas, or -1 for all; the others log only warnings */
    void (*greet)(void);      /* called on each of those, once it knows its rank */
    bool stop_with_input;     /* stop when standard input closes, as a private daemon does */
    engine_settings engine;
} server_settings;

/* Blocks SIGTERM, SIGINT and SIGHUP in this thread and those it starts, and returns that set. NVRTC installs handlers
 * that end the process while it compiles, so no thread may take them. The server reads them from a descriptor. */
sigset_t server_block_signals(void);

/* Returns QUARKD_OK after a clean stop by SIGTERM or SIGINT, to this rank or another. It prints any failure. */
quarkd_status server_run(server_settings *, quarkd_error *);
