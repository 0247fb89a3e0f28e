#include "precond/multigrid/levels.h"

#include <math.h>

/* A GPU needs about so many warps to keep its memory busy. */
enum { BUSY_WARPS = 4096 };

void coarse_context_init(coarse_context *c, const launch_context *fine, const hierarchy *h,
                         const coarse_inverses *inverses, int level)
{
    const aggregation *by = &h->levels[level].by;
    const geometry g = level == h->dense ? geometry_unsplit(by->held) : geometry_coarsened(fine->lattice, by->held);
    *c = (coarse_context){*fine, g, h, inverses, level, false, by, room_of_level(h, level)};
    c->context.lattice = &c->lattice;
    c->context.parity = EVEN;
    c->context.model = NULL; /* The tuner's slots have no plain vectors. */
}

/* Gives the parts into which each tile is divided. It ignores the width, so that a slot's sums do not depend on that.
 */
static int count_parts(const coarse_context *c, size_t tiles)
{
    int parts = 1;
    while (c->context.device->backend->launch_bound && parts < MAX_TILE_PARTS && tiles * (size_t)parts < BUSY_WARPS)
        parts *= 2;
    return parts;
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

void restrict_to_source(coarse_context *c, plain_offset fine, int parity)
{
    launch_context *l = &c->context;
    const aggregation *by = c->by;
    const bool gathers = c->level == c->hierarchy->dense && l->device->comms->size > 1;
    plain_array_args whole = {c->room.source, coarse_length(by)};
    if (gathers)
        combine_vectors(c, whole.vector, 0, 0, (plain_terms){.length = whole.length}, NO_PLAIN_VECTOR);
    const size_t tiles = 2 * count_sites(by->coarse) * (size_t)tiles_for(by->vectors, TILE_ROWS);
    const transfer_args a = {*by, fine, c->room.source, parity, count_parts(c, tiles)};
    launch_over_items(l, KERNEL_basis_restrict, &a, tile_items(tiles * (size_t)a.parts, l->width * by->flavours));
    if (gathers) {
        exchanger *x = &l->device->halo.exchanger;
        const size_t count = whole.length * (size_t)l->width;
        whole.array = merge_buffer(x, l->stream, count * sizeof(float[2]));
        launch_over_items(l, KERNEL_plain_keep, &whole, count);
        ranks_merge(x, l->stream, whole.array, count * sizeof(float[2]));
        launch_over_items(l, KERNEL_plain_fetch, &whole, count);
    }
}

/* A warp takes several tiles where there are enough, to spread the cost of finding its block. */
void prolong_solution(coarse_context *c, plain_offset fine, int parity)
{
    const aggregation *by = c->by;
    const size_t blocks = 2 * count_sites(by->coarse);
    const int parts = (int)fmax(tiles_for((int)(fine_length(by) / (size_t)by->flavours / blocks), 8 * TILE_ROWS),
                                count_parts(c, blocks));
    launch_over_items(&c->context, KERNEL_basis_prolong, &(transfer_args){*by, fine, c->room.solution, parity, parts},
                      tile_items(blocks * (size_t)parts, c->context.width * by->flavours));
}

static void reorder(coarse_context *c, plain_offset v, int parity, bool to_blocks)
{
    launch_over_items(&c->context, KERNEL_coarse_reorder,
                      &(reorder_plain_args){c->hierarchy->levels[c->level + 1].by, v, c->room.temporary[1], to_blocks},
                      coarse_length(c->by) / BASIS_GRAIN / (parity == EVEN ? 2 : 1) * (size_t)c->context.width);
}

void to_blocked(coarse_context *c, plain_offset v, int parity)
{
    reorder(c, v, parity, true);
}

void from_blocked(coarse_context *c, plain_offset v, int parity)
{
    reorder(c, v, parity, false);
}

/* ---- Vector algebra ---- */

/* A slot's partial sums have room for as many threads as the fine lattice has sites of one parity. */
void project_vector(coarse_context *c, plain_offset v, plain_terms terms, plain_scalar_args scalars)
{
    const size_t threads = terms.length / 8, most = count_sites(c->hierarchy->levels[0].by.fine) / 2;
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

void combine_vectors(coarse_context *c, plain_offset v, float keep, float sign, plain_terms terms,
                     plain_offset coefficients)
{
    const plain_terms_args a = {v, terms.first, terms.length, coefficients, terms.count, keep, sign};
    launch_over_items(&c->context, KERNEL_plain_combine, &a, terms.length * (size_t)c->context.width);
}

/* ---- The operator ---- */

static size_t face_bytes(const geometry *g, const aggregation *by, int mu, int width)
{
    const size_t sites = g->partitioned >> mu & 1 ? g->half / (size_t)g->extent[mu] : 0;
    return sites * (size_t)(width * coarse_components(by)) * sizeof(float[2]);
}

size_t coarse_halo_bytes(const comms *c, const geometry *fine, const hierarchy *h)
{
    size_t most = merge_room(c, 2 * dense_size(h) * sizeof(float[2]));
    for (int level = 0; level < h->count; level++) {
        const geometry g = geometry_coarsened(fine, h->levels[level].by.coarse);
        size_t bytes = 0;
        for (int face = 0; face < FACES; face++)
            bytes += face_bytes(&g, &h->levels[level].by, face / 2, 1);
        most = bytes > most ? bytes : most;
    }
    return most;
}

static void swap_faces(coarse_context *c, coarse_args *a)
{
    launch_context *l = &c->context;
    size_t bytes[4];
    for (int mu = 0; mu < 4; mu++)
        bytes[mu] = face_bytes(&c->lattice, c->by, mu, l->width);
    swap_plain_faces(l, KERNEL_coarse_faces, a, coarse_length(c->by) / 2 * (size_t)l->width, bytes, a->ghosts);
}

void coarse_run(coarse_context *c, coarse_step s)
{
    const half_pair *links = c->hierarchy->levels[c->level].links;
    /* Only X^-1 mixes the flavours with a whole matrix. */
    const bool inverts = s.matrix == SITE_INVERSE && s.own != NO_PLAIN_VECTOR, hops = s.hopped != NO_PLAIN_VECTOR;
    const int flavours = inverts ? 1 : c->by->flavours, n = coarse_components(c->by) / flavours;
    const size_t tiles = c->lattice.half * (size_t)tiles_for(n, TILE_ROWS);
    coarse_args a = {links,
                     inverts ? c->inverses->sites[c->level] : links + (ptrdiff_t)SITE_MATRIX * n * n,
                     .out = s.out,
                     s.hopped,
                     s.own,
                     {s.addend[0], s.addend[1]},
                     {s.weight[0], s.weight[1]},
                     s.factor,
                     inverts || s.own == NO_PLAIN_VECTOR ? (mass_term){0} : c->inverses->mass,
                     inverts ? 1 : COARSE_MATRICES,
                     n,
                     flavours,
                     s.parity,
                     hops                                         ? count_parts(c, tiles)
                     : count_parts(c, tiles) > 1 && n > TILE_ROWS ? 2
                                                                  : 1};
    if (hops && c->lattice.partitioned)
        swap_faces(c, &a);
    launch_over_items(&c->context, KERNEL_coarse_apply, &a,
                      tile_items(tiles * (size_t)a.parts, c->context.width * flavours));
}

void coarse_schur(coarse_context *c, plain_offset out, plain_offset in, float kept, plain_offset added, float scale)
{
    const plain_offset *t = c->room.temporary, none = NO_PLAIN_VECTOR;
    coarse_run(c, (coarse_step){ODD, t[0], in, none, SITE_INVERSE, 1});
    coarse_run(c, (coarse_step){ODD, t[1], none, t[0], SITE_INVERSE, 1});
    coarse_run(c, (coarse_step){EVEN, t[0], t[1], none, SITE_INVERSE, 1});
    coarse_run(c, (coarse_step){EVEN, out, none, t[0], SITE_INVERSE, scale, {kept, added != none}, {in, added}});
}

static void apply_inverse(coarse_context *c, const half_pair *inverse, size_t size, plain_offset in)
{
    const size_t tiles = size / TILE_ROWS;
    const last_args a = {inverse, c->room.solution, in, (int)size, count_parts(c, tiles)};
    launch_over_items(&c->context, KERNEL_last_solve, &a, tile_items(tiles * (size_t)a.parts, c->context.width));
}

void apply_dense_inverse(coarse_context *c)
{
    apply_inverse(c, c->inverses->dense, dense_size(c->hierarchy), c->room.residual);
}

void apply_whole_inverse(coarse_context *c)
{
    apply_inverse(c, c->inverses->whole, whole_size(c->hierarchy), c->room.source);
}
