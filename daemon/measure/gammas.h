/* The sixteen products of gamma matrices, in the clients' basis. */
#pragma once
#include "kernels/arguments.h"

enum { GAMMA_T = 8, GAMMA_5 = 15 };

/* gx^a gy^b gz^c gt^d, for the number a + 2b + 4c + 8d. */
spin_matrix gamma_matrix(int number);

spin_matrix spin_product(spin_matrix, spin_matrix);
spin_matrix spin_adjoint(spin_matrix);
