/* The part of quarkd.h for algebra on lists of spinors. docs/algebra.md has the formulas.
 *
 * A list has up to 64 spinors of one shape. With resident ones no field leaves the device. An output must not be an
 * input. Matrices are complex, and lie by rows. A list's rows are its spinors, or with `open_spins` each spin of each.
 *
 * A call with a `job` returns as soon as its work is queued, and later jobs on its outputs wait for it. Wait for that
 * job too before you trust their results, and then destroy it. With NULL there, the call itself waits. */
#ifndef QUARKD_ALGEBRA_H
#define QUARKD_ALGEBRA_H

/* out = signs exp(i p (x - origin)) (matrix in), where the bracket may be conjugated. */
typedef struct {
    size_t size;
    bool by_time;    /* There is a matrix for each of the lattice's time slices. */
    bool open_spins; /* The inputs and the outputs may then differ in their spins. */
    bool conjugate;
    int origin[4], momentum[3];
    int signs[4]; /* Each bit that a coordinate shares with its number here gives a factor of -1. */
} quarkd_combination;

#define QUARKD_COMBINATION_INIT                                                   \
    {                                                                             \
        sizeof(quarkd_combination), false, false, false, {0, 0, 0, 0}, {0, 0, 0}, \
        {                                                                         \
            0, 0, 0, 0                                                            \
        }                                                                         \
    }

/* It takes up to 2^22 coefficients. */
quarkd_status quarkd_combine(const quarkd_combination *, const double *matrix, int in_count, quarkd_spinor *const *in,
                             int out_count, quarkd_spinor *const *out, quarkd_job **job, quarkd_error *);

/* The sums of exp(-i p (x - origin)) first^+ second over each time slice. */
typedef struct {
    size_t size;
    bool open_spins; /* The two lists may then differ in their spins. */
    int summed;      /* So many spinors in a row count as one, and are summed in pairs: 3 traces a source's colour. */
    int origin[4];
    int momentum_count; /* up to 1024, or 0 for zero momentum alone */
    const int *momenta;
} quarkd_products;

#define QUARKD_PRODUCTS_INIT                                     \
    {                                                            \
        sizeof(quarkd_products), false, 1, {0, 0, 0, 0}, 0, NULL \
    }

/* The values are complex: (momenta, rows of the first, rows of the second, T), with times from the origin's. There may
 * be up to 2^26. */
quarkd_status quarkd_inner_products(const quarkd_products *, int first_count, quarkd_spinor *const *first,
                                    int second_count, quarkd_spinor *const *second, double *values, quarkd_error *);

/* out = weights[0] in, plus weights[1] U_x(x) in(x + x^), weights[2] U_x(x - x^)^+ in(x - x^), and so on. */
typedef struct {
    size_t size;
    double weights[18]; /* 9 complex numbers */
    int boundary[4];    /* the sign of a hop that crosses it */
    int steps;          /* how many times it is applied: up to 10000 */
    int stride;         /* links in a hop, 1 or 2 */
} quarkd_stencil;

#define QUARKD_STENCIL_INIT                              \
    {                                                    \
        sizeof(quarkd_stencil), {0}, {1, 1, 1, -1}, 1, 1 \
    }

/* It takes up to 12 spinors. */
quarkd_status quarkd_apply_stencil(const quarkd_gauge *, const quarkd_stencil *, int count, quarkd_spinor *const *in,
                                   quarkd_spinor *const *out, quarkd_job **job, quarkd_error *);

/* out[s, s'] = tensor[s, s', a, a', b, b'] epsilon epsilon first[a, a'] second[b, b'], or its conjugate. Those are the
 * spins at the sink and the source of propagators of 12 spinors, and each epsilon joins the three colours at one end.
 */
quarkd_status quarkd_diquark(const double *tensor, bool conjugate, quarkd_spinor *const *first,
                             quarkd_spinor *const *second, quarkd_spinor *const *out, quarkd_job **job, quarkd_error *);

/* Finds up to 256 of the lowest eigenvectors of minus the spatial Laplacian, on every time slice. Vector n is spin n %
 * 4 of out[n / 4], and the spins that are left over are zero. `values` gets (T, count) eigenvalues. The tolerance is on
 * |A v - lambda v|, and 0 means 1e-10. `residual` gets the largest of those, unless it is NULL. */
quarkd_status quarkd_laplacian_vectors(const quarkd_gauge *, int count, double tolerance, quarkd_spinor *const *out,
                                       double *values, double *residual, quarkd_error *);

#endif
