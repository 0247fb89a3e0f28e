/* Which propagators a contraction takes. Its first quark is always the unit's own solution. So is its second, the
 * antiquark or the d quark, unless that needs a partner: a solve of its own for a slightly different source or action.
 *
 * A wall or noise looks the same from every site, so it makes only hadrons of one momentum. For any other, the
 * partner's source carries the difference. The sign of a staggered channel is a momentum of half the extent. The d
 * quark of a twisted-mass nucleon has the opposite mu. */
#pragma once
#include "batch/plan.h"

#include <string.h>

enum { EVERY = -1 };

/* A pass is one contraction for each pair of quarks that has one of the `seconds`. */
typedef struct {
    int cursor; /* 0 before the first pass */
    int spins;
    int momentum, channel; /* the rows that it gives; either may be EVERY */
    int shift[3];          /* the momentum that the partner's source has on top of the unit's */
    bool flipped;          /* the partner has -mu */
    bool own_source;       /* its source has a smearing of its own */
    bit_set seconds;
} pass;

/* Moves on to the next pass of mesons or of the nucleon, and returns false after the last. */
bool next_pass(const plan *, const item *, const measurement *, const int dims[4], pass *);

static inline bool has_partner(const pass *s)
{
    return s->flipped || s->own_source || s->shift[0] || s->shift[1] || s->shift[2];
}

bool is_pair(const plan *, const source *, const measurement *, int first, int second);
bool pass_takes(const plan *, const source *, const measurement *, const pass *, int first, int second);

static inline bool is_twisted(const quark *q)
{
    return !isnan(q->action.mu) && q->action.mu != 0;
}

/* Says whether a measurement of the algebra has a d quark that differs from this u quark. */
static inline bool needs_own_down(const measurement *m, const quark *up)
{
    return is_twisted(up) && (m->kind == BARYONS || strchr(m->lines, 'd'));
}

/* Says whether each staggered channel of the source, except one, needs a partner. */
bool has_partners_for_signs(const item *);

long item_solves(const plan *, const item *, const int dims[4]);
