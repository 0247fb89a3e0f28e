/* quarkctl profile and trace. */
#include "fields.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LEAST, MEAN, MOST };

static quarkd_status take(command *c, double usual_seconds, size_t spans, quarkd_profile **p)
{
    const double seconds = option_real(&c->options, "seconds", usual_seconds);
    TRY(command_connect(c));
    show_progress("watching for %g s", seconds);
    TRY(quarkd_profile_take(c->session, seconds, spans, p, c->error));
    show_progress(NULL);
    report(c, "seconds", json_number((*p)->seconds));
    report(c, "ranks", json_integer((*p)->ranks));
    return QUARKD_OK;
}

/* ---- profile ---- */

/* Timers are sorted by their paths, so that each follows its parent. Other rows are sorted by their time. */
static int compare_rows(const void *first, const void *second)
{
    const quarkd_profile_row *a = *(quarkd_profile_row *const *)first, *b = *(quarkd_profile_row *const *)second;
    if (a->kind != b->kind || a->kind == QUARKD_TIMER_ROW)
        return a->kind != b->kind ? (int)a->kind - (int)b->kind : strcmp(a->name, b->name);
    return (a->device_seconds[MEAN] < b->device_seconds[MEAN]) - (a->device_seconds[MEAN] > b->device_seconds[MEAN]);
}

static void say_times(command *c, const double seconds[3], bool several)
{
    for (int i = several ? LEAST : MEAN; i <= (several ? MOST : MEAN); i++)
        say(c, " %10.3f", 1e3 * seconds[i]);
}

static void say_heading(command *c, quarkd_profile_kind kind, bool several)
{
    static const char *const names[] = {"timer", "kernel", "halo policy"};
    say(c, "\n%-52s %9s", names[kind], "calls");
    for (int host = 0; host <= (kind == QUARKD_TIMER_ROW); host++)
        say(c, several ? " %10s       mean       most" : " %10s", host ? "host" : "device");
    say(c, "%s\n", kind == QUARKD_KERNEL_ROW ? "     GB/s" : "");
}

static void show_row(command *c, const quarkd_profile_row *r, bool several)
{
    static const char *const keys[] = {"timers", "kernels", "policies"};
    const bool timer = r->kind == QUARKD_TIMER_ROW;
    const double speed = r->bytes ? r->bytes / r->device_seconds[MEAN] : NAN;
    const char *name = r->name;
    int indent = 0;
    for (; timer && strchr(name, '/'); indent += 2)
        name = strchr(name, '/') + 1;
    say(c, "%*s%-*s %9.0f", indent, "", 52 - indent, name, r->calls);
    say_times(c, r->device_seconds, several);
    if (timer)
        say_times(c, r->host_seconds, several);
    say(c, isfinite(speed) ? " %8.1f\n" : "\n", speed / 1e9);
    json_array_append_new(json_object_get(c->report, keys[r->kind]),
                          json_pack("{so,sf,so,so*,so*}", "name", json_text(r->name), "calls", r->calls,
                                    "device_seconds", json_numbers(r->device_seconds, 3), "host_seconds",
                                    timer ? json_numbers(r->host_seconds, 3) : NULL, "bytes_per_second",
                                    r->kind == QUARKD_KERNEL_ROW ? json_number(speed) : NULL));
}

quarkd_status run_profile(command *c)
{
    quarkd_profile *p;
    TRY(take(c, 2, 0, &p));
    const quarkd_profile_row *rows[p->row_count + 1];
    memcpy(rows, p->rows, p->row_count * sizeof(quarkd_profile_row *));
    qsort(rows, p->row_count, sizeof(quarkd_profile_row *), compare_rows);
    json_object_update_new(c->report, json_pack("{s[],s[],s[]}", "timers", "kernels", "policies"));
    if (!p->row_count)
        say(c, "The daemon did nothing in %.3g s.\n", p->seconds);
    else
        say(c, "Milliseconds in %.3g s%s\n", p->seconds,
            p->ranks > 1 ? ": the least, the mean and the most over the ranks" : "");
    for (size_t i = 0; i < p->row_count && rows[i]->kind <= QUARKD_POLICY_ROW; i++) {
        if (!i || rows[i]->kind != rows[i - 1]->kind)
            say_heading(c, rows[i]->kind, p->ranks > 1);
        show_row(c, rows[i], p->ranks > 1);
    }
    quarkd_profile_free(p);
    return QUARKD_OK;
}

/* ---- trace: Chrome's trace-event JSON, which Perfetto opens ---- */

static void write_event(FILE *out, json_t *event, const char *ending)
{
    json_dumpf(event, out, JSON_COMPACT | JSON_REAL_PRECISION(13));
    json_decref(event);
    fputs(ending, out);
}

static json_t *naming(const char *what, int rank, int track, json_t *name)
{
    return json_pack("{ss,ss,si,si,s{so}}", "ph", "M", "name", what, "pid", rank + 1, "tid", track + 1, "args", "name",
                     name);
}

static void write_events(FILE *out, const quarkd_profile *p)
{
    int tracks = 1;
    fputs("{\"traceEvents\":[\n", out);
    for (const quarkd_span *s = p->spans; s < p->spans + p->span_count; s++) {
        const char *name = p->rows[s->row]->name, *slash = strrchr(name, '/');
        tracks = s->track < tracks ? tracks : s->track + 1;
        write_event(out,
                    json_pack("{ss,so,si,si,sf,sf}", "ph", "X", "name", json_text(slash ? slash + 1 : name), "pid",
                              s->rank + 1, "tid", s->track + 1, "ts", 1e6 * fmax(s->start, 0), "dur", 1e6 * s->seconds),
                    ",\n");
    }
    for (int rank = 0; rank < p->ranks; rank++) {
        for (int track = 0; track < tracks; track++)
            write_event(
                out, naming("thread_name", rank, track, track ? json_sprintf("stream %d", track) : json_string("host")),
                ",\n");
        write_event(out, naming("process_name", rank, 0, json_sprintf("rank %d", rank)),
                    rank + 1 < p->ranks ? ",\n" : "\n");
    }
    fputs("]}\n", out);
}

quarkd_status run_trace(command *c)
{
    const char *path = option_required(&c->options, "out");
    const size_t spans = (size_t)option_integer(&c->options, "spans", 1, 4000000, 500000);
    quarkd_profile *p;
    TRY(c->error->status);
    TRY(quarkd_output_check(path, false, c->error));
    TRY(take(c, 0.5, spans, &p));
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (out)
        write_events(out, p);
    const bool sound = out && !ferror(out);
    if (!out || fclose(out) != 0 || !sound)
        complain(c->error, QUARKD_NO_MEMORY, "the client has no memory for the trace");
    const bool written = !c->error->status && quarkd_output_write(path, text, size, c->error) == QUARKD_OK;
    free(text);
    if (written)
        say(c, "%zu spans are in %s, for ui.perfetto.dev\n", p->span_count, path);
    if (written && p->dropped_spans)
        say(c, "%zu later ones had no room; give fewer --seconds or more --spans\n", p->dropped_spans);
    report(c, "spans", json_integer((json_int_t)p->span_count));
    report(c, "dropped_spans", json_integer((json_int_t)p->dropped_spans));
    quarkd_profile_free(p);
    return c->error->status;
}
