/* Finds the lowest eigenpairs of F^+ F by block Lanczos with thick restarts, on a Chebyshev polynomial of the operator.
 */
#pragma once
#include "solvers/eigen/subspace.h"

enum { USUAL_RESTARTS = 200 };

typedef struct {
    int count;
    int precision;    /* of the stored vectors; the iterations are in single for half too */
    double tolerance; /* on |A v - lambda v| for the system's own operator; 0 for what the precision is good for */
    int max_restarts;
    bool highest; /* It finds those, from the top down, in place of the lowest. */
    double scale; /* That operator is this multiple of F^+ F. */
} lanczos_request;

/* The pairs have been measured, and they miss the tolerance, meet a loose one, or meet the default one; or the task is
 * ending. */
typedef enum { LANCZOS_MISSED, LANCZOS_MET_LOOSE, LANCZOS_MET_USUAL, LANCZOS_ENDS } lanczos_verdict;

/* Where the results go, and whom to tell. */
typedef struct {
    panel vectors;
    eigenpair *pairs;
    void (*tell)(void *owner, lanczos_verdict);
    void *owner;
} lanczos_output;

quarkd_status lanczos_check(const linear_operator *, const lanczos_request *, quarkd_error *);

/* The least device memory that it takes. */
size_t lanczos_bytes(const linear_operator *, const lanczos_request *);

/* It starts like subspace_create. The task's progress counts the operator's applications. */
quarkd_status lanczos_create(device *, const bound_operator *, const lanczos_request *, lanczos_output, task **,
                             quarkd_error *);
