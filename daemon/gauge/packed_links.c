#include "gauge/packed_links.h"

#include <float.h>

static const double tolerances[PRECISIONS] = {1e-14, 10 * FLT_EPSILON, 10.0 / 32768};

static quarkd_status pack(gauge_field *u, const derived_key *key, derived **packed, bool *faithful, quarkd_error *err)
{
    solo s;
    TRY(gauge_field_solo(u, &s, err));
    size_t bytes = 8 * (size_t)link_entries(&u->lattice, 1) * (size_t)link_bytes(key->precision, key->reals);
    quarkd_status status = derived_create(u, key, bytes, "the operator's links", packed, err);
    if (!status) {
        pack_args args = {u->links, (*packed)->memory.data, key->reals, tolerances[key->precision]};
        launch k = lane_launch(&s.lane, KERNEL_links_pack, key->precision, &args);
        k.frame.sums = 1;
        lane_run(&s.lane, &k);
        *faithful = solo_sums(&s)[0] == 0;
        u->device->counters.links_packed++;
    }
    u->device->backend->finish(u->device->backend, s.lane.stream);
    solo_destroy(&s);
    return status;
}

quarkd_status packed_links_get(gauge_field *u, int precision, int reals, derived **packed, quarkd_error *err)
{
    for (derived_key key = {.kind = DERIVED_LINKS, .precision = precision, .reals = reals};;
         key.reals = key.reals == 8 ? 12 : 18) {
        bool *unfaithful = &u->unfaithful[precision][key.reals == 12], faithful = false;
        if (key.reals < 18 && *unfaithful)
            continue;
        if ((*packed = derived_find(u, &key)))
            return QUARKD_OK;
        TRY(pack(u, &key, packed, &faithful, err));
        if (faithful || key.reals == 18)
            return QUARKD_OK;
        derived_evict(u, *packed);
        *packed = NULL;
        *unfaithful = true;
    }
}
