/* The forms of action.h for M = A + H, from a kernel that applies H once with A or its inverse fused in. */
#pragma once
#include "dirac/action.h"

/* One launch: out = sign H in + addend(x), with A^-1 where `inverse` says. With `dagger`, both are their adjoints. */
typedef struct hop_step {
    int parity, out;
    float sign; /* 0 for no hop */
    int in;
    hop_addend addend;
    int x;
    hop_inverse inverse;
    bool dagger;
    fusion fused;
    bool feeds_hop, in_is_fed; /* only the next step's hop reads `out`; and this is that step */
} hop_step;

static inline hop_term hop_term_of(const hop_step *s)
{
    return s->sign == 0 ? HOP_NONE : s->dagger ? HOP_DAGGER : HOP_PLAIN;
}

/* For an action's `run_step`: fills in the options and operands that its kernel shares with the others, and runs it. */
void run_hop_step(launch_context *, const operator_kind *, int fields, launch *, const hop_step *);

void even_odd_apply(launch_context *, const operator_kind *, int fields, factor, factor_vectors, fusion);
void even_odd_prepare(launch_context *, const operator_kind *, bool dagger, const schur_vectors *);
void even_odd_reconstruct(launch_context *, const operator_kind *, bool dagger, const schur_vectors *);

#define EVEN_ODD_FORMS .apply = even_odd_apply, .prepare = even_odd_prepare, .reconstruct = even_odd_reconstruct

/* Enters a site term that is a number, and refuses it if these forms need an inverse that it does not have. */
quarkd_status bind_diagonal(double diagonal, double mass, unsigned forms, slot *, quarkd_error *);

/* These serve the actions that have Wilson's hop. */
enum { HELD_LINKS };
int time_form_of(const gauge_field *, const action_parameters *);
quarkd_status bind_wilson_links(dirac_operator *, gauge_field *, const action_parameters *, int fields, slot *,
                                quarkd_error *);
#define WILSON_GHOSTS .ghosts = {2 * SPIN_REALS, 1}

/* Whether any of these forms needs A^-1. */
bool needs_inverse(unsigned forms);
