#include "precond/deflation/space.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

/* Hashes everything that F^+ F depends on, besides the field. */
static content_hash key_of(const normal_operator *n, bool massless)
{
    const action_parameters *a = &n->action;
    const factor root = matrices_of(&n->op)->iterated;
    struct {
        int choices[8];
        double couplings[12], paths[2][PATH_CLASSES];
    } key = {{a->kind, a->ls, a->doublet, a->flips, root.form, root.dagger, n->op.parity,
              (int)(a->given & (GIVEN_PATHS | GIVEN_FIRST_PATHS))},
             {massless ? 0 : a->mass, a->csw, a->csw_t, a->anisotropy, a->u0, a->naik_epsilon, a->mu, a->epsilon, a->m5,
              a->b5, a->c5, a->hasenbusch_twist}};
    memcpy(key.paths[0], a->paths, sizeof a->paths);
    memcpy(key.paths[1], a->first_paths, sizeof a->first_paths);
    /* Files keep the hash, so a later coupling goes into the seed, which is 0 at its default. */
    uint64_t seed;
    memcpy(&seed, &a->boundary_shift, sizeof seed);
    const XXH128_hash_t hash = XXH3_128bits_withSeed(&key, sizeof key, seed);
    return (content_hash){hash.low64, hash.high64};
}

normal_operator normal_operator_of(const gauge_field *u, const linear_system *s)
{
    const geometry lattice = operator_lattice(u, &s->action);
    normal_operator n = {s->action, operator_for(&lattice, s, count_passes(s) - 1, true, PRECISION_DOUBLE),
                         .shift = slot_shift(s)};
    n.key = key_of(&n, has_root(s));
    linear_system own = *s;
    own.matrix = QUARKD_NORMAL;
    own.sites = n.op.parity == BOTH_PARITIES ? QUARKD_ALL_SITES : QUARKD_EVEN_SITES;
    n.scale = system_factor(&own);
    return n;
}

static quarkd_status bind_normal(gauge_field *u, const normal_operator *n, int precision, bound_operator *b,
                                 quarkd_error *err)
{
    *b = (bound_operator){n->op};
    dirac_matrices *m = (dirac_matrices *)b->op.parameters;
    b->op.precision = m->kind.precision[SLOPPY] = precision;
    return operator_bind(b, u, &n->action, (unsigned[2]){FORM_BIT(m->iterated.form)}, (int[2]){0}, err);
}

quarkd_status normal_subspace_create(size_t size, gauge_field *u, const normal_operator *n, int precision,
                                     subspace **created, quarkd_error *err)
{
    bound_operator bound;
    TRY(bind_normal(u, n, precision, &bound, err));
    return subspace_create(size, u->device, &bound, created, err);
}

quarkd_status space_create(gauge_field *u, const normal_operator *n, uid_t owner, int count, int precision,
                           space **created, quarkd_error *err)
{
    panel vectors = panel_of(&n->op.lattice, n->op.parity, precision, NULL);
    TRY(kept_create(u, n->key, owner, sizeof(space) + (size_t)count * sizeof(eigenpair), (size_t)count * vectors.stride,
                    "the eigenvectors", (kept_state **)created, err));
    space *s = *created;
    vectors.data = s->kept.entry->memory.data;
    s->vectors = vectors;
    s->count = count;
    for (int i = 0; i < count; i++)
        s->pairs[i].column = i;
    return QUARKD_OK;
}

static int compare_pairs(const void *a, const void *b)
{
    const eigenpair *x = a, *y = b;
    return x->value < y->value ? -1 : x->value > y->value ? 1 : x->column - y->column;
}

/* The quality counts the pairs by their accuracy. A pair counts in full if its residual is a thousandth of the largest
 * eigenvalue in the space, and for nothing if it is as large as that. */
static double count_accurate_pairs(const space *s)
{
    double quality = 0;
    for (const eigenpair *e = s->pairs; e < s->pairs + s->count; e++) {
        const double digits = s->as_good_as_usual ? 3 : log10(s->pairs[s->count - 1].value / e->residual);
        quality += pow(fmin(fmax(digits / 3, 0), 1), 2);
    }
    return quality;
}

void space_publish(space *s)
{
    qsort(s->pairs, (size_t)s->count, sizeof *s->pairs, compare_pairs);
    for (int i = 0; i < s->count && s->origin != QUARKD_BY_LOADING; i++)
        s->kept.id = XXH3_64bits_withSeed(&s->pairs[i].value, sizeof(double), s->kept.id);
    s->kept.quality = s->kept.quality ? s->kept.quality : count_accurate_pairs(s);
    s->kept.poor = s->kept.quality < 0.9 * s->count;
    s->kept.shared = s->origin == QUARKD_BY_LANCZOS;
    kept_publish(&s->kept);
}

static void take_lanczos_verdict(void *built, lanczos_verdict verdict)
{
    space *s = built;
    if (verdict == LANCZOS_ENDS) {
        space_release(s);
        return;
    }
    s->measured = true;
    s->as_good_as_usual = verdict == LANCZOS_MET_USUAL;
    if (verdict != LANCZOS_MISSED && s->is_to_be_kept) {
        s->kept.entry->gauge->device->counters.spaces_built++;
        space_publish(s);
    }
}

quarkd_status space_build(gauge_field *u, const normal_operator *n, lanczos_request r, uid_t owner, bool keeps,
                          task **created, const space **built, quarkd_error *err)
{
    bound_operator bound;
    space *s;
    TRY(bind_normal(u, n, accumulator_precision(r.precision), &bound, err));
    const quarkd_status status = space_create(u, n, owner, r.count, r.precision, &s, err);
    if (status) {
        holds_release(&bound.holds);
        return status;
    }
    s->kept.retired = true;
    s->is_to_be_kept = keeps;
    *built = s;
    r.scale = n->scale;
    return lanczos_create(u->device, &bound, &r, (lanczos_output){s->vectors, s->pairs, take_lanczos_verdict, s},
                          created, err);
}
