/* The arrays of a multigrid hierarchy, against their definitions. The host's vectors have their sites in the daemon's
 * order. */
#include "precond/multigrid/inversion.h"
#include "precond/multigrid/set_up.h"
#include "support/rig.h"

#include <math.h>

enum { VECTORS = 8, N = 2 * VECTORS };

/* The aggregates have 2 or 3 sites along x, and the coarse lattice has 4 along x and t. */
static const int dims[4] = {10, 4, 2, 8};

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

static char *copies[2];

/* It leaves the arrays on the host. */
static int build(void **state)
{
    rig_start(state);
    host = lattice_random(dims, 0.5, 1);
    gauge_field *u = rig_gauge(&host);
    assert_true(hierarchy_choose(&u->lattice, (multigrid_wishes){3, VECTORS, 2}, &h));
    inverses =
        (coarse_inverses){.diagonal = (float)(parameters.mass + 1 + 3 / parameters.anisotropy), (float)parameters.mu};
    memory arrays[] = {rig_take(hierarchy_lay_out(&h, NULL)),
                       rig_take(inverses_lay_out(&h, &rig_comms, &inverses, NULL))};
    hierarchy_lay_out(&h, arrays[0].data);
    inverses_lay_out(&h, &rig_comms, &inverses, arrays[1].data);
    task *t;
    OK(set_up_create(u, &parameters, &h, &t, &err));
    finish(t);
    OK(inversion_create(rig, &u->lattice, &h, &inverses, &t, &err));
    finish(t);
    EACH (i, 2) {
        rig_copy(copies[i] = malloc(arrays[i].bytes), arrays[i].data, arrays[i].bytes);
        pool_give(&rig->memory, &arrays[i]);
    }
    hierarchy_lay_out(&h, copies[0]);
    inverses_lay_out(&h, &rig_comms, &inverses, copies[1]);
    gauge_field_destroy(u);
    return 0;
}

static int destroy(void **state)
{
    EACH (i, 2)
        free(copies[i]);
    lattice_free(&host);
    return rig_stop(state);
}

static number element(const float *array, size_t i)
{
    return array[2 * i] + I * array[2 * i + 1];
}

static void coordinates_of(const int *extent, size_t n, int x[4])
{
    EACH (mu, 4) {
        x[mu] = (int)(n % (size_t)extent[mu]);
        n /= (size_t)extent[mu];
    }
}

static size_t place_of(const int *extent, const int x[4], bool by_parity)
{
    const size_t n = (size_t)x[0] + (size_t)extent[0] * (size_t)(x[1] + extent[1] * (x[2] + extent[2] * x[3]));
    return by_parity ? (size_t)((x[0] + x[1] + x[2] + x[3]) % 2) * count_sites(extent) / 2 + n / 2 : n;
}

static size_t fine_length(const aggregation *a)
{
    return count_sites(a->fine) * 2 * (size_t)a->rows;
}

static number *random_vector(size_t length)
{
    number *v = zeros_or_exit(length, sizeof *v);
    uint64_t seed = length;
    for (size_t i = 0; i < length; i++)
        v[i] = uniform(&seed) + I * uniform(&seed);
    return v;
}

/* Gives P v, or P^+ v, and frees v. */
static number *transfer(const aggregation *a, number *v, bool adjoint)
{
    number *out = zeros_or_exit(adjoint ? count_sites(a->coarse) * N : fine_length(a), sizeof *out);
    for (size_t n = 0; n < count_sites(a->fine); n++) {
        int x[4], c[4] = {0};
        coordinates_of(a->fine, n, x);
        EACH (mu, 4)
            while ((c[mu] + 1) * a->fine[mu] / a->coarse[mu] <= x[mu])
                c[mu]++;
        EACH (row, 2 * a->rows) {
            EACH (j, VECTORS) {
                const size_t fine = place_of(a->fine, x, true) * 2 * (size_t)a->rows + (size_t)row;
                const size_t coarse = place_of(a->coarse, c, !a->is_last) * N + (size_t)(row / a->rows * VECTORS + j);
                const number p = element(a->basis, fine * VECTORS + (size_t)j);
                out[adjoint ? coarse : fine] += adjoint ? conj(p) * v[fine] : p * v[coarse];
            }
        }
    }
    free(v);
    return out;
}

