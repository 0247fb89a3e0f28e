#include "engine/observing.h"

#include "base/files.h"
#include "base/heap.h"
#include "base/log.h"
#include "engine/job.h"

#include <limits.h>
#include <math.h>
#include <string.h>

enum { TALLIES = sizeof(tally) / sizeof(double) };

/* Returns its place. A rank that lacks a row counts as 0 there. */
static int merge_row(profile_summary *s, const profile_row *row, int ranks, int *seen)
{
    int place = 0;
    while (place < s->count && place < MAX_PROFILE_ROWS - 1 &&
           (s->rows[place].mean.kind != row->kind || strcmp(s->rows[place].mean.name, row->name) != 0))
        place++;
    summary_row *r = &s->rows[place];
    if (place == s->count) {
        s->count++;
        r->mean = *row;
        r->mean.tally = (tally){0};
        r->least = row->tally;
    }
    for (int i = 0; i < TALLIES; i++) {
        const double value = ((const double *)&row->tally)[i];
        ((double *)&r->mean.tally)[i] += value / ranks;
        ((double *)&r->least)[i] = fmin(((double *)&r->least)[i], value);
        ((double *)&r->most)[i] = fmax(((double *)&r->most)[i], value);
    }
    seen[place]++;
    return place;
}

/* `before` is NULL, or is taken off. `places` gets the place in the summary of each of this rank's rows. */
static profile_summary *summarise(device *d, const tally *before, int places[MAX_PROFILE_ROWS])
{
    comms *c = d->comms;
    profile_summary *s = NEW(profile_summary);
    profile_row *rows = NEW_ARRAY(profile_row, MAX_PROFILE_ROWS);
    int seen[MAX_PROFILE_ROWS] = {0};
    for (int rank = 0; rank < c->size; rank++) {
        int count;
        const profile_row *own = profile_rows(d->backend, &count);
        memcpy(rows, own, (size_t)count * sizeof *rows);
        for (int i = 0; before && i < count * TALLIES; i++)
            ((double *)&rows[i / TALLIES].tally)[i % TALLIES] -= ((const double *)before)[i];
        comms_broadcast(c, rank, &count, sizeof count);
        comms_broadcast(c, rank, rows, (size_t)count * sizeof *rows);
        for (int i = 0; i < count; i++) {
            const int place = rows[i].tally.calls ? merge_row(s, &rows[i], c->size, seen) : 0;
            places[i] = rank == c->rank ? place : places[i];
        }
    }
    for (int i = 0; i < s->count; i++)
        if (seen[i] < c->size)
            s->rows[i].least = (tally){0};
    free(rows);
    return s;
}

/* ---- The files ---- */

static void write_table(const profile_summary *s, quarkd_profile_kind kind, const char *path)
{
    char *text = allocate((size_t)s->count + 1, 256);
    char *end = stpcpy(text, kind == QUARKD_KERNEL_ROW ? "kernel" : "policy");
    end = stpcpy(end, "\tcalls\tseconds\tleast_seconds\tmost_seconds\tbytes\n");
    for (const summary_row *r = s->rows; r < s->rows + s->count; r++)
        if (r->mean.kind == kind)
            end += snprintf(end, 256, "%s\t%.15g\t%.6g\t%.6g\t%.6g\t%.15g\n", r->mean.name, r->mean.tally.calls,
                            r->mean.tally.device_seconds, r->least.device_seconds, r->most.device_seconds,
                            r->mean.tally.bytes);
    if (!replace_file(path, text, (size_t)(end - text)))
        log_warning("cannot write %s: %m", path);
    free(text);
}

void write_profile_files(device *d, const char *directory, const char *base)
{
    int places[MAX_PROFILE_ROWS] = {0};
    char path[PATH_MAX], sub_grid[16] = "";
    profile_summary *s = summarise(d, NULL, places);
    if (d->comms->sub_grid)
        snprintf(sub_grid, sizeof sub_grid, ".%d", d->comms->sub_grid);
    for (int async = 0; async < 2 && !d->comms->rank; async++) {
        make_directories(directory, 0755);
        snprintf(path, sizeof path, "%s/%s%s%s.tsv", directory, base, sub_grid, async ? "_async" : "");
        write_table(s, async ? QUARKD_POLICY_ROW : QUARKD_KERNEL_ROW, path);
    }
    free(s);
}

/* ---- The job ---- */

typedef struct {
    double start;
    tally before[MAX_PROFILE_ROWS];
    memory spans;
} observation;

static quarkd_status start(engine_context *w, job *j)
{
    device *d = w->device;
    const size_t room = j->request.observe.spans / (size_t)d->comms->size;
    memory spans = {0};
    if (w->observed)
        return fail(&j->error, QUARKD_BUSY, "a profile or a trace is being taken already; wait for that one");
    if (room)
        TRY(pool_take(&w->store.spill, room * sizeof(trace_span), "the trace", &spans, &j->error));
    observation *o = j->state = NEW(observation);
    o->spans = spans;
    o->start = comms_clock(d->comms);
    w->observed = true;
    profile_start(d->backend, true);
    int count;
    const profile_row *rows = profile_rows(d->backend, &count);
    for (int i = 0; i < count; i++)
        o->before[i] = rows[i].tally;
    profile_begin_trace(d->backend, (trace_span *)spans.data, room);
    return QUARKD_OK;
}

static void gather_spans(comms *c, job *j, trace_span *own, size_t count, size_t dropped, const int *places)
{
    for (size_t i = 0; i < count; i++) {
        own[i].row = (uint32_t)places[own[i].row];
        own[i].rank = (uint16_t)c->rank;
    }
    for (int rank = 0; rank < c->size; rank++) {
        size_t counts[2] = {count, dropped};
        comms_broadcast(c, rank, counts, sizeof counts);
        const size_t bytes = counts[0] * sizeof *own;
        trace_span *to = (trace_span *)j->request.observe.trace.data;
        if (bytes && c->rank == j->home && rank == j->home)
            memcpy(to + j->profile->spans, own, bytes);
        else if (bytes && c->rank == j->home)
            c->ranks->receive(c->ranks, rank, to + j->profile->spans, bytes);
        else if (bytes && c->rank == rank)
            c->ranks->send(c->ranks, j->home, own, bytes);
        j->profile->spans += counts[0];
        j->profile->dropped_spans += counts[1];
    }
}

static job_progress advance(engine_context *w, job *j)
{
    device *d = w->device;
    observation *o = j->state;
    const double seconds = comms_clock(d->comms) - o->start;
    if (!j->cancelled && seconds < j->request.observe.seconds)
        return JOB_WAITS;
    int places[MAX_PROFILE_ROWS] = {0};
    size_t dropped;
    const size_t count = profile_end_trace(d->backend, &dropped);
    j->profile = summarise(d, o->before, places);
    j->profile->seconds = seconds;
    gather_spans(d->comms, j, (trace_span *)o->spans.data, count, dropped, places);
    if (w->profile_base)
        write_profile_files(d, w->profile_directory, w->profile_base);
    profile_stop(d->backend, true);
    if (o->spans.data)
        pool_discard(&w->store.spill, &o->spans);
    free(o);
    w->observed = false;
    return JOB_DONE;
}

/* It counts as one of the batches' jobs, so that its waiting is charged to nobody. */
const job_type observe_job = {"profile", start, advance, .in_batches = true};
