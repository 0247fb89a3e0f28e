#include "base/lapack.h"

#include "base/heap.h"

#include <complex.h>
#include <math.h>

/* Fortran passes the length of each string after the other arguments. */
void zheevd_(const char *job, const char *half, const int *n, double _Complex *a, const int *lda, double *w,
             double _Complex *work, const int *lwork, double *rwork, const int *lrwork, int *iwork, const int *liwork,
             int *info, size_t, size_t);
void zhegvd_(const int *type, const char *job, const char *half, const int *n, double _Complex *a, const int *lda,
             double _Complex *b, const int *ldb, double *w, double _Complex *work, const int *lwork, double *rwork,
             const int *lrwork, int *iwork, const int *liwork, int *info, size_t, size_t);
void dsyevd_(const char *job, const char *half, const int *n, double *a, const int *lda, double *w, double *work,
             const int *lwork, int *iwork, const int *liwork, int *info, size_t, size_t);
void dgeev_(const char *left, const char *right, const int *n, double *a, const int *lda, double *re, double *im,
            double *vl, const int *ldvl, double *vr, const int *ldvr, double *work, const int *lwork, int *info, size_t,
            size_t);
void dgeqrf_(const int *m, const int *n, double *a, const int *lda, double *tau, double *work, const int *lwork,
             int *info);
void dorgqr_(const int *m, const int *n, const int *k, double *a, const int *lda, const double *tau, double *work,
             const int *lwork, int *info);
void dgemm_(const char *transa, const char *transb, const int *m, const int *n, const int *k, const double *alpha,
            const double *a, const int *lda, const double *b, const int *ldb, const double *beta, double *c,
            const int *ldc, size_t, size_t);

/* The workspace for each column of a matrix, which lets LAPACK use its blocked algorithms. */
enum { BLOCK_ROOM = 128 };

bool all_finite(const double *numbers, size_t count)
{
    while (count && isfinite(numbers[count - 1]))
        count--;
    return !count;
}

bool generalised_eigenpairs(int n, double _Complex *matrix, double _Complex *metric, double *values)
{
    const size_t count = 2 * (size_t)n * (size_t)n;
    if (!all_finite((double *)matrix, count) || (metric && !all_finite((double *)metric, count)))
        return false;
    const int type = 1, room = n * (n + BLOCK_ROOM), reals = 2 * n * n + 5 * n + 1, integers = 5 * n + 3;
    double _Complex *work = NEW_ARRAY(double _Complex, (size_t)room);
    double *real_work = NEW_ARRAY(double, (size_t)reals);
    int *integer_work = NEW_ARRAY(int, (size_t)integers), failure;
    if (metric)
        zhegvd_(&type, "V", "U", &n, matrix, &n, metric, &n, values, work, &room, real_work, &reals, integer_work,
                &integers, &failure, 1, 1);
    else
        zheevd_("V", "U", &n, matrix, &n, values, work, &room, real_work, &reals, integer_work, &integers, &failure, 1,
                1);
    free(work);
    free(real_work);
    free(integer_work);
    return !failure;
}

bool hermitian_eigenpairs(int n, double _Complex *matrix, double *values)
{
    return generalised_eigenpairs(n, matrix, NULL, values);
}

bool symmetric_eigenpairs(int n, double *matrix, double *values)
{
    if (!all_finite(matrix, (size_t)n * (size_t)n))
        return false;
    const int room = n * (2 * n + BLOCK_ROOM), integers = 5 * n + 3;
    double *work = NEW_ARRAY(double, (size_t)room);
    int *integer_work = NEW_ARRAY(int, (size_t)integers), failure;
    dsyevd_("V", "U", &n, matrix, &n, values, work, &room, integer_work, &integers, &failure, 1, 1);
    free(work);
    free(integer_work);
    return !failure;
}

/* They are the eigenvalues of its companion matrix. */
bool polynomial_roots(int degree, const double *coefficients, double _Complex *roots)
{
    const int size = degree * degree, room = degree * BLOCK_ROOM;
    double *companion = NEW_ARRAY(double, (size_t)(size + 2 * degree + room));
    double *re = companion + size, *im = re + degree, *work = im + degree;
    for (int i = 0; i < degree; i++) {
        companion[size - degree + i] = -coefficients[i] / coefficients[degree];
        if (i)
            companion[(i - 1) * degree + i] = 1;
    }
    int failure = !all_finite(companion, (size_t)size);
    if (!failure)
        dgeev_("N", "N", &degree, companion, &degree, re, im, work, &degree, work, &degree, work, &room, &failure, 1,
               1);
    for (int i = 0; i < degree; i++)
        roots[i] = re[i] + I * im[i];
    free(companion);
    return !failure;
}

void orthonormalise_columns(int rows, int columns, double *matrix)
{
    const int room = columns * BLOCK_ROOM;
    double *reflectors = NEW_ARRAY(double, (size_t)(columns + room)), *work = reflectors + columns;
    int failure;
    dgeqrf_(&rows, &columns, matrix, &rows, reflectors, work, &room, &failure);
    dorgqr_(&rows, &columns, &columns, matrix, &rows, reflectors, work, &room, &failure);
    free(reflectors);
}

void multiply(int rows, int columns, int inner, const double *a, bool transposed, const double *b, double *out)
{
    const double one = 1, zero = 0;
    dgemm_(transposed ? "T" : "N", "N", &rows, &columns, &inner, &one, a, transposed ? &inner : &rows, b, &inner, &zero,
           out, &rows, 1, 1);
}
