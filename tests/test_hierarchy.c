/* The arrays of a multigrid hierarchy and the steps on them, against their definitions. The host's vectors have their
 * sites by parity. On the CPU all of it is checked a second time, with the tensor cores' kernels emulated. */
#include "precond/multigrid/cycle.h"
#include "precond/multigrid/inversion.h"
#include "precond/multigrid/set_up.h"
#include "support/rig.h"
#include "support/warps.h"

#include <math.h>
#include <stdlib.h>

/* The last tile of slots is not full, and one slot has its gate shut. */
enum { WIDTH = 11, SHUT = 3 };

/* The first has aggregates of 2 or 3 sites along x, and four levels. The second has aggregates of an odd size, and
 * several tiles and panels of rows. */
static const struct shape {
    int dims[4];
    multigrid_wishes wishes;
} shapes[] = {{{10, 4, 2, 16}, {4, 8, 2}}, {{6, 6, 2, 12}, {3, 36, 3}}}, *shape;

static bool emulates;

#define VECTORS (shape->wishes.vectors)
#define N (2 * (size_t)VECTORS)

/* A half pair has 11 bits, and so has an operand of a tensor core. */
static const double rounding = 0x1p-11;

static const action_parameters parameters = {
    QUARKD_TWISTED_CLOVER, .mass = -0.1, 1.2, 0.9, 1.5, .mu = 0.03, .flips = 10};
static lattice host;
static hierarchy h;
static coarse_inverses inverses;

static void finish(task *t)
{
    err.status = QUARKD_OK;
    while (task_advance(t, false, &err) != STEP_DONE)
        continue;
    OK(err.status);
    task_destroy(t);
}

static memory arrays[2];
static char *copies[2];
static geometry fine_lattice;

static void point_at(hierarchy *levels, coarse_inverses *inverted, char *first, char *second)
{
    hierarchy_lay_out(levels, first);
    inverses_lay_out(levels, inverted, second);
}

static void emulate(kernel_id kernel)
{
    if (emulates)
        warps_emulate(rig->backend, kernel);
}

static void end_emulation(void)
{
    assert_int_equal(warps_end(rig->backend) > 0, emulates);
    OK(device_health(rig, &err));
}

/* The operators are built for another mass than they are used with. It leaves the pointers at the host's copies. */
static int build(void **state)
{
    rig_start(state);
    emulates &= !rig->backend->launch_bound;
    host = lattice_random(shape->dims, 0.5, 1);
    gauge_field *u = rig_gauge(&host);
    fine_lattice = u->lattice;
    h = hierarchy_choose(rig->backend, &u->lattice, shape->wishes);
    assert_true(h.count == shape->wishes.levels - 1 && h.dense == h.count - 1);
    inverses = (coarse_inverses){.mass = {0.05F, (float)parameters.mu}};
    arrays[0] = rig_take(hierarchy_lay_out(&h, NULL));
    arrays[1] = rig_take(inverses_lay_out(&h, &inverses, NULL));
    point_at(&h, &inverses, arrays[0].data, arrays[1].data);
    action_parameters lighter = parameters;
    lighter.mass -= inverses.mass.shift;
    task *t;
    emulate(KERNEL_block_gram);
    emulate(KERNEL_galerkin_product);
    emulate(KERNEL_coarse_galerkin);
    emulate(KERNEL_matrices_eliminate);
    OK(set_up_create(u, &lighter, &h, (set_up_start){0}, &t, &err));
    finish(t);
    OK(inversion_create(rig, &u->lattice, &h, &inverses, &t, &err));
    finish(t);
    end_emulation();
    EACH (i, 2)
        rig_copy(copies[i] = malloc(arrays[i].bytes), arrays[i].data, arrays[i].bytes);
    point_at(&h, &inverses, copies[0], copies[1]);
    gauge_field_destroy(u);
    return 0;
}

static int destroy(void **state)
{
    EACH (i, 2) {
        free(copies[i]);
        pool_give(&rig->memory, &arrays[i]);
    }
    lattice_free(&host);
    return rig_stop(state);
}

static number element(const half_pair *array, size_t i)
{
    return pair_part(array[i], false) + I * pair_part(array[i], true);
}

static void coordinates_of(const int *extent, size_t n, int x[4])
{
    EACH (mu, 4) {
        x[mu] = (int)(n % (size_t)extent[mu]);
        n /= (size_t)extent[mu];
    }
}

