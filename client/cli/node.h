/* What the commands on the node's users, jobs and fields share. */
#pragma once
#include "command.h"

/* These print a table, and report its rows. `shares` is NULL, or has each user's part of the device's recent time. */
void show_users(command *, const quarkd_survey *, const double *shares);
void show_jobs(command *, const quarkd_survey *, size_t most);

uint64_t counter_named(const quarkd_daemon_status *, const char *name);

/* Formats a size, for example as "1.5G". */
const char *format_bytes(uint64_t bytes, char text[16]);
