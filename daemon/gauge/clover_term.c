#include "gauge/clover_term.h"

static quarkd_status compute(gauge_field *u, const derived_key *key, const derived *from, derived **term,
                             quarkd_error *err)
{
    single_slot s;
    TRY(gauge_field_slot(u, &s, err));
    size_t bytes = field_bytes(&u->lattice, BOTH_PARITIES, record_bytes(key->precision, CLOVER_REALS));
    quarkd_status status = derived_create(u, key, bytes, "the clover term", term, err);
    if (!status) {
        const kernel_id kernel = !from                                ? KERNEL_clover_build
                                 : key->precision == PRECISION_DOUBLE ? KERNEL_clover_invert
                                                                      : KERNEL_clover_narrow;
        clover_args args = {u->links,
                            from ? from->memory.data : NULL,
                            (*term)->memory.data,
                            key->parameter[0],
                            key->parameter[1],
                            key->parameter[2],
                            key->parameter[3],
                            {key->parameter[4], key->parameter[5]},
                            (int)key->parameter[6],
                            (int)key->parameter[7],
                            key->parameter[8]};
        launch k = launch_of(&s.context, kernel, key->precision, &args);
        k.frame.sums = kernel == KERNEL_clover_invert ? 3 : 0;
        launch_queue(&s.context, &k);
        const double *singular = k.frame.sums ? single_slot_sums(&s) : from ? from->singular : NULL;
        for (int parity = EVEN; singular && parity <= ODD; parity++)
            (*term)->singular[parity] = singular[parity];
        (*term)->indefinite = k.frame.sums && singular ? singular[2] : 0;
        u->device->counters.clover_terms_built += !from;
    }
    u->device->backend->finish(u->device->backend, s.context.stream);
    single_slot_destroy(&s);
    return status;
}

/* The term is made from the links, then perhaps inverted, then perhaps rounded. This starts from the last of those
 * steps that is cached. */
quarkd_status clover_term_get(gauge_field *u, clover_parameters p, bool inverse, int precision, derived **term,
                              quarkd_error *err)
{
    derived_key chain[3] = {{.kind = DERIVED_CLOVER,
                             .parameter = {p.diagonal, p.csw, p.csw_t, [6] = p.exponential, p.open, p.boundary_shift}}};
    int length = 1;
    if (inverse) {
        chain[length] = chain[0];
        chain[length].parameter[3] = p.twisted;
        chain[length].parameter[4] = p.twist[EVEN];
        chain[length].parameter[5] = p.twist[ODD];
        chain[length++].kind = DERIVED_CLOVER_INVERSE;
    }
    if (precision != PRECISION_DOUBLE) {
        chain[length] = chain[length - 1];
        chain[length++].precision = precision;
    }

    derived *last = NULL;
    int next = length;
    while (next > 0 && !(last = derived_find(u, &chain[next - 1])))
        next--;
    for (; next < length; next++) {
        derived *from = last;
        quarkd_status status = compute(u, &chain[next], from, &last, err);
        derived_release(from);
        TRY(status);
    }
    *term = last;
    return QUARKD_OK;
}
