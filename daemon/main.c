#include "base/log.h"
#include "settings.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

/* Each session and each shared buffer takes descriptors. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

int main(int argc, char **argv)
{
    settings s;
    quarkd_error err;
    if (settings_read(&s, argc, argv, &err)) {
        fprintf(stderr, "quarkd: %s\n", err.message);
        return 2;
    }
    if (s.help) {
        settings_print_help(stdout);
        return EXIT_SUCCESS;
    }
    if (s.version) {
        puts("quarkd " QUARKD_VERSION_TEXT);
        return EXIT_SUCCESS;
    }
    log_set_quiet(s.quiet);
    signal(SIGPIPE, SIG_IGN);
    raise_descriptor_limit();
    return server_run(&s.server, &err) ? EXIT_FAILURE : EXIT_SUCCESS;
}
