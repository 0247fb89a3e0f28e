/* Each vector kernel against plain loops. */
#include "support/rig.h"

#include "base/heap.h"
#include "gauge/packed_links.h"
#include "lattice/algebra.h"
#include <string.h>

#define PRECISION PRECISION_DOUBLE
#include "kernels/random.h"

/* 72 sites of a parity: two groups and part of a third. */
static const int dims[4] = {6, 2, 6, 2};
enum { NUMBERS = 6 * 2 * 6 * 2 * 12 };
static const double accuracy[PRECISIONS] = {1e-15, 3e-7, 1e-4};
static const number alpha = 0.3 - 0.7 * I, omega = -0.4 + 0.2 * I, beta = 0.9 + 0.5 * I;

enum { X, P, R, V, T, Y, WIDE, VECTORS };

/* One slot with random vectors, and their copies on the host. */
typedef struct {
    lattice shape;
    geometry lattice;
    single_slot single;
    launch_context *context;
    memory vectors, array;
    int precision;
    number host[VECTORS][NUMBERS];
} bench;

static int precision_of(const bench *b, int v)
{
    return v >= Y ? PRECISION_DOUBLE : v == X ? accumulator_precision(b->precision) : b->precision;
}

static void put(bench *b, int v, const number *values)
{
    rig_copy(b->array.data, values, b->array.bytes);
    vector_import(b->context, WIDE, (double *)b->array.data, PLAIN_ARRAY, 1);
    single_slot_sums(&b->single);
    if (v != WIDE)
        vector_narrow(b->context, precision_of(b, v), v, WIDE);
}

static void get(bench *b, int v, number *values)
{
    if (v != WIDE)
        vector_widen(b->context, precision_of(b, v), WIDE, v);
    vector_export(b->context, (double *)b->array.data, WIDE, PLAIN_ARRAY, 1);
    rig_copy(values, b->array.data, b->array.bytes);
}

static void check(bench *b, int v)
{
    number found[NUMBERS];
    get(b, v, found);
    AT_MOST(spinor_distance(&b->shape, found, b->host[v]), accuracy[b->precision]);
}

/* The daemon's basis doubles every sum. */
static void check_sum(const bench *b, number found, int first, int second)
{
    const number expected = 2 * spinor_inner(&b->shape, b->host[first], b->host[second]);
    const double size = 2 * sqrt(creal(spinor_inner(&b->shape, b->host[first], b->host[first]) *
                                       spinor_inner(&b->shape, b->host[second], b->host[second])));
    AT_MOST(cabs(found - expected), 10 * accuracy[b->precision] * size);
}

static void for_each_storage(void (*test)(bench *))
{
    for (int n = 0; n < PRECISIONS * 3; n++) {
        bench *b = NEW(bench);
        b->shape = lattice_random(dims, 1, 1);
        b->lattice = geometry_of(dims, &rig_comms);
        b->precision = n / 3;
        OK(single_slot_create(&b->single, rig, &b->lattice, &err));
        b->context = &b->single.context;
        b->context->parity = n % 3;
        const size_t bytes = vector_bytes(&b->lattice, BOTH_PARITIES, PRECISION_DOUBLE);
        b->vectors = rig_take(VECTORS * bytes);
        b->array = rig_take(local_sites(&b->lattice) * 4 * SPIN_BYTES);
        for (size_t v = 0; v < VECTORS; v++)
            b->single.slot.vector[v] = b->vectors.data + v * bytes;
        b->single.slot.krylov =
            (krylov){{creal(alpha), cimag(alpha)}, {creal(omega), cimag(omega)}, {creal(beta), cimag(beta)}};
        single_slot_write(&b->single);
        for (int v = 0; v < VECTORS; v++) {
            spinor_fill(&b->shape, b->host[v], (uint64_t)v);
            put(b, v, b->host[v]);
            spinor_keep(&b->shape, b->host[v],
                        (quarkd_sites[]){QUARKD_EVEN_SITES, QUARKD_ODD_SITES, QUARKD_ALL_SITES}[n % 3]);
        }
        test(b);
        pool_give(&rig->memory, &b->vectors);
        pool_give(&rig->memory, &b->array);
        single_slot_destroy(&b->single);
        lattice_free(&b->shape);
        free(b);
    }
}

