#include "gauge/packed_links.h"

#include <float.h>
#include <math.h>

static const double tolerances[PRECISIONS] = {1e-14, 10 * FLT_EPSILON, 10.0 / 32768};

/* The largest real or imaginary part in the field, or the largest norm of a row. */
static double find_largest(single_slot *s, const link_field *links, bool of_rows)
{
    enum { LANES = 1 << 15 };
    device *d = s->context.device;
    double *lanes = (double *)d->chunk.data, largest = 0;
    launch_over_items(&s->context, KERNEL_links_largest, &(largest_args){*links, lanes, of_rows}, LANES);
    d->backend->finish(d->backend, s->context.stream);
    for (int i = 0; i < LANES; i++)
        largest = fmax(largest, lanes[i]);
    largest = comms_largest(d->comms, largest);
    return largest > 0 ? largest : 1;
}

static quarkd_status pack(gauge_field *u, const link_field *links, const derived_key *key, derived **packed,
                          bool *faithful, quarkd_error *err)
{
    single_slot s;
    TRY(gauge_field_slot(u, &s, err));
    const int depth = key->kind == DERIVED_LONG_LINKS ? LONG_DEPTH : 1;
    size_t bytes = 8 * (size_t)link_entries(&u->lattice, depth) * (size_t)link_bytes(key->precision, key->reals);
    quarkd_status status = derived_create(u, key, bytes, "the operator's links", packed, err);
    if (!status) {
        double scale = 1;
        if (has_phase(key->reals))
            scale = find_largest(&s, links, true);
        else if (key->reals == FAT_LINK && key->precision == PRECISION_HALF)
            scale = find_largest(&s, links, false) * (32768.0 / 32767.0);
        (*packed)->scale = scale;
        pack_args args = {*links,    (*packed)->memory.data,     key->reals, depth,
                          1 / scale, tolerances[key->precision], u->open};
        launch k = launch_of(&s.context, KERNEL_links_pack, key->precision, &args);
        k.frame.sums = 1;
        launch_queue(&s.context, &k);
        *faithful = single_slot_sums(&s)[0] == 0 || key->reals >= 18;
        u->device->counters.links_packed++;
    }
    u->device->backend->finish(u->device->backend, s.context.stream);
    single_slot_destroy(&s);
    return status;
}

static int next_form(int reals)
{
    return reals < 12 ? reals + 4 : 18;
}

/* Links that were packed on a request for more reals do not show whether fewer would do. */
static derived *find_packed(gauge_field *u, derived_key key)
{
    for (const int asked = key.reals;; key.reals = next_form(key.reals)) {
        derived *d = derived_find(u, &key);
        if (d && d->fewest_asked <= asked)
            return d;
        derived_release(d);
        if (key.reals >= 18)
            return NULL;
    }
}

static quarkd_status pack_faithfully(gauge_field *u, const link_field *links, derived_key key, derived **packed,
                                     quarkd_error *err)
{
    for (const int asked = key.reals;; key.reals = next_form(key.reals)) {
        bool faithful = true;
        if (!(*packed = derived_find(u, &key)))
            TRY(pack(u, links, &key, packed, &faithful, err));
        if (faithful) {
            (*packed)->fewest_asked = asked;
            return QUARKD_OK;
        }
        derived_evict(*packed);
        *packed = NULL;
    }
}

quarkd_status packed_links_get(gauge_field *u, int precision, int reals, derived **packed, quarkd_error *err)
{
    if (u->sets > 1)
        return fail(err, QUARKD_INVALID, "this field holds fat and long links, which only asqtad and hisq can use");
    const derived_key key = {.kind = DERIVED_LINKS, .precision = precision, .reals = reals & ~1};
    return (*packed = find_packed(u, key)) ? QUARKD_OK : pack_faithfully(u, &u->links, key, packed, err);
}

static quarkd_status get_fattened(gauge_field *u, const fattening *f, int kind, int precision, int reals,
                                  derived **packed, quarkd_error *err)
{
    derived_key key = fattening_key(u->sets > 1 ? &(fattening){0} : f, kind);
    key.precision = precision;
    key.reals = reals;
    if ((*packed = find_packed(u, key)))
        return QUARKD_OK;
    derived *made;
    link_field pair[2];
    TRY(fattened_get(u, f, &made, pair, err));
    const quarkd_status status = pack_faithfully(u, &pair[kind == DERIVED_LONG_LINKS], key, packed, err);
    derived_release(made);
    return status;
}

quarkd_status fat_links_get(gauge_field *u, const fattening *f, int precision, derived **packed, quarkd_error *err)
{
    return get_fattened(u, f, DERIVED_FAT_LINKS, precision, FAT_LINK, packed, err);
}

quarkd_status long_links_get(gauge_field *u, const fattening *f, int precision, int reals, derived **packed,
                             quarkd_error *err)
{
    return get_fattened(u, f, DERIVED_LONG_LINKS, precision, reals < 18 ? reals | 1 : 18, packed, err);
}
