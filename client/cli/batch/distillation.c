/* A unit of distillation. It writes a file for each quark, as docs/hadrons.md lays it out. */
#include "batch/records.h"
#include "batch/results.h"
#include "batch/unit.h"

#include <complex.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FILE_VERSION = 1 };

typedef struct {
    unit *unit;
    const measurement *m;
    int times;
    quarkd_spinor *vectors[MAX_LAPLACIAN_VECTORS / 4];
    double *eigenvalues;
    double complex *values; /* for a perambulator, which is more than the elementals of a momentum take twice */
    char scratch[PATH_MAX];
} distillation;

static quarkd_status put(const distillation *d, hdf5_array array, int first, int count, const void *data)
{
    return array_file_put(d->scratch, &array, first, count, data, d->unit->error);
}

static quarkd_status put_elementals(const distillation *d)
{
    const int n = d->m->vectors, spinors = (n + 3) / 4, momenta = count_momenta(&d->m->how);
    const size_t times = (size_t)d->times, count = (size_t)n, rows = 4 * (size_t)spinors;
    double complex *products = d->values + times * count * count;
    TRY(put(d, (hdf5_array){"momenta", HDF5_INTEGER, {momenta, 3}}, 0, momenta, momentum_of(&d->m->how, 0)));
    for (int p = 0; p < momenta; p++) {
        const quarkd_products how = {sizeof how, true, 1, .momentum_count = 1, momentum_of(&d->m->how, p)};
        TRY(quarkd_inner_products(&how, spinors, d->vectors, spinors, d->vectors, (double *)products, d->unit->error));
        for (size_t i = 0; i < times * count * count; i++)
            d->values[i] = products[(i / count % count * rows + i % count) * times + i / count / count];
        TRY(put(d, (hdf5_array){"elementals", HDF5_COMPLEX, {momenta, d->times, n, n}}, p, 1, d->values));
    }
    return QUARKD_OK;
}

static quarkd_status put_perambulators(const distillation *d, int q)
{
    unit *u = d->unit;
    const quark *own = &u->spares->plan->quarks[q];
    const int n = d->m->vectors, count = count_source_times(d->m, d->times);
    for (int i = 0; i < count; i++) {
        const int time = d->m->time_count ? d->m->times[i] : i;
        quarkd_result totals = QUARKD_RESULT_INIT;
        quarkd_error cause;
        if (quarkd_perambulator(u->loaded->links[own->links], &own->action, &own->options, n, d->vectors, time,
                                (double *)d->values, &totals, &cause))
            return complain(u->error, cause.status, "quark %s: %s", own->entry.name, cause.message);
        add_totals(&u->totals[q], &(solve_totals){(long)n * own->spins, totals.iterations, totals.residual});
        TRY(put(d, (hdf5_array){"source_times", HDF5_INTEGER, {count}}, i, 1, &time));
        TRY(put(d, (hdf5_array){"perambulators", HDF5_COMPLEX, {count, d->times, own->spins, n, own->spins, n}}, i, 1,
                d->values));
    }
    return QUARKD_OK;
}

static quarkd_status write_file(const distillation *d, int q)
{
    unit *u = d->unit;
    const plan *p = u->spares->plan;
    char note[128], name[PATH_MAX], *action = json_dumps(p->quarks[q].entry.parameters, 0);
    snprintf(note, sizeof note, "quarkd %s, unit %s", quarkd_version(), u->key);
    const hdf5_heading heading = {note, FILE_VERSION, u->field->dims, u->loaded->checksum, action ? action : ""};
    const quarkd_status status = array_file_begin(d->scratch, &heading, u->error);
    free(action);
    TRY(status);
    TRY(put(d, (hdf5_array){"eigenvalues", HDF5_REAL, {d->times, d->m->vectors}}, 0, d->times, d->eigenvalues));
    TRY(put_elementals(d));
    TRY(put_perambulators(d, q));
    TRY(array_file_end(d->scratch, u->error));
    propagator_name(u->field, u->item, d->m, &p->quarks[q], name);
    add_result(u, d->m, q, -1, json_pack("{ss}", "file", basename(name)));
    return result_place(p, d->scratch, name, u->error);
}

static quarkd_status distil(distillation *d)
{
    unit *u = d->unit;
    for (int i = 0; 4 * i < d->m->vectors; i++)
        TRY(quarkd_spinor_resident(u->spares->command->session, u->field->dims, &d->vectors[i], u->error));
    TRY(quarkd_laplacian_vectors(u->loaded->links[d->m->links < 0 ? 0 : d->m->links], d->m->vectors, 0, d->vectors,
                                 d->eigenvalues, NULL, u->error));
    for (int q = 0; q < u->spares->plan->quark_count; q++)
        if (has_bit(d->m->quarks, q))
            TRY(write_file(d, q));
    return QUARKD_OK;
}

quarkd_status run_distillation(unit *u)
{
    distillation d = {u, u->item->alone, u->field->dims[3]};
    const size_t rows = 4 * (size_t)d.m->vectors + 4;
    d.eigenvalues = must_allocate((size_t)d.times * (size_t)d.m->vectors, sizeof *d.eigenvalues);
    d.values = must_allocate((size_t)d.times * rows * rows, sizeof *d.values);
    scratch_path(u->spares->plan, d.scratch);
    const quarkd_status status = distil(&d);
    if (status)
        unlink(d.scratch);
    for (int i = 0; i < COUNT(d.vectors); i++)
        quarkd_spinor_destroy(d.vectors[i]);
    free(d.eigenvalues);
    free(d.values);
    return status;
}
