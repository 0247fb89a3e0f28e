#include "base/fatal.h"

#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

_Thread_local request_summary current_request;
static int rank;

/* This avoids stdio's locks, which the crashed thread may hold. */
__attribute__((format(printf, 1, 2))) static void print(const char *format, ...)
{
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    (void)!write(STDERR_FILENO, line, strlen(line));
}

#ifdef WITH_LIBBACKTRACE
#include <backtrace.h>

static struct backtrace_state *symbols;

static void ignore(void *context, const char *message, int number)
{
}

static void print_symbol(void *context, uintptr_t address, const char *name, uintptr_t start, uintptr_t size)
{
    print("    at %s (%#zx)\n", name ? name : "?", (size_t)address);
}

static int print_frame(void *context, uintptr_t address, const char *file, int line, const char *function)
{
    if (function && file)
        print("    at %s (%s:%d)\n", function, file, line);
    else if (address != UINTPTR_MAX)
        backtrace_syminfo(symbols, address, print_symbol, ignore, NULL);
    return 0;
}

static void print_stack(void)
{
    if ((symbols = backtrace_create_state(NULL, true, ignore, NULL)))
        backtrace_full(symbols, 1, print_frame, ignore, NULL);
}
#else
#include <execinfo.h>

static void print_stack(void)
{
    void *frames[64];
    backtrace_symbols_fd(frames, backtrace(frames, 64), STDERR_FILENO);
}
#endif

void fatal_report(const char *cause)
{
    const request_summary *r = &current_request;
    char whose[64] = "";
    if (r->number)
        snprintf(whose, sizeof whose, ", job %llu of uid %u", (unsigned long long)r->number, (unsigned)r->uid);
    print("quarkd: fatal on rank %d: %s\n", rank, cause);
    if (r->kind)
        print("  request: %s%s%s on %dx%dx%dx%d%s\n", r->kind, r->action ? " for " : "", r->action ? r->action : "",
              r->dims[0], r->dims[1], r->dims[2], r->dims[3], whose);
    else
        print("  request: none on this thread\n");
    print_stack();
}

static void on_crash(int signal)
{
    alarm(20); /* in case the report hangs on a lock */
    fatal_report(strsignal(signal));
    raise(signal);
}

/* A sanitizer's signal handlers are left in place. */
void fatal_watch(void)
{
    static const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) {
        struct sigaction old;
        if (sigaction(signals[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
            sigaction(signals[i], &(struct sigaction){.sa_handler = on_crash, .sa_flags = SA_RESETHAND | SA_NODEFER},
                      NULL);
    }
}

void fatal_set_rank(int own)
{
    rank = own;
}
