/* Moves a box of a lattice between the host memory of one rank and an array that is spread over all ranks' devices.
 * Both are in the clients' layout. A box is made of rows in x, numbered with y fastest and the slice slowest. */
#pragma once
#include "lattice/launch_context.h"

typedef struct {
    int origin[4], extent[4];
} box;

typedef struct {
    launch_context *context;
    int home; /* the rank with the host memory */
    box box;
    size_t site_bytes;
    int slices;
    char *array; /* this rank's block */
} transfer;

box whole_lattice(const geometry *);

static inline size_t transfer_rows(const transfer *t)
{
    return count_sites(t->box.extent) / (size_t)t->box.extent[0] * (size_t)t->slices;
}

/* Moves `count` rows from row `first` on, into the array or out of it. Every rank calls it, and it waits for the
 * device. `rows` is used on the home rank only, and points at the first of those rows. */
void transfer_move(const transfer *, char *rows, size_t first, size_t count, bool inward);
