/* Merges the profiles of a sub-grid's ranks, for an Observe job and for the profile files. */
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

/* Gives a summary that the caller frees, and is collective. `before` is NULL, or is subtracted from the tallies.
 * `places` gets the index in the summary of each of this rank's rows. */
profile_summary *profile_summarise(device *, const tally *before, int places[MAX_PROFILE_ROWS]);

/* The first rank writes BASE.tsv and BASE_async.tsv, with everything since the profile started. It is collective. */
void write_profile_files(device *, const char *directory, const char *base);
