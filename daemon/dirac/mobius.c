/* Domain-wall and Möbius fermions. With d the diagonal of the Wilson operator at mass -m5 and H its hop,
 *
 *   M = A + H B,    A = (b5 d + 1) + (c5 d - 1) S,    B = b5 + c5 S.
 *
 * A and B act on the fifth dimension alone, so the even-odd forms are those of four dimensions, with H B as the hop. */
#include "dirac/even_odd.h"
#include "gauge/packed_links.h"

#include <math.h>

static double wilson_diagonal(const action_parameters *p)
{
    return 1 + 3 / p->anisotropy - p->m5;
}

static double diagonal_of(const action_parameters *p)
{
    return p->b5 * wilson_diagonal(p) + 1;
}

static quarkd_status check(const action_parameters *p, quarkd_error *err)
{
    if (p->ls < 2 || p->ls > MAX_SLICES || p->ls % 2)
        return fail(err, QUARKD_INVALID, "Ls is %d; it must be even, from 2 to %d", p->ls, MAX_SLICES);
    return QUARKD_OK;
}

static double norm_bound(const action_parameters *p)
{
    const double wilson = fabs(wilson_diagonal(p)) + 1 + 3 / p->anisotropy;
    return fabs(p->b5) * wilson + 1 + (fabs(p->c5) * wilson + 1) * fmax(1, fabs(p->mass));
}

/* This counts the whole even-odd operator, whose two hops each read and write a vector, and which reads its input
 * again. */
static void hop_bytes(const operator_kind *kind, int fields, double *shared, double *each)
{
    *shared = 2 * 8 * link_bytes(kind->precision[fields], kind->link_reals[fields]);
    *each = 5 * record_bytes(kind->precision[fields], 4 * SPIN_REALS);
}

static quarkd_status bind(dirac_operator *op, gauge_field *u, const action_parameters *p, int fields, unsigned forms,
                          slot *s, quarkd_error *err)
{
    const double d = wilson_diagonal(p), neighbour = p->c5 * d - 1;
    TRY(bind_diagonal(diagonal_of(p), p->mass, forms, s, err));
    const double ratio = -neighbour * s->inverse_diagonal, corner = 1 + p->mass * pow(ratio, p->ls);
    /* The recurrence multiplies rounding errors by this ratio from slice to slice. */
    if (needs_inverse(forms) && !(fabs(corner) > 1e-12 && pow(ratio, p->ls) < 1e3))
        return fail(err, QUARKD_SINGULAR,
                    "the fifth-dimension term has no stable inverse at this m5, b5, c5 and mass; change them, or solve "
                    "without even-odd preconditioning");
    s->fifth = (fifth_dimension){p->mass, p->b5, p->c5, neighbour, -p->mass * s->inverse_diagonal / corner};
    return bind_wilson_links(op, u, p, fields, s, err);
}

static void run_kernel(launch_context *l, const operator_kind *kind, int fields, const hop_step *s, fifth_term term)
{
    hop_args args = {fields, s->sign, s->dagger};
    launch k = launch_of(l, KERNEL_mobius_hop, kind->precision[fields], &args);
    launch_option(&k, OPTION_HOP, hop_term_of(s));
    launch_option(&k, OPTION_FIFTH, term);
    launch_option(&k, OPTION_COLUMN, s->inverse != INVERT_NOTHING || term == FIFTH_B);
    run_hop_step(l, kind, fields, &k, s);
}

/* The kernel can apply B only after its hop. That suits the adjoint, and a result that only the next hop will read. */
static void run_step(launch_context *l, const operator_kind *kind, int fields, const hop_step *given)
{
    hop_step s = *given;
    if (kind->action == QUARKD_DOMAIN_WALL) {
        run_kernel(l, kind, fields, &s, FIFTH_PLAIN);
    } else if (!s.dagger) {
        const int from = s.parity == BOTH_PARITIES ? BOTH_PARITIES : 1 - s.parity;
        if (s.sign != 0 && !s.in_is_fed) {
            run_kernel(l, kind, fields, &(hop_step){from, SPARE_VECTOR, .addend = ADD_X, .x = s.in}, FIFTH_B);
            s.in = SPARE_VECTOR;
        }
        run_kernel(l, kind, fields, &s, s.feeds_hop ? FIFTH_B : FIFTH_PLAIN);
    } else if (s.sign != 0 && s.inverse == INVERT_ALL) {
        run_kernel(l, kind, fields, &(hop_step){s.parity, SPARE_VECTOR, s.sign, s.in, ADD_X, s.x, .dagger = true},
                   FIFTH_B);
        s.sign = 0;
        s.x = SPARE_VECTOR;
        run_kernel(l, kind, fields, &s, FIFTH_PLAIN);
    } else {
        run_kernel(l, kind, fields, &s, s.sign != 0 ? FIFTH_B : FIFTH_PLAIN);
    }
}

/* 1 - c5 W is -(c5 d - 1) - c5 H. */
static void complete_source(launch_context *l, const operator_kind *kind, int out, int in)
{
    const float hop = kind->action == QUARKD_MOBIUS;
    run_kernel(l, kind, PRECISE, &(hop_step){BOTH_PARITIES, out, hop, in, ADD_X, in, .fused.kind = FUSE_NORM},
               FIFTH_SOURCE);
}

#define FIVE_DIMENSIONS                                                                                  \
    .default_solver = QUARKD_CG, .needs_cg = true, .iteration_passes = 28, .hop_flops = 2 * (1320 + 96), \
    WILSON_GHOSTS, .diagonal = diagonal_of, .check = check, .bind = bind, .norm_bound = norm_bound,      \
    .hop_bytes = hop_bytes, .complete_source = complete_source, .run_step = run_step, EVEN_ODD_FORMS

enum { SHAMIR = GIVEN_ANISOTROPY | GIVEN_NORMALISATION | GIVEN_LS | GIVEN_M5 };

const action domain_wall_action = {"domain-wall", SHAMIR, FIVE_DIMENSIONS};
const action mobius_action = {"mobius", SHAMIR | GIVEN_B5 | GIVEN_C5, .needs_spare = true, FIVE_DIMENSIONS};
