/* How labels pass from sources to solutions, and what they mean for a contraction. */
#pragma once
#include "formats/spinor_label.h"

/* `from` is the label of a sequential source's propagator. */
spinor_label label_of_source(const quarkd_source *, const spinor_label *from, uint64_t noise_checksum,
                             const int dims[4], int spins);
spinor_label label_of_solution(const spinor_label *source, const quarkd_action *, bool open);

quarkd_status check_wall_sink(const spinor_label *, const int dims[4], int spins, quarkd_error *);

typedef struct {
    const quarkd_contraction *how;
    const spinor_label *first, *second;
    const int *dims;
    int spins;
} labelled_contraction;

/* Refuses a contraction whose result would not be the correlator that it names. */
quarkd_status check_contraction(const labelled_contraction *, quarkd_error *);

/* These are its parts, for measurements that are built from the algebra. `baryon` is a word for the message. */
quarkd_status check_mesons(const spinor_label *, const spinor_label *, quarkd_error *);
quarkd_status check_baryon_quark(const char *baryon, const spinor_label *, quarkd_error *);
quarkd_status check_up_and_down(const spinor_label *up, const spinor_label *down, quarkd_error *);
quarkd_status check_baryon_momentum(const spinor_label *const l[3], const int dims[4], const int p[3], quarkd_error *);

/* Writes NAN over the values that mean nothing. */
void blank_out_unknown(const labelled_contraction *, double *values);
