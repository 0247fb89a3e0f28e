/* The daemon's log: one line per event on standard error. */
#pragma once
#include <stdbool.h>

/* Control characters become spaces, so that nobody's text can forge a line. */
__attribute__((format(printf, 1, 2))) void log_fatal(const char *format, ...);
__attribute__((format(printf, 1, 2))) void log_warning(const char *format, ...);
__attribute__((format(printf, 1, 2))) void log_info(const char *format, ...);

/* Logs sessions and similar details, which only a verbose log has. */
__attribute__((format(printf, 1, 2))) void log_detail(const char *format, ...);

typedef enum { LOG_FATAL, LOG_WARNINGS, LOG_EVENTS, LOG_DETAILS } log_level;

/* If standard error is the journal, lines carry its priorities in place of the program's name. */
void log_open(log_level);
