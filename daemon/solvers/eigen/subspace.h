/* A task that works on a basis of vectors, in blocks that run on the batched operator.
 *
 * Its operations take rounds of the task. Each is given the step that follows it, so an algorithm is a chain of steps
 * which ends by setting the task's `done`. The task's own struct starts with this one. */
#pragma once
#include "base/host_thread.h"
#include "lattice/dense.h"
#include "lattice/task.h"
#include "solvers/operator.h"

enum { BLOCK = 8 };

typedef struct {
    double value, residual;
    int column; /* of its vector, in a panel */
} eigenpair;

typedef struct subspace subspace;
typedef quarkd_status step(subspace *, quarkd_error *);

/* T_degree((centre - A) / half_width), with A = F^+ F. The degree is 1 more than a multiple of 4. */
typedef struct {
    double centre, half_width;
    int degree;
} polynomial;

#define THE_OPERATOR ((polynomial){0, -1, 1})

struct subspace {
    task task;
    device *device;
    bound_operator bound;
    panel basis;
    memory scratch, tables, pinned; /* for the operator's slots; the first also for whatever else needs room */
    dense_room dense;
    void (*destroy)(subspace *); /* may be NULL */
    uint64_t seed;

    /* The operation in progress. */
    void (*queue)(subspace *);
    step *conclude, *then;
    struct {
        panel panel;
        int first, count, width;
        size_t done;
        polynomial polynomial;
    } now;
    struct {
        int at, passes;
        step *then;
    } orthonormal;
    struct {
        panel vectors;
        eigenpair *pairs;
        int done, end;
        step *then;
    } measuring;
    struct {
        bool (*work)(subspace *);
        void *result;
        size_t bytes;
        host_thread thread;
    } host_work;

    const scalar *overlaps; /* the last that were computed */
};

/* Zeroes `size` bytes, and takes over the operator's holds. The basis has the operator's precision, which is single or
 * double. The caller then enters the basis' data, and starts an operation. The task must be destroyed, after a failure
 * too. */
quarkd_status subspace_create(size_t size, device *, const bound_operator *, subspace **, quarkd_error *);

/* Makes room for products of up to so many vectors, with two blocks of vectors or to `outputs` others. */
quarkd_status subspace_reserve(subspace *, int count, int outputs, quarkd_error *);

/* One round that queues what it likes. `queue` may be NULL. */
quarkd_status subspace_round(subspace *, void (*queue)(subspace *), step *then);

/* These estimate the seconds for so many passes over a vector of the basis, and give how long a round should take. */
double subspace_seconds(const subspace *, double passes);
extern const double round_seconds;

/* Fills a block with random numbers, which are the same on any grid. */
quarkd_status subspace_randomise(subspace *, int at, step *then);

/* Sets `overlaps` to those of `count` vectors from `first` with `width` others. */
quarkd_status subspace_overlaps(subspace *, int first, int count, panel with, int width, step *then);

/* `width` vectors of `out` = `count` of the basis from `first`, times C. The two may overlap. */
quarkd_status subspace_transform(subspace *, int first, int count, const scalar *c, panel out, int width, step *then);

/* Makes a block orthonormal, and orthogonal to the vectors before it. What it lacks in rank is made up at random. The
 * second goes on from the block's overlaps with those vectors and itself. */
quarkd_status subspace_orthonormalise(subspace *, int at, step *then);
quarkd_status subspace_finish_block(subspace *, int at, step *then, quarkd_error *);

/* Runs `work` on another thread of rank 0, and gives every rank its result. It returns false if LAPACK has failed. */
quarkd_status subspace_run_on_host(subspace *, bool (*work)(subspace *), void *result, size_t bytes, step *then);

/* ---- filter.c ---- */

/* A block of `out` = the polynomial times the basis' block at `from`. */
quarkd_status subspace_filter(subspace *, int from, panel out, polynomial, step *then);

/* Sets the value and the true residual of the pairs, from the vectors as they are stored, in double. */
quarkd_status subspace_measure(subspace *, panel, eigenpair *, int count, step *then);

/* Only subspace_create calls this. */
quarkd_status filter_set_up(subspace *, quarkd_error *);
size_t filter_bytes(const linear_operator *, int precision);
