/* A daemon of the session's own. Its standard input is a pipe from this process, and it stops when that closes. */
#include "transport/private_daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_FLAGS = 64, MAX_RESTARTS = 3 };

/* The daemon runs in a process session of its own, so that a Ctrl-C for this process does not reach it. */
static int spawn(pid_t *pid, char *const *arguments, int input)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    int result = posix_spawn_file_actions_init(&actions);
    if (result)
        return result;
    if (!(result = posix_spawnattr_init(&attributes))) {
        if (!(result = posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID)) &&
            !(result = posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO)))
            result = posix_spawnp(pid, arguments[0], &actions, &attributes, arguments, environ);
        posix_spawnattr_destroy(&attributes);
    }
    posix_spawn_file_actions_destroy(&actions);
    return result;
}

static quarkd_status launch(private_daemon *d, quarkd_error *err)
{
    int ends[2];
    int result = pipe2(ends, O_CLOEXEC) == 0 ? 0 : errno;
    if (!result) {
        result = spawn(&d->pid, d->arguments, ends[0]);
        close(ends[0]);
        d->lifeline = ends[1];
        if (result)
            close(ends[1]);
    }
    if (!result)
        return QUARKD_OK;
    d->pid = 0;
    return fail(err, QUARKD_UNAVAILABLE, "cannot start %s: %s", d->arguments[0], strerror(result));
}

quarkd_status private_daemon_start(private_daemon *d, const char *program, const char *const *flags, char *address,
                                   quarkd_error *err)
{
    const char *arguments[MAX_FLAGS + 6] = {program, "--private", "--quiet", "--server", address};
    for (int i = 0; flags && flags[i]; i++) {
        if (i == MAX_FLAGS)
            return fail(err, QUARKD_INVALID, "a private daemon takes at most %d flags", MAX_FLAGS);
        arguments[5 + i] = flags[i];
    }
    const char *temporary = getenv("TMPDIR");
    if (!temporary || temporary[0] != '/' || strlen(temporary) > 70)
        temporary = "/tmp";
    snprintf(d->directory, sizeof d->directory, "%s/quarkd-XXXXXX", temporary);
    if (!mkdtemp(d->directory)) {
        d->directory[0] = 0;
        return fail(err, QUARKD_IO, "cannot make a directory in %s for a private daemon: %m", temporary);
    }
    snprintf(address, MAX_ADDRESS, "ipc://%.100s/socket", d->directory);
    bool copied = (d->arguments = calloc(COUNT(arguments), sizeof(char *)));
    for (int i = 0; copied && arguments[i]; i++)
        copied = (d->arguments[i] = strdup(arguments[i]));
    return copied && d->arguments[0] ? launch(d, err) : fail(err, QUARKD_NO_MEMORY, "the client is out of memory");
}

bool private_daemon_alive(private_daemon *d)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)d->pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid == 0;
}

static void reap(private_daemon *d)
{
    close(d->lifeline);
    /* A forked child may hold the pipe open too. */
    if (private_daemon_alive(d))
        kill(d->pid, SIGINT);
    TEMP_FAILURE_RETRY(waitpid(d->pid, NULL, 0));
}

quarkd_status private_daemon_revive(private_daemon *d, quarkd_error *err)
{
    if (private_daemon_alive(d))
        return QUARKD_OK;
    if (++d->restarts > MAX_RESTARTS)
        return fail(err, QUARKD_INVALID, "the private daemon does not start again; it has printed why");
    reap(d);
    /* A daemon that has stopped cleanly has removed its socket. */
    struct stat about;
    if (mkdir(d->directory, 0700) != 0 && (lstat(d->directory, &about) != 0 || about.st_uid != geteuid())) {
        d->pid = 0;
        return fail(err, QUARKD_IO, "cannot make %s again for the private daemon", d->directory);
    }
    return launch(d, err);
}

void private_daemon_stop(private_daemon *d)
{
    if (d->pid)
        reap(d);
    for (int i = 0; d->arguments && d->arguments[i]; i++)
        free(d->arguments[i]);
    free(d->arguments);
    if (!d->directory[0])
        return;
    static const char *const left_by_a_crash[] = {"socket", ("socket" SIDE_SOCKET_SUFFIX), "socket.lock", "socket.new"};
    for (int i = 0; i < COUNT(left_by_a_crash); i++) {
        char path[2 * MAX_ADDRESS];
        snprintf(path, sizeof path, "%s/%s", d->directory, left_by_a_crash[i]);
        unlink(path);
    }
    rmdir(d->directory);
}
