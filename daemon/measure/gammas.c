#include "measure/gammas.h"

spin_matrix gamma_matrix(int number)
{
    static const spin_matrix gammas[4] = {{3, {1, 1, 3, 3}}, {3, {2, 0, 0, 2}}, {2, {1, 3, 3, 1}}, {2, {0, 0, 0, 0}}};
    spin_matrix product = {0};
    for (int mu = 0; mu < 4; mu++)
        if (number >> mu & 1)
            product = spin_product(product, gammas[mu]);
    return product;
}

spin_matrix spin_product(spin_matrix a, spin_matrix b)
{
    spin_matrix product = {a.mask ^ b.mask};
    for (int row = 0; row < 4; row++)
        product.power[row] = (a.power[row] + b.power[row ^ a.mask]) & 3;
    return product;
}

spin_matrix spin_adjoint(spin_matrix a)
{
    spin_matrix adjoint = {a.mask};
    for (int row = 0; row < 4; row++)
        adjoint.power[row] = -a.power[row ^ a.mask] & 3;
    return adjoint;
}
