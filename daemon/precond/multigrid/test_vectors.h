/* The vectors from which a prolongator is made. They lie side by side, as P does. */
#pragma once
#include "lattice/task.h"
#include "precond/multigrid/levels.h"

/* Stores slot i's blocked vector as column `first` + i. With `measures` it scales the vector by its own norm, and
 * otherwise as it did the last one. */
void store_vectors(coarse_context *, const aggregation *, half_pair *columns, int first, plain_offset, bool measures);

/* The task's pinned memory has the bytes of one matrix, and `grams` has those of the second function. */
size_t gram_matrix_bytes(const aggregation *);
size_t gram_bytes(const aggregation *);

/* Queues V^+ V for each block into `grams`, and its sum over this rank into the task's pinned memory. */
void queue_gram(task *, const aggregation *, const half_pair *vectors, double *grams);

/* Sums that over the ranks, once the round has ended. The matrix lies by columns. */
double _Complex *collect_gram(task *, const aggregation *);

/* Makes P from the vectors, which may be in its place already. It starts with queue_gram. */
void queue_prolongator(task *, const aggregation *, const half_pair *vectors, double *grams);

/* Turns the summed V^+ V into a matrix C for which V C is orthonormal. It returns false if that is not finite. */
bool find_mixing(task *, const aggregation *);

/* Stores P^+ V C as the seeds. `mixing` is room for C on the device. */
void queue_seeds(task *, const hierarchy *, const half_pair *vectors, double *grams, double *mixing);
