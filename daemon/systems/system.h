/* The linear system that a request names, as a product of operator forms. */
#pragma once
#include "dirac/action.h"

typedef struct {
    action_parameters action;
    quarkd_matrix matrix;
    quarkd_sites sites;
    quarkd_schur schur;
    quarkd_sites reduce_to; /* the parity that a solve on all sites iterates on */
    double shift;
    bool by_factors; /* M^+ M on one parity is solved in two passes, as multigrid needs */
} linear_system;

/* The factors are applied first to last. */
typedef struct {
    int count;
    factor factor[2];
} product;

quarkd_status system_check(const linear_system *, quarkd_error *);

/* The client's matrix is this multiple of the one that is applied. It is 1, except in the kappa normalisation. */
double system_factor(const linear_system *);

/* Gives EVEN, ODD or BOTH_PARITIES. */
int system_parity(const linear_system *);

/* The parity of its Schur complement. */
int system_schur_parity(const linear_system *);

/* Whether its action has a FORM_ROOT. The mass is then a part of the slot's shift. */
bool has_root(const linear_system *);
double slot_shift(const linear_system *);

/* Whether the slot's shift is to be added to its product. */
bool system_is_shifted(const linear_system *);
/* A system on all sites is reduced to its Schur complement, unless it is shifted or the request says not to. */
bool is_reduced(const linear_system *);

/* When it is reduced or solved by factors, M^+ M x = b takes two passes: M^+ z = b, and then M x = z. */
int count_passes(const linear_system *);
bool pass_is_daggered(const linear_system *, int pass);

/* Gives about the norm of one of the two factors of M^+ M. */
double factor_norm(const linear_system *);

product system_product(const linear_system *);

/* Gives the FORM_BITs of the product's factors. */
unsigned product_forms(const product *);

typedef struct {
    int out, in, middle, temporary[2];
} product_vectors;

/* The fusion goes on the last factor. */
void product_apply(launch_context *, const operator_kind *, int fields, const product *, product_vectors, fusion);
