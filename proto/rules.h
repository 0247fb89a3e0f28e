/* The rules on parameters that need no lattice. The daemon applies them to every request. The library offers the same
 * functions, so that a client can refuse a mistake before any work is spent. */
#pragma once
#include "contract.h"
#include "quarkd.pb-c.h"

/* Refuses an action that lacks one of its couplings, or whose fifth dimension gives no light quark. */
quarkd_status check_couplings(const Qd__Action *, quarkd_error *);

typedef struct {
    quarkd_transform_kind kind;
    int steps;
    double parameters[4];
    bool spatial;
} link_transform;

quarkd_status check_transform(const link_transform *, quarkd_error *);

/* Gives the name of a known kind, such as "stout smearing". */
const char *transform_name(quarkd_transform_kind);
double transform_default(quarkd_transform_kind, int parameter);

static inline bool is_noise(quarkd_source_kind kind)
{
    return kind == QUARKD_Z2_NOISE || kind == QUARKD_Z4_NOISE || kind == QUARKD_NORMAL_NOISE;
}

/* `stride` is 0 for the default of spinors with so many spins. */
quarkd_status check_gaussian(double width, int steps, int stride, int spins, quarkd_error *);
