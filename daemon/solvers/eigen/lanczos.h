/* Builds a space by block Lanczos with thick restarts, on a Chebyshev polynomial of the operator. */
#pragma once
#include "solvers/eigen/subspace.h"

enum { USUAL_RESTARTS = 200 };

typedef struct {
    int count;
    int precision;    /* of the stored vectors; the iterations are in single for half too */
    double tolerance; /* on |A v - lambda v| for the system's own operator; 0 for what the precision is good for */
    int max_restarts;
} lanczos_request;

quarkd_status lanczos_check(const normal_operator *, const lanczos_request *, quarkd_error *);

/* The least device memory that it takes. */
size_t lanczos_bytes(const normal_operator *, const lanczos_request *);

/* If it gives a task, that must be destroyed, after a failure too. Its progress counts the operator's applications. */
quarkd_status lanczos_create(gauge_field *, const normal_operator *, const lanczos_request *, uid_t, task **,
                             quarkd_error *);

/* What it has built and published; or after a miss, what it has measured. Otherwise NULL. */
const space *lanczos_result(const task *);
