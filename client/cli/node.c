/* quarkctl usage, jobs, sessions, fields, cancel and drain. */
#include "node.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

uint64_t counter_named(const quarkd_daemon_status *s, const char *name)
{
    for (size_t i = 0; i < s->counter_count; i++)
        if (strcmp(s->counters[i].name, name) == 0)
            return s->counters[i].value;
    return 0;
}

const char *format_bytes(uint64_t bytes, char text[16])
{
    double value = (double)bytes / 1024;
    int unit = 0;
    for (; value >= 1000 && unit < 3; unit++)
        value /= 1024;
    snprintf(text, 16, !bytes ? "0" : value < 10 ? "%.1f%c" : "%.0f%c", value, "KMGT"[unit]);
    return text;
}

enum { NAME_ROOM = 80 };

/* Replaces control characters, so that no name can move the cursor or start a line. */
static const char *plain(const char *name, const char *if_empty, char text[NAME_ROOM])
{
    snprintf(text, NAME_ROOM, "%s", *name ? name : if_empty);
    for (char *c = text; *c; c++)
        if ((unsigned char)*c < ' ' || *c == 127)
            *c = '?';
    return text;
}

static const char *format_dims(const int dims[4], char text[48])
{
    snprintf(text, 48, dims[0] ? "%dx%dx%dx%d" : "-", dims[0], dims[1], dims[2], dims[3]);
    return text;
}

void show_users(command *c, const quarkd_survey *v, const double *shares)
{
    json_t *rows = json_array();
    say(c, "%-14s %6s %8s %7s %7s %10s %11s %7s %7s %7s%s\n", "USER", "WEIGHT", "SESSIONS", "RUNNING", "QUEUED",
        "SOLVES", "DEVICE-TIME", "DEVICE", "SHARED", "SPILLED", shares ? "  SHARE" : "");
    for (size_t i = 0; i < v->user_count; i++) {
        const quarkd_user_row *u = v->users[i];
        char name[NAME_ROOM], sizes[3][16], weight[16] = "-", share[16] = "";
        if (*u->name)
            snprintf(weight, sizeof weight, "%g", u->weight);
        if (shares)
            snprintf(share, sizeof share, " %5.0f%%", 100 * shares[i]);
        say(c, "%-14s %6s %8d %7d %7d %10" PRIu64 " %10.1fs %7s %7s %7s%s\n", plain(u->name, "(others)", name), weight,
            u->sessions, u->running, u->queued, u->solves, u->device_seconds, format_bytes(u->device_bytes, sizes[0]),
            format_bytes(u->shared_bytes, sizes[1]), format_bytes(u->spilled_bytes, sizes[2]), share);
        json_array_append_new(
            rows, json_pack("{so,so,si,si,si,sI,so,sI,sI,sI,so*}", "user", *u->name ? json_text(u->name) : json_null(),
                            "weight", json_number(*u->name ? u->weight : NAN), "sessions", u->sessions, "running",
                            u->running, "queued", u->queued, "solves", (json_int_t)u->solves, "device_seconds",
                            json_number(u->device_seconds), "device_bytes", (json_int_t)u->device_bytes, "shared_bytes",
                            (json_int_t)u->shared_bytes, "spilled_bytes", (json_int_t)u->spilled_bytes, "share",
                            shares ? json_number(shares[i]) : NULL));
    }
    report(c, "users", rows);
}

void show_jobs(command *c, const quarkd_survey *v, size_t most)
{
    json_t *rows = json_array();
    size_t shown = 0, all = 0;
    say(c, "%8s %-14s %7s %-8s %-14s %-14s %-14s %4s %8s %11s %10s %8s\n", "JOB", "USER", "PID", "STATE", "KIND",
        "ACTION", "LATTICE", "PRIO", "AGE", "DEVICE-TIME", "ITERATIONS", "RESIDUAL");
    for (; shown < v->job_count && shown < most; shown++) {
        const quarkd_job_row *j = v->jobs[shown];
        const char *state = j->running ? "running" : "queued";
        char name[NAME_ROOM], dims[48], residual[16] = "-";
        if (j->residual > 0)
            snprintf(residual, sizeof residual, "%.1e", j->residual);
        say(c, "%8" PRIu64 " %-14s %7d %-8s %-14s %-14s %-14s %4d %7.1fs %10.2fs %10d %8s\n", j->number,
            plain(j->user, "-", name), j->pid, state, j->kind, *j->action ? j->action : "-", format_dims(j->dims, dims),
            j->priority, j->age_seconds, j->device_seconds, j->iterations, residual);
        json_array_append_new(
            rows, json_pack("{sI,so,si,ss,so,so,so,si,so,so,si,so}", "job", (json_int_t)j->number, "user",
                            json_text(j->user), "pid", j->pid, "state", state, "kind", json_text(j->kind), "action",
                            json_text(j->action), "dims", json_dims(j->dims), "priority", j->priority, "age_seconds",
                            json_number(j->age_seconds), "device_seconds", json_number(j->device_seconds), "iterations",
                            j->iterations, "residual", json_number(j->residual > 0 ? j->residual : NAN)));
    }
    for (size_t i = 0; i < v->user_count; i++)
        all += (size_t)(v->users[i]->queued + v->users[i]->running);
    if (all > shown)
        say(c, "and %zu more%s\n", all - shown,
            v->administrator ? "" : "; only an administrator sees other users' jobs");
    report(c, "jobs", rows);
    report(c, "jobs_not_listed", json_integer(all > shown ? (json_int_t)(all - shown) : 0));
}

