/* The records of a batch, gathered into series. A field's sources of one entry are averaged, and the fields of a group
 * are the samples, in the numerical order of their names. */
#pragma once
#include "batch/run.h"
#include "batch/statistics.h"

typedef struct {
    json_t *labels; /* in the order of the tables' columns */
    series series;
    int last_field, weight; /* of the last sample, and how many sources it has */
    /* A correlator has an effective mass at each of its first `times` times, and their fit. */
    estimate *masses, fitted;
    int times;
    /* A series of iterations has the totals of its solves. */
    long solves;
    double largest_residual;
} labelled_series;

typedef struct {
    labelled_series *all;
    int count;
    json_t *places;
} series_list;

typedef struct {
    const plan *plan;
    series_list correlators;
    series_list plaquettes; /* by group and lattice */
    series_list iterations; /* of one solve, by quark too */
    json_t *copies;         /* the files that are left out, since they hold the links of another */
    bool lacks_partners;    /* a usual channel was not solved for */
    bool open_field;        /* that of the record at hand */
} collection;

collection collection_create(const run *);
void collection_destroy(collection *);

/* ---- report.c ---- */

/* Writes the whole HTML page. The same results and failures give the same bytes. */
void print_report(FILE *, const collection *, const json_t *failures);
