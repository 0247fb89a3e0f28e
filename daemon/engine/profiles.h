/* The profiles of a sub-grid's ranks, put together: for a job that watches, and for the files. */
#pragma once
#include "lattice/device.h"
#include "profile/profile.h"

typedef struct {
    profile_row mean; /* over the ranks */
    tally least, most;
} summary_row;

typedef struct {
    double seconds;
    size_t spans, dropped_spans;
    int count;
    summary_row rows[MAX_PROFILE_ROWS];
} profile_summary;

/* It is collective, and gives a summary for free(). `before` is NULL, or is taken off the tallies. `places` gets the
 * place in the summary of each of this rank's rows. */
profile_summary *profile_summarise(device *, const tally *before, int places[MAX_PROFILE_ROWS]);

/* Collective. The first rank writes BASE.tsv and BASE_async.tsv, with all since the profile started. */
void write_profile_files(device *, const char *directory, const char *base);
