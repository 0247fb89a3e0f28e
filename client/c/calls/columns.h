/* The lists of spinors that a measurement or the algebra takes. */
#pragma once
#include "calls/fields.h"

enum { IN, OTHER, OUT, LISTS };

/* A list is NULL if the job does not take it. */
typedef struct {
    const quarkd_gauge *gauge;
    int count; /* of each list, which then have one shape; or 0 if they have `counts` */
    quarkd_spinor *const *lists[LISTS];
    int counts[LISTS];
    /* These are filled in. */
    const quarkd_spinor *model; /* the first spinor that has a shape */
    spinor_shape shapes[LISTS];
    quarkd_session *link;
    Qd__Columns message;
    Qd__Shape shape;
    operand_message operands[LISTS][MAX_CONTRACTED];
    Qd__Operand *pointers[LISTS][MAX_CONTRACTED];
} columns;

/* Checks lists that have one length and one shape, or those that have their own. */
quarkd_status columns_check(columns *, quarkd_error *);
quarkd_status lists_check(columns *, quarkd_error *);

/* Chooses the link, if a buffer must be made on it before the job. */
quarkd_status columns_choose_link(columns *, quarkd_error *);

/* The job's message points at that of the columns, which have been checked. */
quarkd_status columns_submit(columns *, Qd__Job *, quarkd_job **, quarkd_error *);
quarkd_status columns_run(columns *, Qd__Job *, job_reply **done, quarkd_error *);
