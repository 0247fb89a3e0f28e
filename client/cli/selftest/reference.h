/* The operators of docs/conventions.md, written naively with explicit matrices. Nothing here comes from the daemon. */
#pragma once
#include <complex.h>
#include <quarkd.h>
#include <stdlib.h>

typedef double complex number;
typedef struct {
    number e[3][3];
} su3;

typedef struct {
    int dims[4];
    size_t sites;
    su3 (*links)[4];
    su3 (*fat_and_long)[4]; /* for asqtad and HISQ */
    int spins, slices;      /* of its spinors */
    quarkd_action action;   /* that they are made for */
} lattice;

#define EACH(i, n) for (int i = 0; i < (n); i++) /* NOLINT(bugprone-macro-parentheses) */

void *zeros_or_exit(size_t count, size_t size);
double modulus2(number);

/* Gives seeded random numbers that are uniform in [-1/2, 1/2). */
double uniform(uint64_t *state);

/* exp of a random traceless anti-Hermitian matrix of this size. */
su3 random_su3(uint64_t *state, double size);
su3 su3_mul(su3, su3);
su3 su3_adjoint(su3);

/* Size 0 gives unit links. */
lattice lattice_random(const int dims[4], double size, uint64_t seed);
/* Makes random links that are ready for this action. */
lattice lattice_for(const quarkd_action *, const int dims[4], double size, uint64_t seed);
void lattice_free(lattice *);
size_t neighbour(const lattice *, size_t site, int mu, int step);
int coordinate(const lattice *, size_t site, int mu);

bool is_among(const lattice *, size_t site, quarkd_sites);
/* Moves the site, and returns the link that was walked. */
su3 step_from(const lattice *, size_t *site, int mu, int sign);

/* Gives the fat links and then the long ones. The caller frees them. */
su3 (*reference_fatten(const lattice *, const quarkd_action *))[4];
su3 reference_projection(su3);
int staggered_phase(const lattice *, size_t site, int mu);

size_t spinor_numbers(const lattice *);
void spinor_fill(const lattice *, number *, uint64_t seed);
number spinor_inner(const lattice *, const number *, const number *);
/* |a - b| / |b| */
double spinor_distance(const lattice *, const number *a, const number *b);
/* Zeroes the sites that are not named. */
void spinor_keep(const lattice *, number *, quarkd_sites);

/* Applies the matrix that the options name. */
void reference_apply(const lattice *, const quarkd_action *, const quarkd_options *, number *out, const number *in);

/* |b - M x| / |b| on the system's sites. `heavy` is NULL, or gets the heavy-quark residual. */
double reference_residual(const lattice *, const quarkd_action *, const quarkd_options *, const number *x,
                          const number *b, double *heavy);
