/* The staggered family: M = 2m + H, with H anti-Hermitian. Asqtad and HISQ hop over fat and long links. */
#include "dirac/even_odd.h"
#include "gauge/packed_links.h"

#include <math.h>
#include <string.h>

enum { HELD_LONG_LINKS = HELD_LINKS + 1 };

static void fatten(const action_parameters *p, fattening *f)
{
    const double u2 = p->u0 * p->u0, e = p->naik_epsilon;
    const double asqtad[PATH_CLASSES] = {
        5.0 / 8, 1 / (16 * u2), 1 / (64 * u2 * u2), 1 / (384 * u2 * u2 * u2), -1 / (16 * u2 * u2), -1 / (24 * u2)};
    *f = (fattening){p->kind == QUARKD_HISQ,
                     {1.0 / 8, asqtad[PATH_3], asqtad[PATH_5], asqtad[PATH_7]},
                     {1 + e / 8, 1.0 / 16, 1.0 / 64, 1.0 / 384, -1.0 / 8, -(1 + e) / 24}};
    if (p->given & GIVEN_PATHS || p->kind == QUARKD_ASQTAD)
        memcpy(f->last, p->given & GIVEN_PATHS ? p->paths : asqtad, sizeof f->last);
    if (p->given & GIVEN_FIRST_PATHS)
        memcpy(f->first, p->first_paths, sizeof f->first);
}

static quarkd_status check(const action_parameters *p, quarkd_error *err)
{
    if (p->u0 < 1e-2)
        return fail(err, QUARKD_INVALID, "u0 is %g; it must be at least 0.01", p->u0);
    if (p->given & GIVEN_NAIK_EPSILON && p->given & GIVEN_PATHS)
        return fail(err, QUARKD_INVALID, "the paths given take the place of the Naik epsilon; give one or the other");
    if (p->given & GIVEN_U0 && p->given & (p->kind == QUARKD_HISQ ? GIVEN_FIRST_PATHS : GIVEN_PATHS))
        return fail(err, QUARKD_INVALID, "the paths given take the place of u0; give one or the other");
    return QUARKD_OK;
}

static double gap(const action_parameters *p)
{
    return 2 * fabs(p->mass);
}

static double normal_shift(const action_parameters *p)
{
    return 4 * p->mass * p->mass;
}

static bool has_long_links(const operator_kind *kind)
{
    return kind->action != QUARKD_STAGGERED;
}

static void hop_bytes(const operator_kind *kind, int fields, double *shared, double *each)
{
    const int precision = kind->precision[fields];
    *shared = 8 * (link_bytes(precision, kind->link_reals[fields]) +
                   (has_long_links(kind) ? link_bytes(precision, FAT_LINK) : 0));
    *each = 2 * record_bytes(precision, 6);
}

static quarkd_status bind(dirac_operator *op, gauge_field *u, const action_parameters *p, int fields, unsigned forms,
                          slot *s, quarkd_error *err)
{
    derived **held = op->holds.held[fields];
    const int precision = op->kind.precision[fields], reals = op->kind.link_reals[fields];
    s->flips = p->flips;
    TRY(bind_diagonal(2 * p->mass, p->mass, forms, s, err));
    if (has_long_links(&op->kind)) {
        fattening f;
        TRY(choose_fattening(u, p, &f, err));
        TRY(fat_links_get(u, &f, precision, &held[HELD_LINKS], err));
        TRY(long_links_get(u, &f, precision, reals, &held[HELD_LONG_LINKS], err));
    } else {
        TRY(packed_links_get(u, precision, reals, &held[HELD_LINKS], err));
    }
    const derived *near = held[HELD_LINKS], *far = held[has_long_links(&op->kind) ? HELD_LONG_LINKS : HELD_LINKS];
    op->kind.link_reals[fields] = far->key.reals;
    s->fields[fields] = (operator_fields){.links = near->memory.data,
                                          .long_links = far->memory.data,
                                          .link_scale = near->scale,
                                          .long_scale = far->scale};
    return QUARKD_OK;
}

static void run_step(launch_context *l, const operator_kind *kind, int fields, const hop_step *s)
{
    hop_args args = {fields, s->dagger ? -s->sign : s->sign};
    launch k = launch_of(l, KERNEL_staggered_hop, kind->precision[fields], &args);
    launch_option(&k, OPTION_HOP, s->sign != 0 ? HOP_PLAIN : HOP_NONE);
    launch_option(&k, OPTION_LONG_LINKS, s->sign != 0 && has_long_links(kind));
    k.shared_bytes = s->sign != 0 && has_long_links(kind) ? 8 * link_bytes(k.precision, FAT_LINK) : 0;
    run_hop_step(l, kind, fields, &k, s);
}

#define STAGGERED_FAMILY                                                                                            \
    .default_solver = QUARKD_CG, .site_term_is_number = true, .iteration_passes = 40, .check = check, .bind = bind, \
    .normal_shift = normal_shift, .gap = gap, .hop_bytes = hop_bytes, .run_step = run_step, EVEN_ODD_FORMS

#define IMPROVED .hop_flops = 1146, .ghosts = {6, LONG_DEPTH}, .fatten = fatten

const action staggered_action = {"staggered", 0, .hop_flops = 570, .ghosts = {6, 1}, STAGGERED_FAMILY};
const action asqtad_action = {"asqtad", GIVEN_U0 | GIVEN_PATHS, IMPROVED, STAGGERED_FAMILY};
const action hisq_action = {"hisq", GIVEN_U0 | GIVEN_PATHS | GIVEN_FIRST_PATHS | GIVEN_NAIK_EPSILON, IMPROVED,
                            STAGGERED_FAMILY};
