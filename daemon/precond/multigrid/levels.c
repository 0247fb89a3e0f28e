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

void swap_plain_faces(launch_context *l, kernel_id packer, const void *args, size_t items, const size_t bytes[4],
                      void *ghosts[FACES])
{
    halo *h = &l->device->halo;
    const face_exchange e = faces_begin(&h->exchanger, l->stream, l->lattice, halo_default(h).route, bytes);
    for (int face = 0; face < FACES; face++)
        ghosts[face] = bytes[face / 2] ? face_address(&e, face, false) : NULL;
    launch_over_items(l, packer, args, items);
    faces_send(&h->exchanger, &e, l->stream);
    faces_receive(&h->exchanger, &e, l->stream, l->lattice->partitioned);
    for (int face = 0; face < FACES; face++)
        ghosts[face] = bytes[face / 2] ? face_address(&e, face, true) : NULL;
}

/* ---- Transfers ---- */

static void convert(launch_context *l, kernel_id kernel, int precision, int vector, const plain_args *args)
{
    launch k = launch_of(l, kernel, precision, args);
    k.model = NULL;
    launch_operand(&k, 0, vector, precision);
    launch_queue(l, &k);
}

void to_plain(launch_context *l, int precision, int vector, plain_args args)
{
    convert(l, KERNEL_spinor_to_plain, precision, vector, &args);
}

void from_plain(launch_context *l, int precision, int vector, plain_args args)
{
    convert(l, KERNEL_spinor_from_plain, precision, vector, &args);
}

void restrict_vector(launch_context *l, const aggregation *by, plain_offset coarse, plain_offset fine, int parity)
{
    launch_over_items(
        l, KERNEL_basis_restrict, &(transfer_args){*by, fine, coarse, parity},
        tile_items(2 * count_sites(by->coarse) * (size_t)tiles_for(by->vectors, TILE_ROWS), l->width * by->flavours));
}

/* A warp takes several tiles, to spread the cost of finding its block. */
void prolong_vector(launch_context *l, const aggregation *by, plain_offset fine, plain_offset coarse, int parity)
{
    const size_t blocks = 2 * count_sites(by->coarse);
    const int pieces = tiles_for((int)(fine_length(by) / (size_t)by->flavours / blocks), 8 * TILE_ROWS);
    launch_over_items(l, KERNEL_basis_prolong, &(transfer_args){*by, fine, coarse, parity, pieces},
                      tile_items(blocks * (size_t)pieces, l->width * by->flavours));
}

static void reorder(coarse_context *c, plain_offset v, int parity, bool to_blocks)
{
    launch_over_items(&c->context, KERNEL_coarse_reorder,
                      &(reorder_plain_args){c->hierarchy->second, v, c->room.temporary[1], to_blocks},
                      coarse_length(c->hierarchy) / (parity == EVEN ? 2 : 1) * (size_t)c->context.width);
}

void to_blocked(coarse_context *c, plain_offset v, int parity)
{
    reorder(c, v, parity, true);
}

void from_blocked(coarse_context *c, plain_offset v, int parity)
{
    reorder(c, v, parity, false);
}

/* A slot's partial sums have room for as many threads as the fine lattice has sites of one parity. */
void project_vector(coarse_context *c, plain_offset v, plain_terms terms, plain_scalar_args scalars)
{
    const size_t threads = terms.length / 8, most = count_sites(c->hierarchy->first.fine) / 2;
    for (int j = 0; j < terms.count; j += MAX_SUMS / 2) {
        const plain_terms_args a = {v, terms.first + (size_t)j * terms.length, terms.length,
                                    .count = terms.count - j < MAX_SUMS / 2 ? terms.count - j : MAX_SUMS / 2};
        launch k = launch_of(&c->context, KERNEL_plain_dots, PRECISION_SINGLE, &a);
        k.frame.sites = (unsigned)(threads < most ? threads : most);
        k.frame.sums = 2 * a.count;
        launch_queue(&c->context, &k);
        launch_reduction(&c->context, KERNEL_plain_coefficients,
                         &(plain_scalar_args){scalars.coefficients + (size_t)j, scalars.norms + (size_t)j});
    }
}

/* ---- Level 1 ---- */

static size_t face_bytes(const geometry *g, const hierarchy *h, int mu, int width)
{
    const size_t sites = g->partitioned >> mu & 1 ? g->half / (size_t)g->extent[mu] : 0;
    return sites * (size_t)(width * coarse_components(h)) * sizeof(float[2]);
}

