/* Lattices that only a GPU gets through in the time of a test. */
#include "support/harness.h"

#include "base/heap.h"
#include <string.h>

static void sloppy_cg_needs_few_more_iterations_than_double(void **state)
{
    SKIP_UNLESS(on_gpu(shared.session));
    const quarkd_chain chain = {sizeof chain, {16, 16, 16, 16}, 6.0, 1, QUARKD_COLD_START, 4};
    lattice l = lattice_random(chain.dims, 0, 0);
    quarkd_gauge *u;
    OK(quarkd_gauge_generate(shared.session, &chain, NULL, 200, NULL, &u, &err));
    OK(quarkd_gauge_download(u, (double *)l.links, &err));
    problem p = problem_create(shared.session, l);
    const quarkd_action a = {sizeof a, QUARKD_CLOVER, 0, 0.134, 1.769, NAN, 1, {1, 1, 1, 1}, .u0 = 1, .b5 = 1};
    quarkd_options o = QUARKD_OPTIONS_INIT;
    o.solver = QUARKD_CG;
    o.tolerance = 1e-12;
    o.no_fallback = true;
    int iterations[QUARKD_HALF + 1];
    for (o.sloppy = QUARKD_DOUBLE; o.sloppy <= QUARKD_HALF; o.sloppy++) {
        iterations[o.sloppy] = solve_and_check(&p, &a, &o).iterations;
        AT_MOST(iterations[o.sloppy], 1.3 * iterations[QUARKD_DOUBLE]);
    }
    printf("CG iterations: %d double, %d single, %d half\n", iterations[QUARKD_DOUBLE], iterations[QUARKD_SINGLE],
           iterations[QUARKD_HALF]);
    quarkd_gauge_destroy(u);
    problem_destroy(&p);
}

static size_t site_in_tile(const lattice *whole, const lattice *tile, size_t site)
{
    size_t image = 0;
    for (int mu = 3; mu >= 0; mu--)
        image = image * (size_t)tile->dims[mu] + (size_t)(coordinate(whole, site, mu) % tile->dims[mu]);
    return image;
}

static void repeat_tile(const lattice *whole, const lattice *tile, void *to, const void *from, size_t site_bytes)
{
    const size_t row = (size_t)tile->dims[0];
    for (size_t site = 0; site < whole->sites; site += row)
        memcpy((char *)to + site * site_bytes, (const char *)from + site_in_tile(whole, tile, site) * site_bytes,
               row * site_bytes);
}

/* The gauge field and the clover term each hold 2.2e9 reals. They repeat a small lattice, whose size does not divide
 * 2^32, so an offset that wrapped would show. It takes 70 GB on the device and 50 GB on the host. */
static void operator_is_right_beyond_2_to_the_31_numbers(void **state)
{
    SKIP_UNLESS(getenv("QUARKD_TEST_HUGE"));
    test_daemon d = daemon_start("--shared-memory 40000");
    problem p = problem_create(d.session, lattice_random((int[]){6, 6, 6, 6}, 1, 1));
    quarkd_action a = plain_action(QUARKD_CLOVER, 0.1);
    a.boundary[3] = 1;
    reference_apply(&p.lattice, &a, (quarkd_options[]){QUARKD_OPTIONS_INIT}, p.y, p.b);

    lattice whole = {{66, 66, 66, 108}, (size_t)66 * 66 * 66 * 108};
    whole.links = allocate(whole.sites, sizeof *whole.links);
    repeat_tile(&whole, &p.lattice, whole.links, p.lattice.links, sizeof *whole.links);
    quarkd_gauge *u;
    quarkd_spinor *in, *out;
    OK(quarkd_gauge_upload(d.session, whole.dims, (double *)whole.links, &u, &err));
    lattice_free(&whole);
    AT_MOST(fabs(quarkd_gauge_plaquette(u) - quarkd_gauge_plaquette(p.gauge)), 1e-12);
    OK(quarkd_spinor_shared(d.session, whole.dims, &in, &err));
    OK(quarkd_spinor_shared(d.session, whole.dims, &out, &err));
    repeat_tile(&whole, &p.lattice, quarkd_spinor_data(in), p.b, 4 * SPIN_BYTES);
    OK(quarkd_apply(u, &a, NULL, in, out, NULL, &err));

    const number *x = (number *)quarkd_spinor_data(out);
    for (size_t site = 0; site < whole.sites; site += site < whole.sites - 400000 ? 101 : 1)
        for (size_t i = 0, image = site_in_tile(&whole, &p.lattice, site); i < 12; i++)
            AT_MOST(cabs(x[12 * site + i] - p.y[12 * image + i]), 1e-13);
    problem_destroy(&p);
    daemon_stop(&d);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sloppy_cg_needs_few_more_iterations_than_double),
        cmocka_unit_test(operator_is_right_beyond_2_to_the_31_numbers),
    };
    return RUN_TESTS(tests, start_shared, stop_shared);
}
