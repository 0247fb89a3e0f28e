/* Dirac operators, as the solvers see them. An action is one row of `action_table`.
 *
 * With A the site-local part of M, H the hop, p the operator's parity and q the other: */
#pragma once
#include "gauge/fattening.h"
#include "lattice/hop.h"

typedef enum {
    FORM_FULL,         /* M, on both parities */
    FORM_SCHUR,        /* S = A_p - H A_q^-1 H */
    FORM_SCHUR_LEFT,   /* A_p^-1 S, the symmetric Schur complement */
    FORM_SCHUR_RIGHT,  /* S A_p^-1 */
    FORM_SITE_INVERSE, /* A_p^-1 */
    FORM_SITE,         /* A_p */
    FORM_HOP,          /* A_p^-1 H, from q to p */
    FORM_ROOT          /* H from p to q, or on both parities: see `normal_shift`. With `dagger` it is the adjoint. */
} operator_form;

#define FORM_BIT(form) (1u << (form))

/* With `dagger`, the form is built from M^+ instead of M. */
typedef struct {
    operator_form form;
    int dagger;
} factor;

factor factor_adjoint(factor);

/* The couplings that not every action has. */
enum {
    GIVEN_CSW = 1 << 0,
    GIVEN_ANISOTROPY = 1 << 1,
    GIVEN_U0 = 1 << 2,
    GIVEN_NAIK_EPSILON = 1 << 3,
    GIVEN_PATHS = 1 << 4,
    GIVEN_FIRST_PATHS = 1 << 5,
    GIVEN_MU = 1 << 6,
    GIVEN_DOUBLET = 1 << 7,
    GIVEN_LS = 1 << 8,
    GIVEN_M5 = 1 << 9,
    GIVEN_B5 = 1 << 10,
    GIVEN_C5 = 1 << 11,
    GIVEN_NORMALISATION = 1 << 12,
    GIVEN_HASENBUSCH = 1 << 13,
    GIVEN_OPEN = 1 << 14,
    GIVEN_CF = 1 << 15
};

typedef struct {
    quarkd_action_kind kind;
    unsigned given; /* those that differ from their defaults */
    double mass, csw, csw_t, anisotropy, u0, naik_epsilon, mu, epsilon, m5, b5, c5;
    double hasenbusch_twist; /* added to mu on the odd sites */
    int ls;
    bool doublet;
    double paths[PATH_CLASSES], first_paths[PATH_CLASSES];
    int flips;             /* bit mu is set for an antiperiodic boundary, and OPEN_IN_TIME for an open one */
    double boundary_shift; /* cf - 1 */
} action_parameters;

static inline double twist_on(const action_parameters *p, int parity)
{
    return p->mu + (parity == ODD ? p->hasenbusch_twist : 0);
}

/* The inverse of a twisted site term divides by T^2 plus this. */
static inline double squared_twist_on(const action_parameters *p, int parity)
{
    return twist_on(p, parity) * twist_on(p, parity) - p->epsilon * p->epsilon;
}

/* All that the launches of an operator depend on. Operators of one kind share launches, whatever their gauge fields
 * and couplings, because kernels find those in the slot. */
typedef struct {
    quarkd_action_kind action;
    int parity;
    int precision[2], link_reals[2], variant[2]; /* PRECISE and SLOPPY; a variant is the action's own affair */
    int temporal;                                /* one of the TIME_ forms */
} operator_kind;

/* An operator on one gauge field. It holds the derived state that it reads. */
typedef struct {
    operator_kind kind;
    derived_holds holds;
} dirac_operator;

/* The halves of the full vectors of M x = b, and the right-hand side of S x_p = rhs. */
typedef struct {
    int b_p, b_q, x_p, x_q, rhs, temporary;
} schur_vectors;

struct hop_step;

typedef struct {
    const char *name;
    unsigned couplings; /* the GIVEN_ bits that it takes */
    quarkd_solver default_solver;
    bool needs_cg;    /* the spectrum surrounds the origin, so no other solver converges */
    bool needs_spare; /* SPARE_VECTOR */
    bool site_term_is_number;
    int iteration_passes; /* over a vector, that an iteration takes about as long as */
    int hop_flops;        /* per site */
    ghost_form ghosts;

    /* These five may be NULL. */
    /* The constant on the diagonal of M, for an action that has a kappa normalisation. */
    double (*diagonal)(const action_parameters *);
    /* out = the five-dimensional source for the walls `in`, on both parities. Sums |out|^2. */
    void (*complete_source)(launch_context *, const operator_kind *, int out, int in);
    void (*fatten)(const action_parameters *, fattening *);
    /* For an action whose M^+ M is F^+ F plus this number, with F the FORM_ROOT. CG then needs no second square. */
    double (*normal_shift)(const action_parameters *);
    quarkd_status (*check)(const action_parameters *, quarkd_error *);

    /* Gets the PRECISE or SLOPPY fields that the given FORM_BITs need, and enters them and the couplings in the slot.
     * It raises kind.link_reals if the links cannot be compressed that far. */
    quarkd_status (*bind)(dirac_operator *, gauge_field *, const action_parameters *, int fields, unsigned forms,
                          slot *, quarkd_error *);
    /* An upper bound on |M| for unitary links. It is not needed with a `normal_shift`. */
    double (*norm_bound)(const action_parameters *);

    /* A lower bound on |M x| / |x| that holds on every gauge field. It is 0 or NULL if there is none. */
    double (*gap)(const action_parameters *);
    /* The bytes per site that FORM_HOP must move, or in five dimensions FORM_SCHUR_LEFT: once for a batch, and once for
     * each slice. */
    void (*hop_bytes)(const operator_kind *, int fields, double *shared, double *each);

    void (*apply)(launch_context *, const operator_kind *, int fields, factor, factor_vectors, fusion);
    /* rhs = b_p - H A_q^-1 b_q */
    void (*prepare)(launch_context *, const operator_kind *, bool dagger, const schur_vectors *);
    /* x_q = A_q^-1 (b_q - H x_p) */
    void (*reconstruct)(launch_context *, const operator_kind *, bool dagger, const schur_vectors *);
    /* For an action that takes those three from even_odd.h. */
    void (*run_step)(launch_context *, const operator_kind *, int fields, const struct hop_step *);
} action;

extern const action wilson_action, clover_action, staggered_action, asqtad_action, hisq_action, twisted_mass_action,
    twisted_clover_action, exp_clover_action, domain_wall_action, mobius_action;

/* Gives the action's row, or NULL for an unknown kind. */
const action *action_of(quarkd_action_kind);

quarkd_status action_check(const action_parameters *, quarkd_error *);

/* Refuses an action without fat and long links, and couplings for links that the client has fattened itself. */
quarkd_status choose_fattening(const gauge_field *, const action_parameters *, fattening *, quarkd_error *);

int choose_link_reals(const device *, const geometry *, int precision, int asked);

spinor_shape vector_shape(const action_parameters *);

/* The field's lattice, with the action's vectors. */
geometry operator_lattice(const gauge_field *, const action_parameters *);

/* The first gives the bytes of one slot's halos, and the second makes room for a task with so many slots. */
size_t operator_halo_bytes(const geometry *, const operator_kind *, int parity);
quarkd_status operator_reserve_halo(device *, const geometry *, const operator_kind *, int parity, int width,
                                    quarkd_error *);
