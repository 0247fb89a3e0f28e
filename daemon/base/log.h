/* The daemon's log: one line per event on standard error. */
#pragma once
#include <stdbool.h>

/* Control characters become spaces, so that nobody's text can forge a line. */
__attribute__((format(printf, 1, 2))) void log_warning(const char *format, ...);
__attribute__((format(printf, 1, 2))) void log_info(const char *format, ...);

void log_set_quiet(bool quiet);