#define VECTOR_TEST(name)            \
    static void name##_on(bench *b); \
    static void name(void **state)   \
    {                                \
        for_each_storage(name##_on); \
    }                                \
    static void name##_on(bench *b)

#define SET(v, expression)            \
    for (int i = 0; i < NUMBERS; i++) \
    b->host[v][i] = (expression)
#define AT(v) b->host[v][i]

VECTOR_TEST(vectors_survive_import_narrowing_and_export)
{
    for (int v = 0; v < WIDE; v++)
        check(b, v);
    put(b, WIDE, b->host[P]);
    check_sum(b, b->single.report->sum[0], P, P);
}

VECTOR_TEST(each_site_has_its_own_scale)
{
    number found[NUMBERS];
    SET(P, AT(P) * pow(10, i / 12 % 41 - 20));
    put(b, P, b->host[P]);
    get(b, P, found);
    for (int i = 0; i < NUMBERS; i++)
        AT_MOST(cabs(found[i] - AT(P)), accuracy[b->precision] * pow(10, i / 12 % 41 - 20));
}

VECTOR_TEST(scale_is_a_power_of_two_from_the_magnitudes)
{
    double sum = 0;
    int exponent;
    for (int i = 0; i < NUMBERS; i++)
        sum += fabs(creal(AT(P))) + fabs(cimag(AT(P)));
    rig_copy(b->array.data, b->host[P], b->array.bytes);
    array_choose_scale(b->context, (double *)b->array.data, PLAIN_ARRAY);
    single_slot_publish(&b->single);
    rig->backend->finish(rig->backend, rig->setup);
    AT_MOST(fabs(b->single.report->sum[0] / sum - 1), 1e-13);
    assert_true(frexp(b->single.report->scale, &exponent) == 0.5 && ilogb(sum * b->single.report->scale) == 30);
}

VECTOR_TEST(random_vectors_are_uniform_and_seeded)
{
    vector_random(b->context, b->precision, P, 1);
    vector_random(b->context, b->precision, R, 1);
    vector_random(b->context, b->precision, V, 2);
    get(b, P, b->host[R]);
    check(b, R);
    get(b, V, b->host[V]);
    const double count = NUMBERS / (b->context->parity == BOTH_PARITIES ? 1.0 : 2.0);
    AT_MOST(fabs(12 * creal(spinor_inner(&b->shape, b->host[R], b->host[R])) / count - 1), 0.1);
    AT_MOST(12 * cabs(spinor_inner(&b->shape, b->host[R], b->host[V])) / count, 0.15);
}

VECTOR_TEST(cg_step_updates_solution_and_direction)
{
    cg_step(b->context, b->precision, X, P, R);
    SET(X, AT(X) + creal(alpha) * AT(P));
    SET(P, AT(R) + creal(beta) * AT(P));
    for (int v = X; v <= R; v++)
        check(b, v);
}

VECTOR_TEST(bicgstab_steps_update_their_vectors)
{
    bicgstab_half_step(b->context, b->precision, R, V);
    SET(R, AT(R) - alpha * AT(V));
    check(b, R);
    bicgstab_step(b->context, b->precision, X, P, R, V, T);
    SET(X, AT(X) + alpha * AT(P) + omega * AT(R));
    SET(R, AT(R) - omega * AT(T));
    SET(P, AT(R) + beta * (AT(P) - omega * AT(V)));
    for (int v = X; v <= T; v++)
        check(b, v);
}

VECTOR_TEST(flush_adds_or_discards_the_accumulator)
{
    for (int discard = 0; discard < 2; discard++) {
        b->single.slot.krylov.discard = discard;
        single_slot_write(&b->single);
        put(b, X, b->host[X]);
        solution_flush(b->context, b->precision, Y, X);
        SET(Y, discard ? AT(Y) : AT(Y) + AT(X));
        check(b, Y);
    }
}

VECTOR_TEST(replacing_the_residual_moves_the_direction_with_it)
{
    number found[NUMBERS];
    for (int restart = 0; restart < 2; restart++) {
        b->single.slot.krylov.restart = restart;
        single_slot_write(&b->single);
        put(b, X, b->host[X]);
        residual_replace(b->context, b->precision, R, P, Y, X, false);
        const double *sums = single_slot_sums(&b->single);
        SET(P, restart ? AT(Y) : AT(P) + AT(Y) - AT(R));
        SET(R, AT(Y));
        check_sum(b, sums[0] + I * sums[1], P, R);
        check_sum(b, sums[2], R, R);
        check_sum(b, sums[3], X, X);
        check(b, P);
        check(b, R);
        get(b, X, found);
        assert_true(spinor_inner(&b->shape, found, found) == 0);
    }
}

VECTOR_TEST(shut_gate_freezes_the_slot)
{
    b->context->gate = GATE_ITERATE | GATE_STEP;
    bicgstab_step(b->context, b->precision, X, P, R, V, T);
    b->context->gate = GATE_OPEN;
    for (int v = X; v <= T; v++)
        check(b, v);
}

/* The kernel that packs links also unpacks each, and counts those that miss the tolerance of their precision. */
static void compression_round_trips_on_all_of_su3(void **state)
{
    static const double sizes[] = {0, 1e-9, 1e-3, 1, 2};
    for (int n = 0; n < COUNT(sizes); n++) {
        lattice l = lattice_random((int[]){8, 6, 6, sizes[n] < 1 ? 2 : 16}, sizes[n], 3);
        /* A product reaches the far side of the group without the rounding of a long series. */
        for (size_t i = 0; sizes[n] > 1 && i < 4 * l.sites; i++)
            l.links[i / 4][i % 4] =
                su3_mul(l.links[i / 4][i % 4], su3_mul(random_su3(&(uint64_t){i}, 2), l.links[i / 4][i % 4]));
        gauge_field *u = rig_gauge(&l);
        for (int form = 0; form < 2 * PRECISIONS; form++) {
            derived *links;
            OK(packed_links_get(u, form / 2, form % 2 ? 12 : 8, &links, &err));
            assert_int_equal(links->key.reals, form % 2 ? 12 : 8);
            derived_release(links);
        }
        gauge_field_destroy(u);
        lattice_free(&l);
    }
}

/* Two users share a field only if this says that theirs are equal. */
static void gauge_fields_are_compared_to_the_last_bit(void **state)
{
    lattice l = lattice_random(dims, 1, 4);
    gauge_field *u = rig_gauge(&l);
    for (int changed = 0; changed < 2; changed++) {
        double *last = (double *)(l.links + l.sites) - 1;
        *last = changed ? nextafter(*last, 2) : *last;
        gauge_field *v = rig_gauge(&l);
        field_difference d;
        OK(gauge_field_compare(u, v, &d, &err));
        assert_int_equal(d.equal, !changed);
        gauge_field_destroy(v);
    }
    gauge_field_destroy(u);
    lattice_free(&l);
}

static bool arrays_differ(memory both, int precision)
{
    const size_t bytes = both.bytes / 2;
    memory flag = rig_take(sizeof(int));
    launch_context l = {.device = rig, .stream = rig->setup, .lattice = &(geometry){.half = 0}};
    launch_over_items(&l, KERNEL_array_compare,
                      &(compare_args){both.data, both.data + bytes, precision, (int *)flag.data}, bytes / 8);
    int differ;
    rig_copy(&differ, flag.data, sizeof differ);
    pool_give(&rig->memory, &flag);
    return differ;
}

/* The tuner relies on this to refuse a kernel that was compiled wrongly. */
static void comparison_tells_rounding_from_error(void **state)
{
    enum { WORDS = 1000 };
    memory both = rig_take(sizeof(word[2 * WORDS]));
    launch_context l = {.device = rig, .stream = rig->setup, .lattice = &(geometry){.half = 0}};
    launch_over_items(&l, KERNEL_array_noise, &(array_args){.array = (double *)both.data}, WORDS);
    for (int precision = 0; precision < PRECISIONS; precision++) {
        word words[WORDS];
        rig_copy(words, both.data, sizeof words);
        words[500] ^= 3;
        rig_copy(both.data + sizeof words, words, sizeof words);
        assert_false(arrays_differ(both, precision));
        words[WORDS - 1] ^= 1u << 31;
        rig_copy(both.data + sizeof words, words, sizeof words);
        assert_true(arrays_differ(both, precision));
    }
    pool_give(&rig->memory, &both);
}

/* The known answers published with Random123. */
static void philox_gives_the_published_numbers(void **state)
{
    word zeros[4] = {0}, pi[4] = {0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344};
    philox(zeros, 0);
    philox(pi, 0x299f31d0a4093822);
    assert_memory_equal(zeros, ((word[]){0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}), sizeof zeros);
    assert_memory_equal(pi, ((word[]){0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}), sizeof pi);
}

static void division_by_multiplication_is_exact(void **state)
{
    uint64_t seed = 1;
    for (int d = 1; d <= 5000; d++) {
        for (int trial = 0; trial < 64; trial++) {
            const unsigned top = INT_MAX / (unsigned)d * (unsigned)d;
            const unsigned n = trial < 2 ? top - (unsigned)trial : (unsigned)((uniform(&seed) + 0.5) * INT_MAX);
            unsigned quotient = n;
            assert_int_equal(next_digit(&quotient, divisor_of(d)), n % (unsigned)d);
            assert_int_equal(quotient, n / (unsigned)d);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(vectors_survive_import_narrowing_and_export),
        cmocka_unit_test(each_site_has_its_own_scale),
        cmocka_unit_test(scale_is_a_power_of_two_from_the_magnitudes),
        cmocka_unit_test(random_vectors_are_uniform_and_seeded),
        cmocka_unit_test(cg_step_updates_solution_and_direction),
        cmocka_unit_test(bicgstab_steps_update_their_vectors),
        cmocka_unit_test(flush_adds_or_discards_the_accumulator),
        cmocka_unit_test(replacing_the_residual_moves_the_direction_with_it),
        cmocka_unit_test(shut_gate_freezes_the_slot),
        cmocka_unit_test(compression_round_trips_on_all_of_su3),
        cmocka_unit_test(gauge_fields_are_compared_to_the_last_bit),
        cmocka_unit_test(comparison_tells_rounding_from_error),
        cmocka_unit_test(philox_gives_the_published_numbers),
        cmocka_unit_test(division_by_multiplication_is_exact),
    };
    return RUN_TESTS(tests, rig_start, rig_stop);
}