static size_t place_of(const int *extent, const int x[4])
{
    const size_t n = (size_t)x[0] + (size_t)extent[0] * (size_t)(x[1] + extent[1] * (x[2] + extent[2] * x[3]));
    return (size_t)((x[0] + x[1] + x[2] + x[3]) % 2) * count_sites(extent) / 2 + n / 2;
}

static number *seeded_vector(size_t length, uint64_t seed)
{
    number *v = zeros_or_exit(length, sizeof *v);
    for (size_t i = 0; i < length; i++)
        v[i] = uniform(&seed) + I * uniform(&seed);
    return v;
}

static number *random_vector(size_t length)
{
    return seeded_vector(length, length);
}

/* A row of a blocked vector: its place in a fine vector by parity, and that of its block in a coarse one. */
typedef struct {
    size_t fine, coarse;
} blocked_row;

static blocked_row *list_rows(const aggregation *a)
{
    blocked_row *rows = zeros_or_exit(fine_length(a), sizeof *rows), *next = rows;
    for (size_t part = 0; part < 4 * count_sites(a->coarse); part++) {
        const size_t parity = part % 2, chirality = part / 2 % 2;
        int c[4], x[4];
        coordinates_of(a->coarse, part / 4, c);
        for (size_t n = 0; n < count_sites(a->fine); n++) {
            coordinates_of(a->fine, n, x);
            bool inside = (size_t)(x[0] + x[1] + x[2] + x[3]) % 2 == parity;
            EACH (mu, 4)
                inside &=
                    c[mu] * a->fine[mu] / a->coarse[mu] <= x[mu] && x[mu] < (c[mu] + 1) * a->fine[mu] / a->coarse[mu];
            for (size_t i = 0; inside && i < (size_t)a->rows; i++)
                *next++ = (blocked_row){(2 * place_of(a->fine, x) + chirality) * (size_t)a->rows + i,
                                        place_of(a->coarse, c) * N + chirality * N / 2};
        }
    }
    return rows;
}

/* Gives P v, or P^+ v, and frees v. */
static number *transfer(const aggregation *a, number *v, bool adjoint)
{
    number *out = zeros_or_exit(adjoint ? count_sites(a->coarse) * N : fine_length(a), sizeof *out);
    blocked_row *rows = list_rows(a);
    for (size_t i = 0; i < fine_length(a) * N / 2; i++) {
        const size_t fine = rows[i / (N / 2)].fine, coarse = rows[i / (N / 2)].coarse + i % (N / 2);
        const number p = element(a->basis, i);
        out[adjoint ? coarse : fine] += adjoint ? conj(p) * v[fine] : p * v[coarse];
    }
    free(rows);
    free(v);
    return out;
}

/* It frees both. */
static void assert_within(number *got, number *wanted, size_t length, double tolerance)
{
    double difference = 0, size = 0;
    for (size_t i = 0; i < length; i++) {
        difference += modulus2(got[i] - wanted[i]);
        size += modulus2(wanted[i]);
    }
    REQUIRE(size > 0 && sqrt(difference / size) < tolerance, "they differ by %g", sqrt(difference / size));
    free(got);
    free(wanted);
}

static void assert_same(number *got, number *wanted, size_t length)
{
    assert_within(got, wanted, length, rounding);
}

static number *dirac(number *v)
{
    quarkd_action given = QUARKD_ACTION_INIT;
    given.kind = parameters.kind;
    given.mass = parameters.mass;
    given.csw = parameters.csw;
    given.csw_t = parameters.csw_t;
    given.anisotropy = parameters.anisotropy;
    given.mu = parameters.mu;
    given.boundary[1] = -1;
    number *in = zeros_or_exit(24 * host.sites, sizeof *in), *out = in + 12 * host.sites;
    for (int back = 0; back < 2; back++) {
        for (size_t n = 0; n < host.sites; n++) {
            int x[4];
            coordinates_of(shape->dims, n, x);
            number *own = v + 12 * place_of(shape->dims, x);
            memcpy(back ? own : in + 12 * n, back ? out + 12 * n : own, 12 * sizeof *v);
        }
        if (!back)
            reference_apply(&host, &given, &(quarkd_options){0}, out, in);
    }
    free(in);
    return v;
}

