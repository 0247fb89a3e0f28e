#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static log_level wanted = LOG_EVENTS;
static bool to_journal;

static void write_line(log_level level, const char *format, va_list arguments)
{
    if (level > wanted)
        return;
    char line[2048];
    vsnprintf(line, sizeof line, format, arguments);
    for (char *c = line; *c; c++)
        if ((unsigned char)*c < ' ' || *c == 127)
            *c = ' ';
    if (to_journal)
        fprintf(stderr, "<%d>%s\n", 3 + (int)level, line);
    else
        fprintf(stderr, "quarkd: %s%s\n", level == LOG_WARNINGS ? "warning: " : "", line);
}

#define LOGGER(name, level)                   \
    void name(const char *format, ...)        \
    {                                         \
        va_list arguments;                    \
        va_start(arguments, format);          \
        write_line(level, format, arguments); \
        va_end(arguments);                    \
    }

LOGGER(log_fatal, LOG_FATAL)
LOGGER(log_warning, LOG_WARNINGS)
LOGGER(log_info, LOG_EVENTS)
LOGGER(log_detail, LOG_DETAILS)

void log_open(log_level level)
{
    const char *journal = getenv("JOURNAL_STREAM");
    struct stat errors;
    char own[64];
    wanted = level;
    if (journal && fstat(STDERR_FILENO, &errors) == 0) {
        snprintf(own, sizeof own, "%llu:%llu", (unsigned long long)errors.st_dev, (unsigned long long)errors.st_ino);
        to_journal = strcmp(journal, own) == 0;
    }
}
