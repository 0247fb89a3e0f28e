/* A daemon that one session starts for itself. */
#pragma once
#include "contract.h"

#include <sys/types.h>

typedef struct {
    pid_t pid; /* 0 if the daemon is not ours */
    int lifeline;
    int restarts; /* since it last answered */
    char **arguments;
    char directory[MAX_ADDRESS];
} private_daemon;

quarkd_status private_daemon_start(private_daemon *, const char *program, const char *const *flags, char *address,
                                   quarkd_error *);
bool private_daemon_alive(private_daemon *);
/* Starts the daemon again if it has died. */
quarkd_status private_daemon_revive(private_daemon *, quarkd_error *);
void private_daemon_stop(private_daemon *);