static void add_product(number *out, const half_pair *matrix, size_t start, size_t size, const number *in)
{
    for (size_t i = 0; i < size * size; i++)
        out[i % size] += element(matrix, start + i) * in[i / size];
}

static number *with_mass_term(const number *v, size_t length)
{
    number *out = zeros_or_exit(length, sizeof *out);
    for (size_t i = 0; i < length; i++)
        out[i] = (inverses.mass.shift + (i / (N / 2) % 2 ? -I : I) * inverses.mass.mu) * v[i];
    return out;
}

static size_t length_of(int level)
{
    return coarse_length(&h.levels[level].by);
}

/* Applies the matrices of a level from number `first` on, and frees v. */
static number *apply_level(int level, number *v, int first)
{
    const int *extent = h.levels[level].by.coarse;
    number *out = with_mass_term(v, length_of(level));
    for (size_t n = 0; n < count_sites(extent); n++) {
        for (int matrix = first; matrix < COARSE_MATRICES; matrix++) {
            int x[4];
            coordinates_of(extent, n, x);
            const size_t place = place_of(extent, x);
            if (matrix < FACES)
                x[matrix / 2] = (x[matrix / 2] + extent[matrix / 2] + (matrix % 2 ? -1 : 1)) % extent[matrix / 2];
            add_product(out + place * N, h.levels[level].links, (place * COARSE_MATRICES + (size_t)matrix) * N * N, N,
                        v + place_of(extent, x) * N);
        }
    }
    free(v);
    return out;
}

/* It frees v, as the next does. */
static number *invert_sites_of(int level, number *v)
{
    number *out = zeros_or_exit(length_of(level), sizeof *out);
    for (size_t i = 0; i < length_of(level); i += N)
        add_product(out + i, inverses.sites[level], i * N, N, v + i);
    free(v);
    return out;
}

static number *times_strips(const half_pair *strips, size_t size, number *v)
{
    number *out = zeros_or_exit(size, sizeof *out);
    for (size_t i = 0; i < size * size; i++)
        out[i / size / TILE_ROWS * TILE_ROWS + i % TILE_ROWS] += element(strips, i) * v[i / TILE_ROWS % size];
    free(v);
    return out;
}

static number *dense_inverse(number *v)
{
    return times_strips(inverses.dense, dense_size(&h), v);
}

static number *on_parity(number *v, size_t length, int parity)
{
    for (size_t i = 0; i < length; i++)
        v[i] = parity == BOTH_PARITIES || parity == (2 * i >= length) ? v[i] : 0;
    return v;
}

static void prolongators_are_orthonormal(void **state)
{
    EACH (i, h.count) {
        const aggregation *by = &h.levels[i].by;
        assert_same(transfer(by, transfer(by, random_vector(length_of(i)), false), true), random_vector(length_of(i)),
                    length_of(i));
    }
}

static void coarse_operators_are_galerkin_products(void **state)
{
    EACH (i, h.count) {
        number *above = transfer(&h.levels[i].by, random_vector(length_of(i)), false);
        assert_same(apply_level(i, random_vector(length_of(i)), 0),
                    transfer(&h.levels[i].by, i ? apply_level(i - 1, above, 0) : dirac(above), true), length_of(i));
    }
}

static void inverses_invert(void **state)
{
    EACH (i, h.count)
        assert_same(invert_sites_of(i, apply_level(i, random_vector(length_of(i)), SITE_MATRIX)),
                    random_vector(length_of(i)), length_of(i));
    const size_t length = length_of(h.dense);
    number *hopped = on_parity(random_vector(length), length, EVEN), *v = random_vector(length);
    EACH (i, 2)
        hopped = on_parity(invert_sites_of(h.dense, apply_level(h.dense, hopped, 0)), length, i ? EVEN : ODD);
    for (size_t i = 0; i < length; i++)
        hopped[i] = v[i] - hopped[i];
    assert_same(dense_inverse(hopped), v, length / 2);
    assert_true(inverses.whole || shape != shapes);
    /* It is made from the rounded inverses above, and then rounded itself. */
    if (inverses.whole)
        assert_within(times_strips(inverses.whole, length, apply_level(h.dense, random_vector(length), 0)),
                      random_vector(length), length, 2 * rounding);
}

/* ---- The steps of a cycle, on a batch ---- */