/* It frees both. */
static void assert_same(number *got, number *wanted, size_t length)
{
    double difference = 0, size = 0;
    for (size_t i = 0; i < length; i++) {
        difference += modulus2(got[i] - wanted[i]);
        size += modulus2(wanted[i]);
    }
    REQUIRE(size > 0 && sqrt(difference / size) < 3e-6, "they differ by %g", sqrt(difference / size));
    free(got);
    free(wanted);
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
            coordinates_of(dims, n, x);
            number *own = v + 12 * place_of(dims, x, true);
            memcpy(back ? own : in + 12 * n, back ? out + 12 * n : own, 12 * sizeof *v);
        }
        if (!back)
            reference_apply(&host, &given, &(quarkd_options){0}, out, in);
    }
    free(in);
    return v;
}

static void add_product(number *out, const float *matrix, size_t start, size_t size, const number *in)
{
    for (size_t i = 0; i < size * size; i++)
        out[i % size] += element(matrix, start + i) * in[i / size];
}

static number *with_mass_term(const number *v, size_t length)
{
    number *out = zeros_or_exit(length, sizeof *out);
    for (size_t i = 0; i < length; i++)
        out[i] = (inverses.diagonal + (i / VECTORS % 2 ? -I : I) * inverses.mu) * v[i];
    return out;
}

/* Applies the matrices of level 1 from number `first` on, and frees v. */
static number *level_one(number *v, int first)
{
    const int *extent = h.first.coarse;
    number *out = with_mass_term(v, coarse_length(&h));
    for (size_t n = 0; n < count_sites(extent); n++) {
        for (int matrix = first; matrix < COARSE_MATRICES; matrix++) {
            int x[4];
            coordinates_of(extent, n, x);
            const size_t place = place_of(extent, x, true);
            if (matrix < FACES)
                x[matrix / 2] = (x[matrix / 2] + extent[matrix / 2] + (matrix % 2 ? -1 : 1)) % extent[matrix / 2];
            add_product(out + place * N, h.links, (place * COARSE_MATRICES + (size_t)matrix) * N * N, N,
                        v + place_of(extent, x, true) * N);
        }
    }
    free(v);
    return out;
}

static number *last_level(number *v)
{
    number *out = with_mass_term(v, (size_t)h.last_size);
    add_product(out, h.last_matrix, 0, (size_t)h.last_size, v);
    free(v);
    return out;
}

static void prolongators_are_orthonormal(void **state)
{
    const aggregation *levels[] = {&h.first, &h.second};
    EACH (i, 2) {
        const size_t length = count_sites(levels[i]->coarse) * N;
        assert_same(transfer(levels[i], transfer(levels[i], random_vector(length), false), true), random_vector(length),
                    length);
    }
}

static void coarse_operators_are_galerkin_products(void **state)
{
    const size_t length = coarse_length(&h), last = (size_t)h.last_size;
    assert_same(level_one(random_vector(length), 0),
                transfer(&h.first, dirac(transfer(&h.first, random_vector(length), false)), true), length);
    assert_same(last_level(random_vector(last)),
                transfer(&h.second, level_one(transfer(&h.second, random_vector(last), false), 0), true), last);
}

static void inverses_invert(void **state)
{
    const size_t length = coarse_length(&h), last = (size_t)h.last_size;
    number *applied = level_one(random_vector(length), SITE_MATRIX), *back = zeros_or_exit(length, sizeof *back);
    for (size_t i = 0; i < length; i += N)
        add_product(back + i, inverses.site, i * N, N, applied + i);
    assert_same(back, random_vector(length), length);
    free(applied);
    applied = last_level(random_vector(last));
    add_product(back = zeros_or_exit(last, sizeof *back), inverses.last, 0, last, applied);
    assert_same(back, random_vector(last), last);
    free(applied);
}

static void every_even_lattice_has_a_hierarchy(void **state)
{
    for (int extent = 2; extent <= 96; extent += 2) {
        const geometry g = geometry_of((int[]){extent, extent, extent, 96}, &rig_comms);
        hierarchy chosen;
        assert_true(hierarchy_choose(&g, (multigrid_wishes){0}, &chosen));
        const int count = chosen.first.coarse[0];
        assert_true(count % 2 == 0 && (extent == 2 || extent / count >= 2) && extent <= 5 * count);
        assert_true(chosen.last_size > 0 && chosen.last_size <= 1024 && chosen.first.vectors % THREAD_ROWS == 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(prolongators_are_orthonormal), cmocka_unit_test(coarse_operators_are_galerkin_products),
        cmocka_unit_test(inverses_invert), cmocka_unit_test(every_even_lattice_has_a_hierarchy)};
    return RUN_TESTS(tests, build, destroy);
}
