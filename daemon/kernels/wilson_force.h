/* The derivatives by the links of Re Y^+ M X and of ln |det A|, for the Wilson family. */
#pragma once
#include "clover_term.h"
#include "wilson_hop.h"

INLINE spinor in_clients_basis(const void *vector, unsigned entry, double factor)
{
    return spinor_scale(factor / 2, to_chiral(spinor_load(vector, entry)));
}

KERNEL(spins_gather, spins_args)
{
    const unsigned entry = a->first + at.index;
    const int odd = at.parity;
    const double sign = odd ? a->signs[ODD] : a->signs[EVEN];
    const void *image = odd ? a->image[ODD] : a->image[EVEN];
    const spinor x = in_clients_basis(odd ? a->right[ODD] : a->right[EVEN], entry, sign);
    const spinor y = in_clients_basis(odd ? a->left[ODD] : a->left[EVEN], entry, sign);
    const spinor z = image ? spinor_axpy(x, -1, in_clients_basis(image, entry, sign)) : x;
    UNROLL
    for (int spin = 0; spin < 4; spin++) {
        matrix m;
        UNROLL
        for (int c = 0; c < 3; c++) {
            m.e[c][RIGHT_SPINOR] = x.c[3 * spin + c];
            m.e[c][LEFT_SPINOR] = y.c[3 * spin + c];
            m.e[c][SITE_SPINOR] = z.c[3 * spin + c];
        }
        link_put(&a->bundle, at.x, spin, m);
    }
}

/* Gives one column of a, times the adjoint of one of b. */
INLINE matrix outer_product(matrix a, int first, matrix b, int second)
{
    matrix m;
    UNROLL
    for (int n = 0; n < 9; n++)
        m.e[n / 3][n % 3] = c_mul(a.e[n / 3][first], c_conj(b.e[n % 3][second]));
    return m;
}

/* Gives one spin of g_mu times the bundle's spinors. */
INLINE matrix gamma_times(const link_field *bundle, const int *x, int mu, int spin)
{
    const int partner = mu == 3 ? spin ^ 2 : (spin < 2 ? 2 : 0) + gamma_column(mu, spin % 2);
    const int power = mu == 3 ? 0 : gamma_power(mu, spin % 2) + (spin & 2);
    return m_times(c_rotate(c_make(1, 0), power), link_at(bundle, x, partner));
}

/* Adds to N what dS = Re tr(dT W) gives for the block T of one chirality. w[a][b] has the colours of W at those spins.
 */
LARGE void add_to_planes(const wilson_force_args *a, site at, int chirality, const matrix w[2][2])
{
    const cplx i = c_make(0, 1);
    const matrix z[3] = {m_times(i, m_axpy(w[0][1], 1, w[1][0])), m_axpy(w[0][1], -1, w[1][0]),
                         m_times(i, m_axpy(w[0][0], -1, w[1][1]))};
    UNROLL
    for (int n = 0; n < 6; n++) {
        const int k = n % 3;
        const double factor = n < 3 ? a->csw / 16 : (chirality - 0.5) * a->csw_t / 8;
        const link_field *planes = &a->planes[n / 3];
        link_put(planes, at.x, k, m_axpy(link_at(planes, at.x, k), factor, m_axpy(z[k], -1, m_adjoint(z[k]))));
    }
}

/* Adds the derivative of weight Re Y^+ M X: the hop's to `derivative`, and the clover term's to N if there is one. */
KERNEL(hop_derivative, wilson_force_args)
{
    ROLLED
    for (int mu = 0; mu < 4; mu++) {
        int y[4] = {at.x[0], at.x[1], at.x[2], at.x[3]};
        advance(y, mu);
        matrix sum = m_diagonal(0);
        ROLLED
        for (int spin = 0; spin < 4; spin++) {
            const matrix here = link_at(&a->bundle, at.x, spin), there = link_at(&a->bundle, y, spin);
            const matrix turned = gamma_times(&a->bundle, y, mu, spin);
            sum = m_axpy(sum, 1, outer_product(here, LEFT_SPINOR, m_axpy(there, -1, turned), RIGHT_SPINOR));
            sum = m_axpy(sum, 1, outer_product(here, RIGHT_SPINOR, m_axpy(there, 1, turned), LEFT_SPINOR));
        }
        bool flipped = false;
        UNROLL
        for (int nu = 0; nu < 4; nu++)
            flipped |= nu == mu && a->flips >> nu & 1 && crosses_boundary(&f->lattice, at, nu, true);
        const double factor = a->weights[0] * (flipped ? 0.5 : -0.5) * (mu < 3 ? a->spatial_weight : 1);
        link_put(&a->derivative, at.x, mu, m_axpy(link_at(&a->derivative, at.x, mu), factor, sum));
    }
    if (!a->planes[0].data)
        return;
    ROLLED
    for (int chirality = 0; chirality < 2; chirality++) {
        const matrix spins[2] = {link_at(&a->bundle, at.x, 2 * chirality),
                                 link_at(&a->bundle, at.x, 2 * chirality + 1)};
        matrix w[2][2];
        UNROLL
        for (int n = 0; n < 4; n++)
            w[n / 2][n % 2] = m_axpy(m_diagonal(0), a->weights[0],
                                     outer_product(spins[n / 2], SITE_SPINOR, spins[n % 2], LEFT_SPINOR));
        add_to_planes(a, at, chirality, w);
    }
}

