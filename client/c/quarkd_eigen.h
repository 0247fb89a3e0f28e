/* The part of quarkd.h for eigenvectors and deflation: see docs/deflation.md.
 *
 * A space is the lowest eigenpairs of the operator that CG would iterate on for an action and the system in the
 * options, which may be NULL. It stays in the daemon, and later solves use it without being told, in any process. */
#ifndef QUARKD_EIGEN_H
#define QUARKD_EIGEN_H

typedef struct {
    size_t size;
    int count;                  /* up to 2048 */
    quarkd_precision precision; /* of the stored vectors: by default single, or double if a tolerance is given */
    double tolerance;           /* on |A v - lambda v|; 0 for one that suits the precision */
    int max_restarts;           /* 200 by default */
} quarkd_eigen;

#define QUARKD_EIGEN_INIT                                    \
    {                                                        \
        sizeof(quarkd_eigen), 0, QUARKD_PRECISION_AUTO, 0, 0 \
    }

/* A description, which the library makes and may add to. It does not keep the space from being evicted or replaced; a
 * call that needs the vectors then returns QUARKD_LOST. */
typedef struct {
    int count;
    const double *values;    /* ascending */
    const double *residuals; /* |A v - lambda v|, recomputed in double from the vectors as they are stored */
    quarkd_precision precision;
    quarkd_sites sites; /* on which the vectors live */
    quarkd_space_origin origin;
    int applications; /* of A to a vector, by the call that gave this */
    double seconds;
} quarkd_space;

/* Builds the space, unless just this one is there. One that misses its tolerance is not kept, but is described; after
 * any other failure the description is NULL. */
quarkd_status quarkd_space_compute(const quarkd_gauge *, const quarkd_action *, const quarkd_options *,
                                   const quarkd_eigen *, quarkd_space **, quarkd_error *);

/* Gives the `count` lowest or highest eigenvalues, from that end of the spectrum on. It leaves the spaces as they are.
 */
quarkd_status quarkd_eigenvalues(const quarkd_gauge *, const quarkd_action *, const quarkd_options *,
                                 const quarkd_eigen *, bool highest, double *values, quarkd_error *);

/* The one that a solve would use, or QUARKD_NOT_FOUND. */
quarkd_status quarkd_space_find(const quarkd_gauge *, const quarkd_action *, const quarkd_options *, quarkd_space **,
                                quarkd_error *);

/* Every pair is checked against the operator. A file of another field or operator is QUARKD_BAD_FILE. */
quarkd_status quarkd_space_load(const quarkd_gauge *, const quarkd_action *, const quarkd_options *, const char *path,
                                quarkd_space **, quarkd_error *);

/* These take the field that the space is of. Vectors have the norm 1, and are zero off their sites. */
quarkd_status quarkd_space_download(const quarkd_gauge *, const quarkd_space *, int first, int count,
                                    quarkd_spinor *const *vectors, quarkd_error *);
quarkd_status quarkd_space_save(const quarkd_gauge *, const quarkd_space *, const char *path, quarkd_error *);

/* Frees the vectors in the daemon, if they are this user's. */
quarkd_status quarkd_space_drop(const quarkd_gauge *, const quarkd_space *, quarkd_error *);

/* Frees the description alone. */
void quarkd_space_free(quarkd_space *);

#endif
