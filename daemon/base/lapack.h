/* Small dense problems on the host, by LAPACK and BLAS. Matrices lie by columns, without gaps. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

/* The calls below check their matrices with this, since LAPACK may end the process over a NaN. */
bool all_finite(const double *, size_t count);

/* Diagonalises a matrix that is given by its upper triangle. The eigenvectors replace the matrix, and the values
 * ascend. It returns false if LAPACK does not converge. */
bool hermitian_eigenpairs(int n, double _Complex *matrix, double *values);
bool symmetric_eigenpairs(int n, double *matrix, double *values);

/* The same for matrix v = value metric v, with a positive metric, which is overwritten. Each v has v^+ metric v = 1. */
bool generalised_eigenpairs(int n, double _Complex *matrix, double _Complex *metric, double *values);

/* The coefficients start with the constant. It returns false if LAPACK does not converge, or if the last is 0. */
bool polynomial_roots(int degree, const double *coefficients, double _Complex *roots);

/* Replaces the columns with orthonormal ones whose span holds them, even if they are dependent. */
void orthonormalise_columns(int rows, int columns, double *matrix);

/* out = a b, or a^T b; it has `rows` by `columns`, and `inner` terms in each. */
void multiply(int rows, int columns, int inner, const double *a, bool transposed, const double *b, double *out);
