#include "base/fatal.h"
#include "base/log.h"
#include "settings/probe.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

static sigset_t server_signals;

static void block_signals(void)
{
    server_signals = server_block_signals();
}

/* OpenBLAS starts its threads while it is being loaded. This runs before any library's constructor. */
__attribute__((section(".preinit_array"), used)) static void (*const before_libraries)(void) = block_signals;

/* Each session and each shared buffer takes descriptors. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

typedef struct {
    int count;
    char **words;
} arguments;

static quarkd_status reread_policy(void *context, policy *p, quarkd_error *err)
{
    const arguments *a = context;
    settings s;
    TRY(settings_read(&s, a->count, a->words, err));
    *p = s.server.policy;
    return QUARKD_OK;
}

int main(int argc, char **argv)
{
    settings s;
    quarkd_error err;
    /* Until it serves, and for --check and --probe, Ctrl-C ends the process. */
    pthread_sigmask(SIG_UNBLOCK, &server_signals, NULL);
    if (settings_read(&s, argc, argv, &err)) {
        fprintf(stderr, "quarkd: %s\n", err.message);
        return 2;
    }
    if (s.help)
        settings_print_help(stdout);
    else if (s.version)
        puts("quarkd " QUARKD_VERSION_TEXT);
    else if (s.check)
        policy_print(&s.server.policy, stdout);
    else if (s.probe)
        probe_print(&s, stdout);
    if (s.help || s.version || s.check || s.probe) {
        policy_free(&s.server.policy);
        return EXIT_SUCCESS;
    }
    log_open(s.verbose ? LOG_DETAILS : s.quiet ? LOG_WARNINGS : LOG_EVENTS);
    fatal_watch();
    signal(SIGPIPE, SIG_IGN);
    raise_descriptor_limit();
    nvshmem_set_defaults();
    s.server.greet = settings_note_unused;
    s.server.reread = reread_policy;
    s.server.reread_context = &(arguments){argc, argv};
    const quarkd_status status = server_run(&s.server, &err);
    policy_free(&s.server.policy);
    return status ? EXIT_FAILURE : EXIT_SUCCESS;
}
