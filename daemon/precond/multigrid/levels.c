#include "precond/multigrid/levels.h"

#include "base/heap.h"

void coarse_context_init(coarse_context *c, const launch_context *fine, const hierarchy *h,
                         const coarse_inverses *inverses)
{
    *c = (coarse_context){*fine, geometry_coarsened(fine->lattice, h->first.coarse), h, inverses, plain_room_of(h)};
    c->context.lattice = &c->lattice;
    c->context.parity = EVEN;
    c->context.model = NULL; /* The tuner's slots have no plain vectors. */
}

static void convert(launch_context *l, kernel_id kernel, const plain_room *room, int precision, int vector, bool flips)
{
    const plain_args args = {room->fine, flips};
    launch k = launch_of(l, kernel, precision, &args);
    k.model = NULL;
    launch_operand(&k, 0, vector, precision);
    launch_queue(l, &k);
}

void to_plain(launch_context *l, const plain_room *room, int precision, int vector, bool flips)
{
    convert(l, KERNEL_spinor_to_plain, room, precision, vector, flips);
}

void from_plain(launch_context *l, const plain_room *room, int precision, int vector, bool flips)
{
    convert(l, KERNEL_spinor_from_plain, room, precision, vector, flips);
}

/* ---- Aggregates ---- */

static void run_restriction(launch_context *l, const transfer_args *a)
{
    launch_over_items(l, KERNEL_basis_restrict, a,
                      count_sites(a->by.coarse) * (size_t)(l->width * 2 * a->by.vectors / THREAD_ROWS));
}

void restrict_vector(launch_context *l, const aggregation *by, plain_offset coarse, plain_offset fine, int parity)
{
    run_restriction(l, &(transfer_args){*by, fine, coarse, parity, ALL_SITES_OF_AGGREGATE});
}

void prolong_vector(launch_context *l, const aggregation *by, plain_offset fine, plain_offset coarse, int parity)
{
    launch_over_items(l, KERNEL_basis_prolong, &(transfer_args){*by, fine, coarse, parity},
                      count_sites(by->fine) * (size_t)l->width * (parity == BOTH_PARITIES ? 2 : 1));
}

void restrict_to_links(coarse_context *c, int matrix, int coordinate_parity, int first)
{
    const int n = coarse_components(c->hierarchy);
    run_restriction(&c->context,
                    &(transfer_args){c->hierarchy->first, c->room.fine, .parity = BOTH_PARITIES,
                                     matrix == SITE_MATRIX ? ALL_SITES_OF_AGGREGATE : matrix, coordinate_parity,
                                     .columns = c->hierarchy->links + 2L * (matrix * n + first) * n});
}

void move_columns(launch_context *l, const column_args *a)
{
    launch_over_items(l, KERNEL_basis_column, a, count_sites(a->by.fine) * (size_t)l->width);
}

size_t gram_bytes(const aggregation *by)
{
    return count_sites(by->coarse) * 2 * (size_t)(by->vectors * by->vectors) * sizeof(double[2]);
}

/* One pass leaves the rounding of floats times the condition number of the vectors, which the second removes. */
void orthonormalise_basis(launch_context *l, const aggregation *by, double *grams)
{
    const gram_args a = {*by, grams};
    for (int pass = 0; pass < 2; pass++) {
        launch_over_items(l, KERNEL_aggregate_gram, &a, gram_bytes(by) / sizeof(double[2]));
        launch_over_items(l, KERNEL_aggregate_cholesky, &a, 2 * count_sites(by->coarse));
        launch_over_items(l, KERNEL_aggregate_solve, &a, count_sites(by->fine) * 2 * (size_t)by->rows);
    }
}

/* ---- Level 1 ---- */

static size_t face_bytes(const geometry *g, const hierarchy *h, int mu, int width)
{
    const size_t sites = g->partitioned >> mu & 1 ? g->half / (size_t)g->extent[mu] : 0;
    return sites * (size_t)(width * coarse_components(h)) * sizeof(float[2]);
}

quarkd_status coarse_reserve_halo(device *d, const geometry *fine, const hierarchy *h, quarkd_error *err)
{
    const geometry g = geometry_coarsened(fine, h->first.coarse);
    size_t bytes = 0;
    for (int face = 0; face < FACES; face++)
        bytes += face_bytes(&g, h, face / 2, MAX_WIDTH);
    return bytes ? halo_reserve(&d->halo, d->setup, bytes, err) : QUARKD_OK;
}

