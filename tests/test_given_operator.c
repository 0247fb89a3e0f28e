/* The Krylov solvers on an operator and a preconditioner that are no Dirac matrix, over any number of components. */
#include "lattice/algebra.h"
#include "lattice/basis.h"
#include "solvers/krylov.h"
#include "solvers/vectors.h"
#include "support/rig.h"

#include <stdlib.h>

enum { SITES = GROUP, VECTORS = V_T + 8 };

static int components;
static single_slot single;

static size_t bytes_of_vector(void)
{
    return vector_bytes(single.context.lattice, EVEN, PRECISION_DOUBLE);
}

/* The lattice has one group of sites of each parity, so a vector is [component][site]. The matrix couples each
 * component to the next, and has a diagonal that varies by a factor of twenty. */
static void multiply(number *out, const number *in, bool adjoint)
{
    for (int c = 0; c < components; c++)
        for (int i = 0; i < SITES; i++)
            out[c * SITES + i] =
                (1 + (c + i) % 20) * in[c * SITES + i] +
                (adjoint ? -0.5 * I : 0.5 * I) * in[(c + (adjoint ? components - 1 : 1)) % components * SITES + i];
}

static void on_host(int out, int in, void (*work)(number *, const number *, bool), bool adjoint)
{
    number *from = malloc(bytes_of_vector()), *to = calloc(1, bytes_of_vector());
    rig_copy(from, single.slot.vector[in], bytes_of_vector());
    work(to, from, adjoint);
    rig_copy(single.slot.vector[out], to, bytes_of_vector());
    free(from);
    free(to);
}

static void apply(launch_context *l, const linear_operator *op, int fields, bool adjoint, factor_vectors v,
                  fusion fused)
{
    on_host(V_WORK3, v.in, multiply, adjoint);
    fusion_run(l, PRECISION_DOUBLE, v.out, V_WORK3, fused);
}

static void residual(launch_context *l, const linear_operator *op)
{
    apply(l, op, PRECISE, false, (factor_vectors){V_WORK0, V_Y}, (fusion){FUSE_RESIDUAL, .y = V_RHS, .z = V_Y});
}

/* For CG, on the normal equations. */
static int apply_adjoint(launch_context *l, const linear_operator *op)
{
    on_host(V_WORK1, V_WORK0, multiply, true);
    return V_WORK1;
}

static void divide_by_diagonal(number *out, const number *in, bool adjoint)
{
    for (int n = 0; n < components * SITES; n++)
        out[n] = in[n] / (1 + (n / SITES + n % SITES) % 20);
}

static void jacobi(launch_context *l, const krylov_problem *p, int z, int r)
{
    on_host(z, r, divide_by_diagonal, false);
}

/* Returns the iterations. */
static int solve_with(const krylov_method *method, approximate_inverse preconditioner)
{
    static const operator_methods plain = {apply, residual}, normal = {apply, residual, apply_adjoint};
    const geometry g = with_components(geometry_of((int[]){4, 4, 2, 2}, &rig_comms), components);
    const krylov_problem p = {
        method, method->max_length ? 4 : 0, {method->hermitian ? &normal : &plain, "test", g, EVEN}, preconditioner};
    OK(single_slot_create(&single, rig, &g, &err));
    memory vectors = rig_take(VECTORS * bytes_of_vector()), table = rig_take(sizeof(double[TABLE_PLACES][2]));
    number *b = calloc(3, bytes_of_vector()), *x = b + bytes_of_vector() / sizeof *b, *image = x + (x - b);
    for (int n = 0; n < components * SITES; n++)
        b[n] = cexp(I * n * n);
    for (int v = 0; v < VECTORS; v++)
        single.slot.vector[v] = vectors.data + (size_t)v * bytes_of_vector();
    rig_copy(single.slot.vector[V_RHS], b, bytes_of_vector());
    single.context.parity = EVEN;
    single.slot.gates = GATE_UPDATE;
    single.slot.table = (double(*)[2])table.data;
    single.slot.krylov = (krylov){.target = 1e-20,
                                  -1,
                                  .delta = 1e-12,
                                  .best_true_rr = INFINITY,
                                  INFINITY,
                                  .limit = 2000,
                                  method->patience,
                                  .restart = true,
                                  true};
    single_slot_write(&single);
    for (int steps = 0; !steps || (!single.report->end && steps < 2000); steps++) {
        krylov_update(&single.context, &p);
        krylov_iterate(&single.context, &p, 1);
        single_slot_publish(&single);
        rig->backend->finish(rig->backend, rig->setup);
    }
    const slot_report report = *single.report;
    rig_copy(x, single.slot.vector[V_Y], bytes_of_vector());
    multiply(image, x, false);
    assert_int_equal(report.end, END_CONVERGED);
    for (int n = 0; n < components * SITES; n++)
        AT_MOST(cabs(image[n] - b[n]), 1e-10);
    free(b);
    pool_give(&rig->memory, &vectors);
    pool_give(&rig->memory, &table);
    single_slot_destroy(&single);
    return report.iterations;
}

static void every_method_solves_for_any_number_of_components(void **state)
{
    static const int counts[] = {1, 10, 48, 64};
    const krylov_method *const methods[] = {&cg_method, &bicgstab_method, &bicgstab_l_method, &gcr_method};
    for (int n = 0; n < COUNT(counts) * COUNT(methods); n++) {
        components = counts[n / COUNT(methods)];
        solve_with(methods[n % COUNT(methods)], (approximate_inverse){0});
    }
}

static void gcr_gains_from_the_preconditioner_that_it_is_given(void **state)
{
    components = 64;
    assert_true(3 * solve_with(&gcr_method, (approximate_inverse){jacobi}) <
                solve_with(&gcr_method, (approximate_inverse){0}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_method_solves_for_any_number_of_components),
        cmocka_unit_test(gcr_gains_from_the_preconditioner_that_it_is_given),
    };
    return RUN_TESTS(tests, rig_start, rig_stop);
}
