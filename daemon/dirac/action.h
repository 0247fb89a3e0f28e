/* Dirac operators, as the solvers see them. An action is one row of `action_table`.
 *
 * With A the site-local part of M, H the hop, p the operator's parity and q the other: */
#pragma once
#include "gauge/derived.h"
#include "lattice/hop.h"

typedef enum {
    FORM_FULL,         /* M, on both parities */
    FORM_SCHUR,        /* S = A_p - H A_q^-1 H */
    FORM_SCHUR_LEFT,   /* A_p^-1 S, the symmetric Schur complement */
    FORM_SCHUR_RIGHT,  /* S A_p^-1 */
    FORM_SITE_INVERSE, /* A_p^-1 */
    FORM_HOP           /* A_p^-1 H, from q to p */
} operator_form;

#define FORM_BIT(form) (1u << (form))

/* With `dagger`, the form is built from M^+ instead of M. */
typedef struct {
    operator_form form;
    int dagger;
} factor;

factor factor_adjoint(factor);

typedef struct {
    quarkd_action_kind kind;
    double mass, csw, csw_t, anisotropy;
    int flips; /* bit mu is set for an antiperiodic boundary */
} action_parameters;

/* All that the launches of an operator depend on. Operators of one kind share launches, whatever their gauge fields
 * and couplings, because kernels find those in the slot. */
typedef struct {
    quarkd_action_kind action;
    int parity;
    int precision[2], link_reals[2]; /* PRECISE and SLOPPY */
} operator_kind;

enum { MAX_HELD = 6 };

/* An operator on one gauge field. It holds the derived state that it reads. */
typedef struct {
    operator_kind kind;
    derived *held[MAX_HELD];
} dirac_operator;

typedef struct {
    int out, in;
    int temporary[2]; /* the second is needed only by FORM_SCHUR_RIGHT and in CG */
} factor_vectors;

/* The halves of the full vectors of M x = b, and the right-hand side of S x_p = rhs. */
typedef struct {
    int b_p, b_q, x_p, x_q, rhs, temporary;
} schur_vectors;

typedef struct {
    const char *name;
    quarkd_solver default_solver;
    int hop_flops; /* per site */
    ghost_form ghosts;

    quarkd_status (*check)(const action_parameters *, quarkd_error *);
    /* Gets the PRECISE or SLOPPY fields that the given FORM_BITs need, and enters them and the couplings in the slot.
     * It raises kind.link_reals if the links cannot be compressed that far. */
    quarkd_status (*bind)(dirac_operator *, gauge_field *, const action_parameters *, int fields, unsigned forms,
                          slot *, quarkd_error *);
    /* An upper bound on |M| for unitary links. */
    double (*norm_bound)(const action_parameters *);
    /* The bytes per site that FORM_HOP must move: once for a batch, and once for each vector. */
    void (*hop_bytes)(const operator_kind *, int fields, double *shared, double *each);

    void (*apply)(lane *, const operator_kind *, int fields, factor, factor_vectors, fusion);
    /* rhs = b_p - H A_q^-1 b_q */
    void (*prepare)(lane *, const operator_kind *, bool dagger, const schur_vectors *);
    /* x_q = A_q^-1 (b_q - H x_p) */
    void (*reconstruct)(lane *, const operator_kind *, bool dagger, const schur_vectors *);
} action;

extern const action wilson_action, clover_action;

/* NULL for an unknown kind. */
const action *action_of(quarkd_action_kind);

/* Makes room for the halos of so many slots. */
quarkd_status operator_reserve_halo(device *, const geometry *, const operator_kind *, int parity, int width,
                                    quarkd_error *);

/* Another hold on the same state. */
dirac_operator operator_share(const dirac_operator *);
void operator_release(dirac_operator *);