/* For one flavour, ln |det A| is half of ln |det(T^2 + twist)|. This sums it over each parity, and then counts the
 * singular sites. If there is an N, it adds the derivative of weight ln |det A|. */
KERNEL(determinant_derivative, wilson_force_args)
{
    cplx cells[CLOVER_CELLS];
    values_load_double(cells, a->term, CLOVER_CELLS, clover_entry(f, at));
    const double weight = at.parity ? a->weights[ODD] : a->weights[EVEN];
    ROLLED
    for (int chirality = 0; chirality < 2; chirality++) {
        clover_block t;
        block_unpack(&t, cells + chirality * BLOCK_CELLS);
        clover_block inverse = block_product(&t, &t, 1, at.parity ? a->twist[ODD] : a->twist[EVEN]);
        double logarithm;
        const bool regular = block_invert(&inverse, &logarithm);
        sums[EVEN] += at.parity == EVEN && regular ? logarithm / 2 : 0;
        sums[ODD] += at.parity == ODD && regular ? logarithm / 2 : 0;
        sums[2] += !regular && weight != 0;
        if (!a->planes[0].data || weight == 0)
            continue;
        matrix w[2][2];
        ROLLED
        for (int n = 0; n < 36; n++) {
            cplx sum = c_make(0, 0);
            for (int k = 0; k < 6; k++)
                sum = c_madd(sum, t.e[n / 6][k], inverse.e[k][n % 6]);
            w[n / 18][n % 6 / 3].e[n / 6 % 3][n % 3] = c_scale(weight, sum);
        }
        add_to_planes(a, at, chirality, w);
    }
}

/* Gives N for plaquettes that go along mu first, and then take the step `aside`. */
INLINE matrix plane_at(const wilson_force_args *a, const int *x, int mu, int aside)
{
    const int nu = aside & 3;
    const bool in_time = mu == 3 || nu == 3, is_stored = in_time ? nu == 3 : nu == (mu + 1) % 3;
    const matrix n = link_at(in_time ? &a->planes[1] : &a->planes[0], x, in_time ? mu + nu - 3 : 3 - mu - nu);
    return m_axpy(m_diagonal(0), is_stored == (aside == nu) ? 1 : -1, n);
}

/* Each plaquette of a link is a leaf of the clovers at its four corners, so N enters it at each. */
KERNEL(clover_derivative, wilson_force_args)
{
    ROLLED
    for (int mu = 0; mu < 4; mu++) {
        matrix sum = m_diagonal(0);
        ROLLED
        for (int aside = 0; aside < 8; aside++) {
            if ((aside & 3) == mu)
                continue;
            int y[4] = {at.x[0], at.x[1], at.x[2], at.x[3]};
            advance(y, mu);
            matrix plain = m_diagonal(1), marked = plane_at(a, y, mu, aside);
            ROLLED
            for (int leg = 0; leg < 3; leg++) {
                const matrix u = walk(&a->links, y, leg == 0 ? aside : leg == 1 ? BACK(mu) : BACK(aside));
                plain = m_mul(plain, u);
                marked = m_axpy(m_mul(marked, u), 1, m_mul(plain, plane_at(a, y, mu, aside)));
            }
            sum = m_axpy(sum, 1, marked);
        }
        link_put(&a->derivative, at.x, mu, m_axpy(link_at(&a->derivative, at.x, mu), 1, m_adjoint(sum)));
    }
}
