/* quarkctl top, which shows the node's state and refreshes it. */
#include "node.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

typedef struct {
    quarkd_survey *survey;
    quarkd_daemon_status *status;
    double time;
} look;

static void look_free(look *l)
{
    quarkd_survey_free(l->survey);
    quarkd_daemon_status_free(l->status);
    *l = (look){0};
}

static quarkd_status take_look(command *c, look *l)
{
    TRY(quarkd_survey_get(c->session, &l->survey, c->error));
    l->time = seconds_now();
    return quarkd_daemon_status_get(c->session, &l->status, c->error);
}

/* The counters begin again when the daemon does. */
static double rise(const look *before, const look *now, const char *counter)
{
    return fmax(0, (double)counter_named(now->status, counter) - (double)counter_named(before->status, counter));
}

static double device_seconds_of(const quarkd_survey *v, const char *name)
{
    for (size_t i = 0; i < v->user_count; i++)
        if (strcmp(v->users[i]->name, name) == 0)
            return v->users[i]->device_seconds;
    return 0;
}

static void show_frame(command *c, const look *before, const look *now, bool on_terminal)
{
    const quarkd_daemon_status *s = now->status;
    const quarkd_survey *v = now->survey;
    const double seconds = now->time - before->time, blocks = rise(before, now, "blocks");
    static const char *const sizes[] = {"device_bytes_used", "device_bytes_limit", "shared_bytes", "shared_bytes_limit",
                                        "spilled_bytes"};
    char text[COUNT(sizes)][16];
    for (int i = 0; i < COUNT(sizes); i++)
        format_bytes(counter_named(s, sizes[i]), text[i]);
    say(c, "%squarkd %s on %s, up %.0f s%s\n", on_terminal ? "\033[H\033[J" : "", s->version, s->device,
        s->uptime_seconds, v->draining ? ", draining" : "");
    say(c, "%.1f solves/s in batches of %.1f; memory: device %s of %s, shared %s of %s, spilled %s\n\n",
        rise(before, now, "solves") / seconds, blocks ? rise(before, now, "slot_blocks") / blocks : 0, text[0], text[1],
        text[2], text[3], text[4]);
    report(c, "solves_per_second", json_number(rise(before, now, "solves") / seconds));

    double *shares = calloc(v->user_count + 1, sizeof *shares);
    for (size_t i = 0; shares && i < v->user_count; i++)
        shares[i] =
            fmax(0, v->users[i]->device_seconds - device_seconds_of(before->survey, v->users[i]->name)) / seconds;
    show_users(c, v, shares);
    free(shares);
    say(c, "\n");
    struct winsize window;
    const size_t rows =
        on_terminal && ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_row ? window.ws_row : 30;
    show_jobs(c, v, rows > v->user_count + 9 ? rows - v->user_count - 8 : 1);
}

quarkd_status run_top(command *c)
{
    const bool on_terminal = isatty(STDOUT_FILENO) && !c->json;
    const double interval = option_real(&c->options, "interval", 1);
    long long frames = option_integer(&c->options, "frames", 1, c->json ? 1 : LLONG_MAX, on_terminal ? LLONG_MAX : 1);
    if (interval < 0.01 || interval > 3600)
        complain(c->error, QUARKD_INVALID, "--interval must be from 0.01 to 3600 seconds");
    TRY(command_connect(c));
    look before = {0}, now = {0};
    quarkd_status status = take_look(c, &now);
    while (!status && frames-- && fflush(stdout) == 0) {
        look_free(&before);
        before = now;
        now = (look){0};
        usleep((useconds_t)(1e6 * interval));
        if (!(status = take_look(c, &now)))
            show_frame(c, &before, &now, on_terminal);
    }
    look_free(&before);
    look_free(&now);
    return status;
}
