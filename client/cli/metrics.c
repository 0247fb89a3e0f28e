/* quarkctl metrics: Prometheus's text format. */
#include "command.h"

#include <inttypes.h>
#include <string.h>

static void print_label(const char *before, const char *name, const char *value)
{
    json_t *valid = json_text(value);
    printf("%s%s=\"", before, name);
    for (const char *c = json_string_value(valid); c && *c; c++) {
        if (*c == '\\' || *c == '"' || *c == '\n')
            putchar('\\');
        putchar(*c == '\n' ? 'n' : *c);
    }
    putchar('"');
    json_decref(valid);
}

static bool is_level(const char *counter)
{
    static const char *const levels[] = {
        "sessions",     "jobs_",        "gauge_fields",  "spinors",      "managed_bytes", "tuning",   "device_bytes_",
        "pinned_bytes", "shared_bytes", "spilled_bytes", "widest_batch", "ranks",         "sub_grids"};
    for (int i = 0; i < COUNT(levels); i++)
        if (strncmp(counter, levels[i], strlen(levels[i])) == 0)
            return true;
    return false;
}

static void print_daemon(const quarkd_daemon_status *s, bool draining)
{
    print_label("# TYPE quarkd_info gauge\nquarkd_info{", "version", s->version);
    print_label(",", "backend", s->backend);
    print_label(",", "device", s->device);
    printf("} 1\n# TYPE quarkd_uptime_seconds gauge\nquarkd_uptime_seconds %.3f\n", s->uptime_seconds);
    printf("# TYPE quarkd_draining gauge\nquarkd_draining %d\n", draining);
    for (size_t i = 0; i < s->counter_count; i++) {
        const char *name = s->counters[i].name, *ending = is_level(name) ? "" : "_total";
        printf("# TYPE quarkd_%s%s %s\nquarkd_%s%s %" PRIu64 "\n", name, ending, *ending ? "counter" : "gauge", name,
               ending, s->counters[i].value);
    }
}

static void print_users(const quarkd_survey *v)
{
    static const char *const names[] = {"solves_total", "device_seconds_total", "weight",
                                        "sessions",     "jobs_running",         "jobs_queued",
                                        "device_bytes", "shared_bytes",         "spilled_bytes"};
    for (int n = 0; n < COUNT(names); n++) {
        printf("# TYPE quarkd_user_%s %s\n", names[n], strstr(names[n], "_total") ? "counter" : "gauge");
        for (size_t i = 0; i < v->user_count; i++) {
            const quarkd_user_row *u = v->users[i];
            const double values[COUNT(names)] = {(double)u->solves,
                                                 u->device_seconds,
                                                 u->weight,
                                                 u->sessions,
                                                 u->running,
                                                 u->queued,
                                                 (double)u->device_bytes,
                                                 (double)u->shared_bytes,
                                                 (double)u->spilled_bytes};
            printf("quarkd_user_%s", names[n]);
            print_label("{", "user", *u->name ? u->name : "(others)");
            printf("} %.15g\n", values[n]);
        }
    }
}

quarkd_status run_metrics(command *c)
{
    if (c->json)
        complain(c->error, QUARKD_INVALID, "metrics has no JSON form; status and usage have the same figures");
    quarkd_daemon_status *s;
    quarkd_survey *v;
    TRY(command_connect(c));
    TRY(quarkd_daemon_status_get(c->session, &s, c->error));
    const quarkd_status status = quarkd_survey_get(c->session, &v, c->error);
    if (!status) {
        print_daemon(s, v->draining);
        print_users(v);
    }
    quarkd_survey_free(v);
    quarkd_daemon_status_free(s);
    return status;
}