typedef struct {
    hierarchy hierarchy;
    coarse_inverses inverses;
    coarse_context coarse;
    memory table, rooms;
} rig_batch;

static void batch_open(rig_batch *b, kernel_id kernel, int level, int flavours)
{
    *b = (rig_batch){h, inverses, .table = rig_take(WIDTH * sizeof(slot))};
    point_at(&b->hierarchy, &b->inverses, arrays[0].data, arrays[1].data);
    b->hierarchy = with_flavours(b->hierarchy, flavours);
    const size_t room = room_bytes(&b->hierarchy);
    b->rooms = rig_take(WIDTH * room);
    launch_context l = {rig, rig->setup, &fine_lattice, (slot *)b->table.data, WIDTH, GATE_OPEN};
    EACH (i, WIDTH) {
        slot own = {i == SHUT ? 0 : GATE_OPEN};
        own.vector[SPARE_VECTOR] = b->rooms.data + (size_t)i * room;
        slot_table_write(&l, i, &own);
    }
    coarse_context_init(&b->coarse, &l, &b->hierarchy, &b->inverses, level);
    emulate(kernel);
}

static void batch_close(rig_batch *b)
{
    end_emulation();
    pool_give(&rig->memory, &b->table);
    pool_give(&rig->memory, &b->rooms);
}

static char *place_in_room(const rig_batch *b, int i, plain_offset offset)
{
    return b->rooms.data + (size_t)i * room_bytes(&b->hierarchy) + offset * sizeof(float complex);
}

/* Each slot gets its seeded_vector, in the order of `rows` if those are given. The first gets a NaN too. */
static void fill_slots(const rig_batch *b, plain_offset offset, size_t length, const blocked_row *rows)
{
    float complex *floats = zeros_or_exit(length, sizeof *floats);
    EACH (i, WIDTH) {
        number *v = seeded_vector(length, (uint64_t)i);
        for (size_t k = 0; k < length; k++)
            floats[k] = i || k ? (float complex)v[rows ? rows[k].fine : k] : NAN;
        rig_copy(place_in_room(b, i, offset), floats, length * sizeof *floats);
        free(v);
    }
    free(floats);
}

static number *slot_vector(const rig_batch *b, int i, plain_offset offset, size_t length, const blocked_row *rows)
{
    float complex *floats = zeros_or_exit(length, sizeof *floats);
    number *v = zeros_or_exit(length, sizeof *v);
    rig_copy(floats, place_in_room(b, i, offset), length * sizeof *floats);
    for (size_t k = 0; k < length; k++)
        v[rows ? rows[k].fine : k] = floats[k];
    free(floats);
    return v;
}

/* Compares a slot's vector, and frees `wanted`. The shut slot's must still be zero. */
static void check_slot(const rig_batch *b, int i, plain_offset offset, size_t length, const blocked_row *rows,
                       number *wanted)
{
    number *got = slot_vector(b, i, offset, length, rows);
    for (size_t k = 0; k < length && i == SHUT; k++)
        got[k] += wanted[k];
    assert_same(got, wanted, length);
}

static void check_transfer(int level, int parity, bool restricts)
{
    rig_batch b;
    batch_open(&b, restricts ? KERNEL_basis_restrict : KERNEL_basis_prolong, level, 1);
    const aggregation *a = &h.levels[level].by;
    const plain_offset fine = fine_room(&h), coarse = restricts ? b.coarse.room.source : b.coarse.room.solution;
    const size_t long_side = fine_length(a), short_side = count_sites(a->coarse) * N;
    blocked_row *rows = list_rows(a);
    if (restricts) {
        fill_slots(&b, fine, long_side, rows);
        restrict_to_source(&b.coarse, fine, parity);
    } else {
        fill_slots(&b, coarse, short_side, NULL);
        prolong_solution(&b.coarse, fine, parity);
    }
    for (int i = 1; i < WIDTH; i++) {
        if (restricts)
            check_slot(&b, i, coarse, short_side, NULL,
                       transfer(a, on_parity(seeded_vector(long_side, (uint64_t)i), long_side, parity), true));
        else
            check_slot(&b, i, fine, long_side, rows,
                       on_parity(transfer(a, seeded_vector(short_side, (uint64_t)i), false), long_side, parity));
    }
    free(rows);
    batch_close(&b);
}

static void transfers_are_products_with_the_prolongators(void **state)
{
    EACH (i, 12)
        check_transfer(i % 2, i / 4, i / 2 % 2);
}

