#include "solvers/eigen/space.h"

#include "base/heap.h"
#include "solvers/strategy.h"

#include <string.h>
#include <xxhash.h>

static space_key key_of(const normal_operator *n, bool massless)
{
    const action_parameters *a = &n->action;
    space_key key = {a->kind,
                     a->ls,
                     a->doublet,
                     a->flips,
                     n->root.form,
                     n->root.dagger,
                     n->parity,
                     (int)(a->given & (GIVEN_PATHS | GIVEN_FIRST_PATHS)),
                     {massless ? 0 : a->mass, a->csw, a->csw_t, a->anisotropy, a->u0, a->naik_epsilon, a->mu,
                      a->epsilon, a->m5, a->b5, a->c5}};
    memcpy(key.paths[0], a->paths, sizeof a->paths);
    memcpy(key.paths[1], a->first_paths, sizeof a->first_paths);
    return key;
}

normal_operator normal_operator_of(const gauge_field *u, const linear_system *s)
{
    const geometry lattice = operator_lattice(u, &s->action);
    const krylov_problem p = problem_for(&lattice, s, count_passes(s) - 1, (approach){QUARKD_CG});
    normal_operator n = {s->action, lattice, p.iterated, p.parity, p.op.parity, .shift = slot_shift(s)};
    n.key = key_of(&n, has_root(s));
    linear_system own = *s;
    own.matrix = QUARKD_NORMAL;
    own.sites = p.parity == BOTH_PARITIES ? QUARKD_ALL_SITES : QUARKD_EVEN_SITES;
    n.scale = system_factor(&own);
    return n;
}

double operator_dimension(const normal_operator *n)
{
    const geometry *g = &n->lattice;
    return (double)count_sites(g->global) * 3 * g->spins * g->slices / (n->parity == BOTH_PARITIES ? 1 : 2);
}

quarkd_status space_create(gauge_field *u, const normal_operator *n, uid_t owner, int count, int precision,
                           space **created, quarkd_error *err)
{
    derived *entry;
    panel vectors = panel_of(&n->lattice, n->parity, precision, NULL);
    TRY(derived_create(u, &(derived_key){DERIVED_SPACE}, (size_t)count * vectors.stride, "the eigenvectors", &entry,
                       err));
    vectors.data = entry->memory.data;
    space *s = *created = entry->space = allocate(1, sizeof *s + (size_t)count * sizeof *s->pairs);
    *s = (space){entry, u, n->key, owner, .vectors = vectors, count};
    for (int i = 0; i < count; i++)
        s->pairs[i].column = i;
    return QUARKD_OK;
}

bool same_operator(const space_key *a, const space_key *b)
{
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-*): no padding, and a -0 would only miss a space */
    return memcmp(a, b, sizeof *a) == 0;
}

static bool is_open_to(const space *s, const space_key *key, uid_t uid)
{
    return s && !s->retired && (s->owner == uid || (s->complete && s->origin == QUARKD_BY_LANCZOS)) &&
           same_operator(&s->key, key);
}

static space *hold(space *s)
{
    if (s)
        s->entry->holders++;
    return s;
}

space *space_find(gauge_field *u, const space_key *key, uid_t uid)
{
    space *best = NULL;
    for (const derived *d = u->derived; d; d = d->next) {
        space *s = d->space;
        if (is_open_to(s, key, uid) && s->complete &&
            (!best || s->count + (s->owner == uid) > best->count + (best->owner == uid)))
            best = s;
    }
    return hold(best);
}

space *space_numbered(gauge_field *u, const space_key *key, uid_t uid, uint64_t id)
{
    const derived *d = u->derived;
    while (d && !(is_open_to(d->space, key, uid) && d->space->id == id))
        d = d->next;
    return d ? hold(d->space) : NULL;
}

static int compare_pairs(const void *a, const void *b)
{
    const eigenpair *x = a, *y = b;
    return x->value < y->value ? -1 : x->value > y->value ? 1 : x->column - y->column;
}

void space_publish(space *s)
{
    for (derived *d = s->gauge->derived, *next; d; d = next) {
        space *old = d->space;
        next = d->next;
        if (is_open_to(old, &s->key, s->owner) && old->complete && old->owner == s->owner) {
            space_retire(hold(old));
            space_release(old);
        }
    }
    qsort(s->pairs, (size_t)s->count, sizeof *s->pairs, compare_pairs);
    for (int i = 0; i < s->count && s->origin != QUARKD_BY_LOADING; i++)
        s->id = XXH3_64bits_withSeed(&s->pairs[i].value, sizeof(double), s->id);
    s->complete = true;
}

void space_retire(space *s)
{
    s->retired = true;
}

void space_release(space *s)
{
    if (!s)
        return;
    s->entry->last_use = ++s->gauge->device->use_clock;
    derived_release(s->entry);
    if (s->retired && !s->entry->holders)
        derived_evict(s->gauge, s->entry);
}