static void swap_faces(coarse_context *c, coarse_args *a)
{
    launch_context *l = &c->context;
    halo *h = &l->device->halo;
    size_t bytes[4];
    for (int mu = 0; mu < 4; mu++)
        bytes[mu] = face_bytes(&c->lattice, c->hierarchy, mu, l->width);
    const face_exchange e = faces_begin(&h->exchanger, l->stream, &c->lattice, halo_default(h).route, bytes);
    for (int face = 0; face < FACES; face++)
        a->ghosts[face] = bytes[face / 2] ? (float *)face_address(&e, face, false) : NULL;
    launch_over_items(l, KERNEL_coarse_faces, a, coarse_length(c->hierarchy) / 2 * (size_t)l->width);
    faces_send(&h->exchanger, &e, l->stream);
    faces_receive(&h->exchanger, &e, l->stream, c->lattice.partitioned);
    for (int face = 0; face < FACES; face++)
        a->ghosts[face] = bytes[face / 2] ? (float *)face_address(&e, face, true) : NULL;
}

void coarse_run(coarse_context *c, coarse_step s)
{
    const hierarchy *h = c->hierarchy;
    const int n = coarse_components(h);
    const bool inverts = s.matrix == SITE_INVERSE, has_mass = s.matrix == SITE_TERM;
    coarse_args a = {h->links,
                     inverts ? c->inverses->site : h->links + 2L * SITE_MATRIX * n * n,
                     .out = s.out,
                     s.hopped,
                     s.own,
                     {s.addend[0], s.addend[1]},
                     {s.weight[0], s.weight[1]},
                     s.factor,
                     has_mass ? c->inverses->diagonal : 0,
                     has_mass ? c->inverses->mu : 0,
                     inverts ? 1 : COARSE_MATRICES,
                     n,
                     s.parity};
    if (s.hopped != NO_PLAIN_VECTOR && c->lattice.partitioned)
        swap_faces(c, &a);
    launch_over_items(&c->context, KERNEL_coarse_apply, &a,
                      coarse_length(h) / 2 / THREAD_ROWS * (size_t)c->context.width);
}

/* The steps alternate between the two arrays. Their number is even, so they end where they began. */
void invert_sites(coarse_context *c, float *scratch)
{
    const coarse_inverses *v = c->inverses;
    const int n = coarse_components(c->hierarchy);
    for (int pivot = -1; pivot < n; pivot++) {
        const site_matrix_args a = {c->hierarchy->links,
                                    pivot % 2 ? scratch : v->site,
                                    pivot % 2 ? v->site : scratch,
                                    v->diagonal,
                                    v->mu,
                                    n,
                                    pivot};
        launch_over_items(&c->context, KERNEL_coarse_invert, &a, coarse_length(c->hierarchy) * (size_t)n);
    }
}

/* ---- The last level ---- */

/* Each rank has written its own part of every slot's vector, and a sum over the ranks fills in the rest. */
static void gather_over_ranks(void *context)
{
    const coarse_context *c = context;
    const launch_context *l = &c->context;
    backend *b = l->device->backend;
    const size_t own = 2 * (size_t)c->hierarchy->last_rows, whole = 2 * (size_t)c->hierarchy->last_size;
    const size_t count = whole * (size_t)l->width;
    float *parts = NEW_ARRAY(float, count);
    double *sums = NEW_ARRAY(double, count);
    b->copy(b, l->stream, parts, c->inverses->gathered, count * sizeof *parts);
    b->finish(b, l->stream);
    for (size_t i = 0; i < count; i++)
        sums[i] = i % whole / own == (size_t)l->device->comms->rank ? parts[i] : 0;
    int sides[4];
    process_grid(l->lattice, sides);
    comms_sum(l->device->comms, sides, sums, (int)count);
    for (size_t i = 0; i < count; i++)
        parts[i] = (float)sums[i];
    b->copy(b, l->stream, c->inverses->gathered, parts, count * sizeof *parts);
    b->finish(b, l->stream);
    free(parts);
    free(sums);
}

void solve_last_level(coarse_context *c, plain_offset out, plain_offset in)
{
    launch_context *l = &c->context;
    const int rows = c->hierarchy->last_rows, size = c->hierarchy->last_size;
    float *gathered = c->inverses->gathered;
    if (gathered) {
        const plain_array_args a = {in, (size_t)rows, .array = gathered + 2L * rows * l->device->comms->rank,
                                    (size_t)size};
        launch_over_items(l, KERNEL_plain_keep, &a, (size_t)rows * (size_t)l->width);
        l->device->backend->run_on_host(l->device->backend, gather_over_ranks, c);
    }
    launch_over_items(l, KERNEL_last_solve, &(last_args){c->inverses->last, gathered, out, in, rows, size},
                      (size_t)(rows / THREAD_ROWS) * (size_t)l->width);
}