static void the_coarse_step_applies_its_level(void **state)
{
    rig_batch b;
    batch_open(&b, KERNEL_coarse_apply, 0, 1);
    const size_t length = length_of(0);
    const plain_offset in = b.coarse.room.source, out = b.coarse.room.solution;
    fill_slots(&b, in, length, NULL);
    EACH (parity, 2)
        coarse_run(&b.coarse, (coarse_step){parity, out, in, in, SITE_TERM, -2, {0.5F, 0.25F}, {in, in}});
    for (int i = 1; i < WIDTH; i++) {
        number *wanted = apply_level(0, seeded_vector(length, (uint64_t)i), 0), *v = seeded_vector(length, (uint64_t)i);
        for (size_t k = 0; k < length; k++)
            wanted[k] = 0.75 * v[k] - 2 * wanted[k];
        check_slot(&b, i, out, length, NULL, wanted);
        free(v);
    }
    batch_close(&b);
}

static void the_last_solve_applies_the_inverse(void **state)
{
    rig_batch b;
    batch_open(&b, KERNEL_last_solve, h.dense, 1);
    const size_t length = dense_size(&h);
    fill_slots(&b, b.coarse.room.residual, length, NULL);
    apply_dense_inverse(&b.coarse);
    for (int i = 1; i < WIDTH; i++)
        check_slot(&b, i, b.coarse.room.solution, length, NULL, dense_inverse(seeded_vector(length, (uint64_t)i)));
    batch_close(&b);
}

/* Gives one flavour of a doublet on the first coarse level. */
static number *flavour_of(const number *doublet, size_t flavour)
{
    number *v = zeros_or_exit(length_of(0), sizeof *v);
    for (size_t k = 0; k < length_of(0); k++)
        v[k] = doublet[(k / N * 2 + flavour) * N + k % N];
    return v;
}

/* Applies that level to each flavour, with the opposite twist for the second, and subtracts epsilon times the other. */
static number *apply_to_doublet(number *v, double epsilon)
{
    number *out = zeros_or_exit(2 * length_of(0), sizeof *out);
    for (size_t flavour = 0; flavour < 2; flavour++) {
        number *own = apply_level(0, flavour_of(v, flavour), 0), *other = flavour_of(v, 1 - flavour);
        for (size_t k = 0; k < length_of(0); k++)
            out[(k / N * 2 + flavour) * N + k % N] = own[k] - epsilon * other[k];
        inverses.mass.mu *= -1;
        free(own);
        free(other);
    }
    free(v);
    return out;
}

static void a_doublet_has_its_mass_term_on_every_level(void **state)
{
    rig_batch b;
    batch_open(&b, KERNEL_coarse_apply, 0, 2);
    warps_end(rig->backend);
    b.inverses.mass.epsilon = 0.2F;
    memory own = rig_take(inverses_lay_out(&b.hierarchy, &b.inverses, NULL));
    inverses_lay_out(&b.hierarchy, &b.inverses, own.data);
    task *t;
    OK(inversion_create(rig, &fine_lattice, &b.hierarchy, &b.inverses, &t, &err));
    finish(t);
    emulate(KERNEL_coarse_apply);
    emulate(KERNEL_basis_restrict);
    emulate(KERNEL_basis_prolong);

    coarse_context *c = &b.coarse, above, dense;
    const level_room *r = &c->room;
    const size_t length = 2 * length_of(0), last = 2 * length_of(h.dense);
    fill_slots(&b, r->source, length, NULL);
    EACH (parity, 2) {
        coarse_run(c, (coarse_step){parity, r->solution, r->source, r->source, SITE_TERM, 1});
        coarse_run(c, (coarse_step){parity, r->temporary[0], NO_PLAIN_VECTOR, r->source, SITE_TERM, 1});
        coarse_run(c, (coarse_step){parity, r->temporary[1], NO_PLAIN_VECTOR, r->temporary[0], SITE_INVERSE, 1});
    }
    check_slot(&b, WIDTH - 1, r->solution, length, NULL, apply_to_doublet(seeded_vector(length, WIDTH - 1), 0.2));
    check_slot(&b, WIDTH - 1, r->temporary[1], length, NULL, seeded_vector(length, WIDTH - 1));

    /* P^+ (the level above) P undoes the dense level's solution. Each of the products rounds. */
    coarse_context_init(&above, &c->context, &b.hierarchy, &b.inverses, h.dense - 1);
    coarse_context_below(&dense, &above);
    r = &above.room;
    fill_slots(&b, dense.room.source, last, NULL);
    solve_coarse_level(&dense);
    prolong_solution(&dense, r->temporary[1], BOTH_PARITIES);
    from_blocked(&above, r->source, BOTH_PARITIES);
    EACH (parity, 2)
        coarse_run(&above, (coarse_step){parity, r->solution, r->source, r->source, SITE_TERM, 1});
    to_blocked(&above, r->solution, BOTH_PARITIES);
    restrict_to_source(&dense, r->temporary[1], BOTH_PARITIES);
    assert_within(slot_vector(&b, WIDTH - 1, dense.room.source, last, NULL), seeded_vector(last, WIDTH - 1), last,
                  4 * rounding);
    pool_give(&rig->memory, &own);
    batch_close(&b);
}

