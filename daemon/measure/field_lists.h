/* Lists of fields as the rows of matrices: what the tasks of the algebra, and the Laplacian's, are built from. */
#pragma once
#include "lattice/task.h"

#include <complex.h>

/* ---- Lists ---- */

typedef struct {
    spinor_shape shape;
    int count;
    field_array arrays[MAX_CONTRACTED];
} field_list;

static inline int count_rows(const field_list *list, bool open_spins)
{
    return list->count * (open_spins ? list->shape.spins : 1);
}

/* Gives the memory that stages those of the fields that are not on the device. */
size_t list_staging_bytes(const geometry *, const field_list *);

/* Takes that memory until the task ends, and gives each field's address on the device. */
quarkd_status list_stage(task *, const field_list *, bool open_spins, field_rows *, quarkd_error *);

/* These queue the copies that such fields need. */
void list_fetch(launch_context *, const field_list *, const field_rows *);
void list_deliver(launch_context *, const field_list *, const field_rows *);

/* ---- Matrices ---- */

/* They lie by rows, one after another. */
typedef struct {
    const double complex *values;
    int count, rows, columns;
    int group; /* of rows that a thread takes together */
} dense_matrices;

/* Gives the most that sparse_pack can write for matrices of this shape, and what it writes for these. */
size_t sparse_most_bytes(const dense_matrices *);
size_t sparse_bytes(const dense_matrices *);

/* Packs them into `host`, and describes them as they lie once that has been copied to `device`. */
sparse_rows sparse_pack(const dense_matrices *, char *host, const char *on_device);

/* ---- Launches ---- */

void combination_queue(launch_context *, const combine_args *);

/* Queues the diquark of the first `sites` sites. It enters the three propagators in the arguments itself. */
void diquark_queue(launch_context *, const field_rows *first, const field_rows *second, const field_rows *out,
                   diquark_args, size_t sites);

/* Chooses the lanes, and gives the bytes of the result on this rank. */
size_t overlaps_lay_out(const device *, const geometry *, overlap_args *);

/* Gives the bytes that the partial sums need, once the lanes are chosen. */
size_t overlaps_room(const geometry *, const overlap_args *);

/* Leaves this rank's sums in the task's pinned memory, as sum_over_ranks takes them. */
void overlaps_queue(task *, const overlap_args *);
