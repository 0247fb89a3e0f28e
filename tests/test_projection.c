/* The derivative of HISQ's projection to U(3), by itself. */
#include "support/harness.h"

#include <stdlib.h>

#define PRECISION PRECISION_DOUBLE
#include "kernels/projection_derivative.h"

static matrix random_matrix(void)
{
    static unsigned short state[3] = {1, 2, 3};
    matrix m;
    for (int i = 0; i < 9; i++) {
        m.e[i / 3][i % 3].re = erand48(state) - 0.5;
        m.e[i / 3][i % 3].im = erand48(state) - 0.5;
    }
    return m;
}

static matrix projected(matrix v)
{
    bool used_svd;
    return unitarised(v, &used_svd);
}

static double overlap(matrix a, matrix b)
{
    return m_real_trace(m_mul(a, m_adjoint(b)));
}

static matrix sandwich(matrix left, matrix m, matrix right)
{
    return m_mul(m_mul(left, m), m_adjoint(right));
}

static matrix with_singular_values(const double s[3])
{
    matrix middle = m_diagonal(0);
    for (int i = 0; i < 3; i++)
        middle.e[i][i].re = s[i];
    return sandwich(projected(random_matrix()), middle, projected(random_matrix()));
}

/* V (V^+ V + e)^(-1/2), by the Newton-Schulz iteration, which needs no decomposition. */
static matrix regulated(matrix v, double e)
{
    const matrix q = m_axpy(m_diagonal(e), 1, m_mul(m_adjoint(v), v));
    const double size = m_real_trace(q);
    matrix root = m_axpy(m_diagonal(0), 1 / size, q), inverse = m_diagonal(1);
    for (int n = 0; n < 60; n++) {
        const matrix t = m_axpy(m_diagonal(1.5), -0.5, m_mul(inverse, root));
        root = m_mul(root, t);
        inverse = m_mul(t, inverse);
    }
    return m_axpy(m_diagonal(0), 1 / sqrt(size), m_mul(v, inverse));
}

static const struct {
    double s[3], filter;
    projection_way way;
} cases[] = {{{1, 1, 1}, 0, BY_INVARIANTS},
             {{1.3, 0.9, 0.5}, 5e-5, BY_INVARIANTS},
             {{2, 0.1, 0.1}, 0, BY_INVARIANTS},
             {{1, 0.7, 2e-4}, 0, BY_SVD},
             {{1, 0.01, 0.01}, 0, BY_SVD},
             {{1, 1, 0.11}, 0.01, BY_SVD},
             {{1, 0.5, 0.005}, 5e-5, BY_FILTERED_SVD},
             {{1, 0.05, 0.02}, 0.01, BY_FILTERED_SVD}};

static void it_agrees_with_a_finite_difference(void **state)
{
    for (int n = 0; n < 20 * COUNT(cases); n++) {
        const __auto_type c = &cases[n % COUNT(cases)];
        const matrix v = with_singular_values(c->s), w = projected(v), direction = random_matrix();
        matrix o = random_matrix();
        projection_way way;
        const matrix derivative = projection_derivative(v, w, o, c->filter, &way);
        assert_int_equal(way, c->way);
        /* Only the part of O along the group counts, which matters once the filter leaves the group. */
        if (way == BY_FILTERED_SVD)
            o = m_axpy(m_axpy(m_diagonal(0), 0.5, o), -0.5, m_mul(w, m_mul(m_adjoint(o), w)));
        const double h = 3e-3 * c->s[2], weights[] = {1, -8, 0, 8, -1};
        double difference = 0;
        for (int k = 0; k < COUNT(weights); k++) {
            const matrix moved = m_axpy(v, (k - 2) * h, direction);
            difference += weights[k] / (12 * h) *
                          overlap(way == BY_FILTERED_SVD ? regulated(moved, c->filter) : projected(moved), o);
        }
        AT_MOST(fabs(overlap(direction, derivative) - difference), 1e-7 * sqrt(m_norm2(derivative)));
    }
}

static void it_is_gauge_covariant(void **state)
{
    for (int n = 0; n < 20 * COUNT(cases); n++) {
        const __auto_type c = &cases[n % COUNT(cases)];
        const matrix v = with_singular_values(c->s), o = random_matrix();
        const matrix g = projected(random_matrix()), h = projected(random_matrix()), turned = sandwich(g, v, h);
        projection_way way;
        const matrix wanted = sandwich(g, projection_derivative(v, projected(v), o, c->filter, &way), h);
        const matrix got = projection_derivative(turned, projected(turned), sandwich(g, o, h), c->filter, &way);
        AT_MOST(sqrt(m_norm2(m_axpy(got, -1, wanted)) / m_norm2(wanted)), 1e-10);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_agrees_with_a_finite_difference),
        cmocka_unit_test(it_is_gauge_covariant),
    };
    return RUN_TESTS(tests, NULL, NULL);
}