/* ---- The choices ---- */

static void half_pairs_round_to_nearest_and_saturate(void **state)
{
    static const float given[] = {0, 1, -1.0004F, 1.0006F, 1e-7F, -1e-7F, 1e9F, -INFINITY, 0x1p-20F};
    static const float wanted[] = {0, 1, -1, 1 + 0x1p-10F, 0, 0, 1023.5F, -1023.5F, 0x1p-20F};
    EACH (i, COUNT(given))
        assert_true(element((half_pair[]){pair_of(given[i], -given[i])}, 0) == wanted[i] - I * wanted[i]);
    assert_true(fabsf(pair_part(pair_of(NAN, 0), false)) == 1023.5F);
}

static void every_even_lattice_has_a_hierarchy(void **state)
{
    for (int i = 0; i < 48 * 4; i++) {
        const int extent = 2 + i / 4 * 2, ranks = i % 2 ? 4 : 1;
        geometry g = geometry_unsplit((int[]){extent, extent, extent, 96 / ranks});
        g.global[3] = 96;
        hierarchy chosen = hierarchy_choose(&(backend){.launch_bound = i / 2 % 2}, &g, (multigrid_wishes){0});
        const int count = chosen.levels[0].by.coarse[0];
        assert_true(count % 2 == 0 && (extent == 2 || extent / count >= 2) && extent <= 5 * count);
        assert_true(dense_size(&chosen) > 0 && dense_size(&chosen) <= 8192 && dense_size(&chosen) % MAX_WIDTH == 0);
        EACH (k, 4 * chosen.count)
            assert_true(chosen.levels[k / 4].by.held[k % 4] % 2 == 0 &&
                        chosen.levels[k / 4].by.vectors % BASIS_GRAIN == 0);
        coarse_inverses inverted = {0};
        const size_t bytes = hierarchy_lay_out(&chosen, NULL) + inverses_lay_out(&chosen, &inverted, NULL);
        REQUIRE(extent < 16 || bytes <= 4000 * count_sites(g.extent), "%d takes %zu", extent,
                bytes / count_sites(g.extent));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(prolongators_are_orthonormal),
                                       cmocka_unit_test(coarse_operators_are_galerkin_products),
                                       cmocka_unit_test(inverses_invert),
                                       cmocka_unit_test(transfers_are_products_with_the_prolongators),
                                       cmocka_unit_test(the_coarse_step_applies_its_level),
                                       cmocka_unit_test(the_last_solve_applies_the_inverse),
                                       cmocka_unit_test(a_doublet_has_its_mass_term_on_every_level)};
    const struct CMUnitTest choices[] = {cmocka_unit_test(half_pairs_round_to_nearest_and_saturate),
                                         cmocka_unit_test(every_even_lattice_has_a_hierarchy)};
    enter_scratch();
    int failures = cmocka_run_group_tests(choices, rig_start, rig_stop);
    int runs = 2 * COUNT(shapes);
#ifdef __SANITIZE_ADDRESS__
    /* The larger shape takes minutes there. */
    const char *thorough = getenv("THOROUGH");
    runs -= !thorough || *thorough == '0' ? 2 : 0;
#endif
    EACH (i, runs) {
        shape = &shapes[i / 2];
        emulates = i % 2;
        failures += cmocka_run_group_tests(tests, build, destroy);
    }
    return leave_scratch(failures);
}
