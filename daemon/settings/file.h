/* The configuration file: a YAML mapping from keys to values, in which `users` maps names to more of those. */
#pragma once
#include "contract.h"

/* It is given the daemon's keys first, and then each user's. A list comes as its items with commas between them. */
typedef struct {
    quarkd_status (*set)(void *context, bool of_user, const char *key, const char *value, quarkd_error *);
    quarkd_status (*begin_user)(void *context, const char *name, quarkd_error *);
    void *context;
} config_visitor;

/* An error starts with the file and the line. */
quarkd_status config_file_read(const char *path, const config_visitor *, quarkd_error *);
