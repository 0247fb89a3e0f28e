/* Jobs that find, upload, download or generate a gauge field. */
#include "base/heap.h"
#include "engine/job.h"

#include <string.h>
#include <xxhash.h>

static quarkd_status find(workshop *w, job *j)
{
    j->created = store_find_gauge(&w->store, j->uid, j->dims, j->request.hash);
    return j->created ? QUARKD_OK : fail(&j->error, QUARKD_NOT_FOUND, "the daemon does not hold this gauge field");
}

const job_type gauge_find_job = {find, NULL};

/* ---- Upload ---- */

enum { UPLOAD_CHUNK = 4 << 20 };

typedef struct {
    gauge_field *field;
    memory array, chunk;
    size_t done;
    XXH3_state_t *hash;
} upload;

static void upload_destroy(workshop *w, upload *u)
{
    gauge_field_destroy(u->field);
    pool_give(&w->device->memory, &u->array);
    pool_give(&w->device->pinned, &u->chunk);
    XXH3_freeState(u->hash);
    free(u);
}

static quarkd_status upload_set_up(workshop *w, job *j, upload *u)
{
    TRY(gauge_field_create(w->device, j->dims, &u->field, &j->error));
    TRY(pool_take(&w->device->memory, count_sites(j->dims) * GAUGE_SITE_BYTES, "the gauge field's upload", &u->array,
                  &j->error));
    TRY(pool_take(&w->device->pinned, UPLOAD_CHUNK, "the gauge field's upload", &u->chunk, &j->error));
    u->hash = XXH3_createState();
    if (XXH3_128bits_reset(u->hash) != XXH_OK)
        return fail(&j->error, QUARKD_NO_MEMORY, "the host is out of memory");
    return QUARKD_OK;
}

static quarkd_status upload_start(workshop *w, job *j)
{
    j->state = NEW(upload);
    quarkd_status status = upload_set_up(w, j, j->state);
    if (status)
        upload_destroy(w, j->state);
    return status;
}

/* The client can write to its buffer at any time, so what is hashed and sent is a copy, one chunk a step. */
static job_progress upload_step(workshop *w, job *j)
{
    upload *u = j->state;
    backend *b = w->device->backend;
    if (j->cancelled) {
        job_set_cancelled(j);
    } else if (u->done < u->array.bytes) {
        size_t bytes = u->array.bytes - u->done < UPLOAD_CHUNK ? u->array.bytes - u->done : UPLOAD_CHUNK;
        memcpy(u->chunk.data, j->request.links + u->done, bytes);
        b->copy(b, w->device->setup, u->array.data + u->done, u->chunk.data, bytes);
        XXH3_128bits_update(u->hash, u->chunk.data, bytes);
        b->finish(b, w->device->setup);
        u->done += bytes;
        return JOB_MOVED;
    } else if (gauge_field_import(u->field, (double *)u->array.data, &j->error) == QUARKD_OK) {
        XXH128_hash_t hash = XXH3_128bits_digest(u->hash);
        j->created = store_add_gauge(&w->store, u->field, j->uid, &(content_hash){hash.low64, hash.high64});
        u->field = NULL;
        w->store.counters.gauge_uploads++;
        w->store.counters.gauge_upload_bytes += u->array.bytes;
    }
    upload_destroy(w, u);
    return JOB_DONE;
}

const job_type gauge_upload_job = {upload_start, upload_step};

static quarkd_status download(workshop *w, job *j)
{
    device *d = w->device;
    memory array;
    TRY(pool_take(&d->memory, count_sites(j->dims) * GAUGE_SITE_BYTES, "the gauge field's download", &array,
                  &j->error));
    quarkd_status status = gauge_field_export(j->gauge, (double *)array.data, &j->error);
    if (!status)
        d->backend->copy(d->backend, d->setup, j->request.links, array.data, array.bytes);
    d->backend->finish(d->backend, d->setup);
    pool_give(&d->memory, &array);
    return status;
}

const job_type gauge_download_job = {download, NULL};

/* ---- Generation ---- */

typedef struct {
    gauge_field *field;
    solo solo;
} generation;

static quarkd_status generate_start(workshop *w, job *j)
{
    generation g;
    TRY(gauge_field_create(w->device, j->dims, &g.field, &j->error));
    if (gauge_field_solo(g.field, &g.solo, &j->error)) {
        gauge_field_destroy(g.field);
        return j->error.status;
    }
    backend *b = w->device->backend;
    if (j->gauge)
        b->copy(b, g.solo.lane.stream, g.field->memory.data, j->gauge->memory.data, g.field->memory.bytes);
    else
        heatbath_start(g.field, &g.solo.lane, j->request.generate.heatbath.seed, j->request.generate.hot);
    gauge_field_observe(g.field, &g.solo);
    j->values = NEW_ARRAY(double, j->request.generate.sweeps);
    j->state = memcpy(NEW(generation), &g, sizeof g);
    return QUARKD_OK;
}

/* One sweep a step. The values are the plaquettes after each. */
static job_progress generate_step(workshop *w, job *j)
{
    generation *g = j->state;
    if (j->cancelled) {
        job_set_cancelled(j);
    } else if (j->value_count < j->request.generate.sweeps) {
        heatbath_sweep(g->field, &g->solo.lane, &j->request.generate.heatbath,
                       j->request.generate.first_sweep + (unsigned)j->value_count);
        gauge_field_observe(g->field, &g->solo);
        j->values[j->value_count++] = g->field->plaquette;
        j->iterations = (int)j->value_count;
        return JOB_MOVED;
    }
    solo_destroy(&g->solo);
    if (j->error.status)
        gauge_field_destroy(g->field);
    else
        j->created = store_add_gauge(&w->store, g->field, j->uid, NULL);
    free(g);
    return JOB_DONE;
}

const job_type gauge_generate_job = {generate_start, generate_step};
