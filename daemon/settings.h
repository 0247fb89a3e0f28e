/* The daemon's settings. One table defines each one's flag, environment variable, default and help. */
#pragma once
#include "server/server.h"
#include <limits.h>
#include <stdio.h>

typedef struct {
    server_settings server;
    bool quiet, help, version, has_geom, has_order;
    char address[MAX_ADDRESS], cache_directory[PATH_MAX - 128];
} settings;

/* A flag comes before the environment, and that before the default. */
quarkd_status settings_read(settings *, int argc, char **argv, quarkd_error *);

void settings_print_help(FILE *);