static void show_fields(command *c, const quarkd_survey *v)
{
    json_t *rows = json_array();
    say(c, "%-14s %-24s %-10s %-14s %7s  %s\n", "OWNER", "NAME", "ACCESS", "LATTICE", "SIZE", "PLACE");
    for (size_t i = 0; i < v->field_count; i++) {
        const quarkd_field_row *f = v->fields[i];
        const char *place = f->spilled ? "host" : "device";
        char owner[NAME_ROOM], name[NAME_ROOM], dims[48], size[16];
        say(c, "%-14s %-24s %-10s %-14s %7s  %s\n", plain(f->owner, "-", owner), plain(f->name, "-", name),
            f->published ? "published" : "private", format_dims(f->dims, dims), format_bytes(f->bytes, size), place);
        json_array_append_new(rows,
                              json_pack("{so,so,sb,so,sI,ss}", "owner", json_text(f->owner), "name",
                                        *f->name ? json_text(f->name) : json_null(), "published", f->published, "dims",
                                        json_dims(f->dims), "bytes", (json_int_t)f->bytes, "place", place));
    }
    report(c, "fields", rows);
}

static void show_sessions(command *c, const quarkd_survey *v)
{
    json_t *rows = json_array();
    say(c, "%8s %-14s %7s %5s %9s %7s %7s\n", "SESSION", "USER", "PID", "JOBS", "IDLE", "FIELDS", "SHARED");
    for (size_t i = 0; i < v->session_count; i++) {
        const quarkd_session_row *s = v->sessions[i];
        char name[NAME_ROOM], sizes[2][16];
        say(c, "%8" PRIu64 " %-14s %7d %5d %8.0fs %7s %7s\n", s->number, plain(s->user, "-", name), s->pid, s->jobs,
            s->idle_seconds, format_bytes(s->field_bytes, sizes[0]), format_bytes(s->shared_bytes, sizes[1]));
        json_array_append_new(rows, json_pack("{sI,so,si,si,so,sI,sI}", "session", (json_int_t)s->number, "user",
                                              json_text(s->user), "pid", s->pid, "jobs", s->jobs, "idle_seconds",
                                              json_number(s->idle_seconds), "field_bytes", (json_int_t)s->field_bytes,
                                              "shared_bytes", (json_int_t)s->shared_bytes));
    }
    report(c, "sessions", rows);
}

static void show_usage(command *c, const quarkd_survey *v)
{
    show_users(c, v, NULL);
}

static void show_all_jobs(command *c, const quarkd_survey *v)
{
    show_jobs(c, v, SIZE_MAX);
}

static quarkd_status survey_and_show(command *c, void (*show)(command *, const quarkd_survey *))
{
    quarkd_survey *v;
    TRY(command_connect(c));
    TRY(quarkd_survey_get(c->session, &v, c->error));
    show(c, v);
    quarkd_survey_free(v);
    return QUARKD_OK;
}

quarkd_status run_usage(command *c)
{
    return survey_and_show(c, show_usage);
}

quarkd_status run_jobs(command *c)
{
    return survey_and_show(c, show_all_jobs);
}

quarkd_status run_fields(command *c)
{
    return survey_and_show(c, show_fields);
}

quarkd_status run_sessions(command *c)
{
    return survey_and_show(c, show_sessions);
}

quarkd_status run_cancel(command *c)
{
    const char *user = option_text(&c->options, "user"), *session = option_text(&c->options, "session");
    const char *text = session ? session : c->options.operand;
    char *end = NULL;
    errno = 0;
    const unsigned long long number = text ? strtoull(text, &end, 10) : 0;
    if (!text == !user || (session && c->options.operand) || (text && (*text < '1' || *text > '9' || *end || errno)))
        complain(c->error, QUARKD_INVALID,
                 "give a job's number from quarkctl jobs, --session with one from quarkctl sessions, or --user NAME");
    int count = 1;
    TRY(command_connect(c));
    if (session) {
        TRY(quarkd_cancel_session(c->session, number, c->error));
        say(c, "ended session %llu\n", number);
        return QUARKD_OK;
    }
    TRY(user ? quarkd_cancel_user(c->session, user, &count, c->error)
             : quarkd_cancel_number(c->session, number, c->error));
    say(c, "cancelled %d job%s\n", count, count == 1 ? "" : "s");
    report(c, "cancelled", json_integer(count));
    return QUARKD_OK;
}

quarkd_status run_drain(command *c)
{
    TRY(command_connect(c));
    show_progress("waiting for the jobs to finish");
    TRY(quarkd_drain(c->session, c->error));
    show_progress(NULL);
    say(c, "the daemon has stopped\n");
    return QUARKD_OK;
}
