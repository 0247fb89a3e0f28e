#include "precond/multigrid/test_vectors.h"

#include "base/lapack.h"

#include <complex.h>
#include <math.h>

enum { PARTIAL_SUMS = 32 };

void store_vectors(coarse_context *c, const aggregation *by, half_pair *columns, int first, plain_offset v,
                   bool measures)
{
    const size_t length = fine_length(by);
    if (measures)
        project_vector(c, v, (plain_terms){v, length, 1}, (plain_scalar_args){c->room.norms, NO_PLAIN_VECTOR});
    const column_args a = {columns,     v,    c->room.norms, (float)length * (float)c->context.device->comms->size,
                           by->vectors, first};
    launch_over_items(&c->context, KERNEL_basis_store, &a, length * (size_t)c->context.width);
}

static size_t count_blocks(const aggregation *by)
{
    return 2 * count_sites(by->coarse);
}

static size_t count_elements(const aggregation *by)
{
    return (size_t)by->vectors * (size_t)by->vectors;
}

size_t gram_matrix_bytes(const aggregation *by)
{
    return count_elements(by) * sizeof(double[2]);
}

/* After the matrices come their partial sums, and later their roots. */
size_t gram_bytes(const aggregation *by)
{
    return (count_blocks(by) + count_blocks(by) / 2 + PARTIAL_SUMS) * gram_matrix_bytes(by);
}

static double *after_grams(const aggregation *by, double *grams)
{
    return grams + 2 * count_elements(by) * count_blocks(by);
}

static void queue_products(task *t, const gram_args *a)
{
    launch_over_items(&t->single.context, KERNEL_block_gram, a,
                      tile_items(count_blocks(&a->by) * (size_t)tiles_for(a->by.vectors, TILE_ROWS), a->by.vectors));
}

void queue_gram(task *t, const aggregation *by, const half_pair *vectors, double *grams)
{
    queue_products(t, &(gram_args){*by, vectors, vectors, grams});
    const size_t reals = 2 * count_elements(by), partial = reals * PARTIAL_SUMS;
    launch_over_items(&t->single.context, KERNEL_array_slice_sums,
                      &(slice_args){grams, after_grams(by, grams), reals * count_blocks(by), (unsigned)partial},
                      partial);
    launch_over_items(&t->single.context, KERNEL_array_slice_sums,
                      &(slice_args){after_grams(by, grams), (double *)t->pinned.data, partial, (unsigned)reals}, reals);
}

double complex *collect_gram(task *t, const aggregation *by)
{
    int sides[4];
    process_grid(&t->lattice, sides);
    comms_sum(t->single.context.device->comms, sides, (double *)t->pinned.data, 2 * (int)count_elements(by));
    return (double complex *)t->pinned.data;
}

static void divide_by_root(task *t, const gram_args *a)
{
    launch_over_items(&t->single.context, KERNEL_block_cholesky, a, count_blocks(&a->by) * TEAM_ITEMS);
    launch_over_items(&t->single.context, KERNEL_block_substitute, a, count_blocks(&a->by) * (size_t)a->most_rows);
}

/* This is Cholesky QR: if V^+ V = R^+ R, then V R^-1 is orthonormal. The first pass leaves the rounding of floats times
 * the square of the vectors' condition number, and the second removes that. */
void queue_prolongator(task *t, const aggregation *by, const half_pair *vectors, double *grams)
{
    gram_args a = {*by, by->basis, vectors, grams, (float *)after_grams(by, grams), 3e-5, by->rows};
    for (int mu = 0; mu < 4; mu++)
        a.most_rows *= tiles_for(by->fine[mu], by->coarse[mu]);
    queue_gram(t, by, vectors, grams);
    divide_by_root(t, &a);
    a.right = by->basis;
    a.shift = 0;
    queue_products(t, &a);
    divide_by_root(t, &a);
}

bool find_mixing(task *t, const aggregation *by)
{
    const int n = by->vectors;
    double complex *matrix = collect_gram(t, by);
    double values[MAX_BASIS_VECTORS];
    comms *c = t->single.context.device->comms;
    if (!comms_all(c, hermitian_eigenpairs(n, matrix, values)))
        return false;
    for (int i = 0; i < n * n; i++)
        matrix[i] /= sqrt(fmax(values[i / n], 1e-8 * values[n - 1]));
    /* Another rank's LAPACK might choose other phases. */
    comms_broadcast(c, 0, matrix, count_elements(by) * sizeof *matrix);
    return true;
}

void queue_seeds(task *t, const hierarchy *h, const half_pair *vectors, double *grams, double *mixing)
{
    launch_context *l = &t->single.context;
    const aggregation *by = &h->levels[0].by;
    const seed_args a = {{*by, by->basis, vectors, grams}, mixing, h->seeds};
    l->device->backend->copy(l->device->backend, l->stream, mixing, t->pinned.data, gram_matrix_bytes(by));
    queue_products(t, &a.overlaps);
    launch_over_items(l, KERNEL_block_seeds, &a, count_blocks(by) * count_elements(by));
}
