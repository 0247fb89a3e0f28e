#include "engine/profiles.h"

#include "base/files.h"
#include "base/heap.h"
#include "base/log.h"

#include <limits.h>
#include <math.h>
#include <string.h>

enum { TALLIES = sizeof(tally) / sizeof(double) };

/* Returns the row's index. A rank that lacks a row counts as 0 there. */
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

profile_summary *profile_summarise(device *d, const tally *before, int places[MAX_PROFILE_ROWS])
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
    profile_summary *s = profile_summarise(d, NULL, places);
    if (d->comms->sub_grid)
        snprintf(sub_grid, sizeof sub_grid, ".%d", d->comms->sub_grid);
    for (int async = 0; async < 2 && !d->comms->rank; async++) {
        make_directories(directory, 0755);
        snprintf(path, sizeof path, "%s/%s%s%s.tsv", directory, base, sub_grid, async ? "_async" : "");
        write_table(s, async ? QUARKD_POLICY_ROW : QUARKD_KERNEL_ROW, path);
    }
    free(s);
}
