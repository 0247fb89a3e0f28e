/* quarkctl doctor. Only the daemon's program knows what it was built with, so it is run to make some of the checks. */
#include "command.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static void note(command *c, const char *verdict, const char *topic, const char *finding, const char *cure)
{
    say(c, "%-8s %-9s %s\n", verdict, topic, finding);
    if (*cure)
        say(c, "%19s%s\n", "", cure);
    json_array_append_new(json_object_get(c->report, "checks"),
                          json_pack("{so,so,so,so}", "verdict", json_text(verdict), "topic", json_text(topic),
                                    "finding", json_text(finding), "cure", json_text(cure)));
}

static FILE *start_probe(pid_t *child)
{
    char path[PATH_MAX];
    char *words[] = {find_beside("quarkd", path) ? path : "quarkd", "--probe", NULL};
    int ends[2];
    posix_spawn_file_actions_t actions;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return NULL;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    const bool started = posix_spawnp(child, words[0], &actions, NULL, words, environ) == 0;
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (!started)
        close(ends[0]);
    return started ? fdopen(ends[0], "r") : NULL;
}

static void check_program(command *c)
{
    pid_t child;
    FILE *lines = start_probe(&child);
    if (!lines) {
        note(c, "failed", "program", "quarkd is neither beside quarkctl nor on the PATH",
             "Install it, with make install.");
        return;
    }
    char line[2 * PATH_MAX], last[2 * PATH_MAX] = "quarkd --probe has crashed";
    while (fgets(line, sizeof line, lines)) {
        char *rest = line, *parts[4];
        line[strcspn(line, "\n")] = 0;
        for (int i = 0; i < COUNT(parts); i++)
            parts[i] = strsep(&rest, "\t");
        if (parts[3])
            note(c, parts[0], parts[1], parts[2], parts[3]);
        else
            memcpy(last, line, sizeof last);
    }
    fclose(lines);
    int status = 0;
    if (waitpid(child, &status, 0) == child && status)
        note(c, "failed", "settings", last, "Correct or unset that; quarkd --help lists the settings.");
}

static void check_socket(command *c)
{
    quarkd_connection how = QUARKD_CONNECTION_INIT;
    quarkd_daemon_status *s;
    quarkd_error cause;
    char finding[QUARKD_MESSAGE_SIZE];
    how.address = option_text(&c->options, "server");
    how.purpose = QUARKD_FOR_INSPECTION;
    how.start_seconds = how.reconnect_seconds = 0;
    if (quarkd_connect_with(&how, &c->session, &cause) || quarkd_daemon_status_get(c->session, &s, &cause)) {
        const bool named = how.address || getenv("QUARKD_SERVER");
        note(c, named || cause.status != QUARKD_UNAVAILABLE ? "failed" : "warning", "socket", cause.message,
             "Start quarkd, or set QUARKD_SERVER to its address. For a shared one, join the group of its socket.");
        return;
    }
    const bool same = strcmp(s->version, quarkd_version()) == 0;
    snprintf(finding, sizeof finding, "quarkd %s answers at %s, on %s", s->version, s->address, s->device);
    note(c, same ? "ok" : "warning", "socket", finding,
         same ? "" : "That is not this version; restart it after an upgrade.");
    quarkd_daemon_status_free(s);
}

static void check_limits(command *c)
{
    static const struct {
        int resource;
        rlim_t least;
        const char *name, *cure;
    } limits[] = {
        {RLIMIT_NOFILE, 4096, "ulimit -Hn",
         "Each shared spinor takes a descriptor. Raise nofile, or LimitNOFILE, to 65536."},
        {RLIMIT_FSIZE, RLIM_INFINITY, "ulimit -f", "Shared buffers count as files. Make it unlimited."},
        {RLIMIT_AS, RLIM_INFINITY, "ulimit -v", "CUDA reserves far more addresses than it uses. Make it unlimited."},
    };
    int low = 0;
    for (int i = 0; i < COUNT(limits); i++) {
        struct rlimit l;
        char finding[64];
        if (getrlimit(limits[i].resource, &l) || (i ? l.rlim_cur : l.rlim_max) >= limits[i].least)
            continue;
        snprintf(finding, sizeof finding, "%s allows only %llu%s", limits[i].name,
                 (unsigned long long)(i ? l.rlim_cur : l.rlim_max), i ? " bytes" : "");
        note(c, "warning", "limits", finding, limits[i].cure);
        low++;
    }
    if (!low)
        note(c, "ok", "limits", "descriptors, file size and address space are enough", "");
}

quarkd_status run_doctor(command *c)
{
    json_t *checks = json_array(), *check;
    size_t i;
    report(c, "checks", checks);
    check_program(c);
    check_socket(c);
    check_limits(c);
    json_array_foreach(checks, i, check)
    {
        if (strcmp(json_string_value(json_object_get(check, "verdict")), "failed") == 0)
            complain(c->error, QUARKD_UNAVAILABLE, "the check of the %s has failed",
                     json_string_value(json_object_get(check, "topic")));
    }
    return c->error->status;
}
