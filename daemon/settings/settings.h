/* The daemon's settings. One table defines each one's flag, environment variable, key, default and help. */
#pragma once
#include "server/server.h"
#include <limits.h>
#include <stdio.h>

typedef struct {
    server_settings server;
    bool quiet, verbose, check, probe, help, version, has_geom, has_order;
    char config[PATH_MAX], cache_directory[PATH_MAX - 128];
    user_limits *limits, unused_limits; /* those being read */
} settings;

/* A flag comes before the environment, that before the file, and that before the default. On success the
 * caller frees the policy. */
quarkd_status settings_read(settings *, int argc, char **argv, quarkd_error *);

/* Logs a line for each QUDA_ variable that has no effect. */
void settings_note_unused(void);

void settings_print_help(FILE *);
