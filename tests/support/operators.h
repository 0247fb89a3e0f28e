/* Checks that every action's operator must pass. */
#pragma once
#include "support/harness.h"

/* Each matrix on all sites, and as both Schur complements on both parities. */
enum { SYSTEMS = 15 };
quarkd_options system_numbered(int n);

/* Against the reference, to the accuracy of the precision. Returns the reals per link that were used. */
int check_apply(const problem *, const quarkd_action *, const quarkd_options *);

/* Every system, precision and storage of links. */
void check_every_variant(const problem *, quarkd_action);

void check_adjoint(const problem *, const quarkd_action *);
void check_gauge_covariance(quarkd_session *, const quarkd_action *, const int dims[4]);
