/* Spin matrices on the host, in the basis of docs/conventions.md. */
#pragma once
#include <complex.h>

typedef struct {
    double complex e[4][4];
} spin_matrix;

spin_matrix gamma_numbered(int number);
spin_matrix spin_from(const double *numbers);
spin_matrix spin_product(spin_matrix, spin_matrix);
spin_matrix spin_adjoint(spin_matrix);
double complex spin_trace(spin_matrix);

/* Gives x a + y b. */
spin_matrix spin_sum(double complex x, spin_matrix a, double complex y, spin_matrix b);

/* Gives gt m^+ gt, which is in the operator that creates what m annihilates. */
spin_matrix at_the_source(spin_matrix m);

/* Gives exp(i angle g5 / 2). It is diagonal, and a twisted quark S is R S R in the physical basis. */
spin_matrix chiral_rotation(double angle);
