#include "hadrons/spin.h"

#include "calls/fields.h"

#include <string.h>

spin_matrix gamma_numbered(int number)
{
    static const spin_matrix axes[4] = {{{{0, 0, 0, I}, {0, 0, I, 0}, {0, -I, 0, 0}, {-I, 0, 0, 0}}},
                                        {{{0, 0, 0, -1}, {0, 0, 1, 0}, {0, 1, 0, 0}, {-1, 0, 0, 0}}},
                                        {{{0, 0, I, 0}, {0, 0, 0, -I}, {-I, 0, 0, 0}, {0, I, 0, 0}}},
                                        {{{0, 0, 1, 0}, {0, 0, 0, 1}, {1, 0, 0, 0}, {0, 1, 0, 0}}}};
    spin_matrix m = {{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}, {0, 0, 0, 1}}};
    for (int mu = 0; mu < 4; mu++)
        m = number >> mu & 1 ? spin_product(m, axes[mu]) : m;
    return m;
}

spin_matrix spin_from(const double *numbers)
{
    spin_matrix m;
    memcpy(&m, numbers, sizeof m);
    return m;
}

spin_matrix spin_product(spin_matrix a, spin_matrix b)
{
    spin_matrix m = {0};
    for (int n = 0; n < 64; n++)
        m.e[n / 16][n % 4] += a.e[n / 16][n / 4 % 4] * b.e[n / 4 % 4][n % 4];
    return m;
}

spin_matrix spin_adjoint(spin_matrix a)
{
    spin_matrix m;
    for (int n = 0; n < 16; n++)
        m.e[n / 4][n % 4] = conj(a.e[n % 4][n / 4]);
    return m;
}

double complex spin_trace(spin_matrix m)
{
    return m.e[0][0] + m.e[1][1] + m.e[2][2] + m.e[3][3];
}

spin_matrix spin_sum(double complex x, spin_matrix a, double complex y, spin_matrix b)
{
    for (int n = 0; n < 16; n++)
        a.e[n / 4][n % 4] = x * a.e[n / 4][n % 4] + y * b.e[n / 4][n % 4];
    return a;
}

spin_matrix at_the_source(spin_matrix m)
{
    return spin_product(gamma_numbered(QUARKD_GT), spin_product(spin_adjoint(m), gamma_numbered(QUARKD_GT)));
}

spin_matrix chiral_rotation(double angle)
{
    return spin_sum(cos(angle / 2), gamma_numbered(0), I * sin(angle / 2), gamma_numbered(QUARKD_G5));
}

quarkd_status quarkd_gamma(int number, double *matrix, quarkd_error *err)
{
    MUST_NOT_BE_NULL(matrix, err);
    if (number < 0 || number > 15)
        return fail(err, QUARKD_INVALID, "a gamma number is from 0 to 15, not %d", number);
    const spin_matrix m = gamma_numbered(number);
    memcpy(matrix, &m, sizeof m);
    return QUARKD_OK;
}

quarkd_status quarkd_projector(int parity, int axis, double *matrix, quarkd_error *err)
{
    MUST_NOT_BE_NULL(matrix, err);
    if ((parity != 1 && parity != -1) || axis < -1 || axis > 2)
        return fail(err, QUARKD_INVALID, "a projector has the parity 1 or -1, and an axis from -1 to 2, not %d and %d",
                    parity, axis);
    spin_matrix m = spin_sum(0.5, gamma_numbered(0), 0.5 * parity, gamma_numbered(QUARKD_GT));
    if (axis >= 0)
        m = spin_sum(
            -I, spin_product(m, spin_product(gamma_numbered(1 << (axis + 1) % 3), gamma_numbered(1 << (axis + 2) % 3))),
            0, m);
    memcpy(matrix, &m, sizeof m);
    return QUARKD_OK;
}