size_t coarse_halo_bytes(const geometry *fine, const hierarchy *h)
{
    const geometry g = geometry_coarsened(fine, h->first.coarse);
    size_t bytes = 0;
    for (int face = 0; face < FACES; face++)
        bytes += face_bytes(&g, h, face / 2, 2 * MAX_WIDTH);
    return bytes;
}

static void swap_faces(coarse_context *c, coarse_args *a)
{
    launch_context *l = &c->context;
    size_t bytes[4];
    for (int mu = 0; mu < 4; mu++)
        bytes[mu] = face_bytes(&c->lattice, c->hierarchy, mu, l->width);
    swap_plain_faces(l, KERNEL_coarse_faces, a, coarse_length(c->hierarchy) / 2 * (size_t)l->width, bytes, a->ghosts);
}

void coarse_run(coarse_context *c, coarse_step s)
{
    const hierarchy *h = c->hierarchy;
    /* Only X^-1 mixes the flavours with a whole matrix. */
    const bool inverts = s.matrix == SITE_INVERSE && s.own != NO_PLAIN_VECTOR;
    const int flavours = inverts ? 1 : h->first.flavours, n = coarse_components(h) / flavours;
    coarse_args a = {h->links,
                     inverts ? c->inverses->site : h->links + (ptrdiff_t)SITE_MATRIX * n * n,
                     .out = s.out,
                     s.hopped,
                     s.own,
                     {s.addend[0], s.addend[1]},
                     {s.weight[0], s.weight[1]},
                     s.factor,
                     s.matrix == SITE_TERM ? c->inverses->mass : (mass_term){0},
                     inverts ? 1 : COARSE_MATRICES,
                     n,
                     flavours,
                     s.parity};
    if (s.hopped != NO_PLAIN_VECTOR && c->lattice.partitioned)
        swap_faces(c, &a);
    launch_over_items(&c->context, KERNEL_coarse_apply, &a,
                      tile_items(c->lattice.half * (size_t)tiles_for(n, TILE_ROWS), c->context.width * flavours));
}

/* ---- The last level ---- */

typedef struct {
    const coarse_context *coarse;
    float *whole;
} gathering;

/* Each rank has written its own part of every slot's vector, and a sum over the ranks fills in the rest. */
static void gather_over_ranks(void *context)
{
    const gathering *g = context;
    const launch_context *l = &g->coarse->context;
    backend *b = l->device->backend;
    const size_t own = 2 * (size_t)g->coarse->hierarchy->last_rows, size = 2 * (size_t)g->coarse->hierarchy->last_size;
    const size_t count = size * (size_t)l->width;
    float *parts = NEW_ARRAY(float, count);
    double *sums = NEW_ARRAY(double, count);
    b->copy(b, l->stream, parts, g->whole, count * sizeof *parts);
    b->finish(b, l->stream);
    for (size_t i = 0; i < count; i++)
        sums[i] = i % size / own == (size_t)l->device->comms->rank ? parts[i] : 0;
    int sides[4];
    process_grid(l->lattice, sides);
    comms_sum(l->device->comms, sides, sums, (int)count);
    for (size_t i = 0; i < count; i++)
        parts[i] = (float)sums[i];
    b->copy(b, l->stream, g->whole, parts, count * sizeof *parts);
    b->finish(b, l->stream);
    free(parts);
    free(sums);
}

static ptrdiff_t first_own_row(const coarse_context *c)
{
    return (ptrdiff_t)c->hierarchy->last_rows * c->context.device->comms->rank;
}

void gather_last_level(coarse_context *c, float *whole, plain_offset v)
{
    launch_context *l = &c->context;
    const size_t rows = (size_t)c->hierarchy->last_rows;
    const plain_array_args a = {v, rows, .array = whole + 2 * first_own_row(c), (size_t)c->hierarchy->last_size};
    launch_over_items(l, KERNEL_plain_keep, &a, rows * (size_t)l->width);
    if (l->device->comms->size > 1)
        l->device->backend->run_on_host(l->device->backend, gather_over_ranks, &(gathering){c, whole});
}

void solve_last_level(coarse_context *c, plain_offset out, plain_offset in)
{
    const int rows = c->hierarchy->last_rows;
    float *gathered = c->inverses->gathered;
    if (gathered)
        gather_last_level(c, gathered, in);
    const last_args a = {c->inverses->last + first_own_row(c), gathered, out, in, rows, c->hierarchy->last_size};
    launch_over_items(&c->context, KERNEL_last_solve, &a,
                      tile_items((size_t)tiles_for(rows, TILE_ROWS), c->context.width));
}
