/* Jobs that find, name, upload, download or generate a gauge field. */
#include "base/heap.h"
#include "engine/job.h"
#include "lattice/host_order.h"

#include <string.h>
#include <xxhash.h>

static quarkd_status find(engine_context *w, job *j)
{
    j->created = store_find_gauge(&w->store, j->uid, j->dims, j->request.hash);
    return j->created ? QUARKD_OK : fail(&j->error, QUARKD_NOT_FOUND, "the daemon does not hold this gauge field");
}

static quarkd_status give_name(engine_context *w, job *j)
{
    return name_give(&w->store, j->share.account, &j->request.naming, j->uses[0].object, &j->error);
}

static quarkd_status open_name(engine_context *w, job *j)
{
    return name_open(&w->store, j->share.account, &j->request.naming, &j->created, &j->error);
}

static quarkd_status remove_name(engine_context *w, job *j)
{
    return name_remove(&w->store, j->share.account, &j->request.naming, &j->error);
}

const job_type gauge_find_job = {"lookup", find}, name_give_job = {"naming", give_name},
               name_open_job = {"lookup", open_name}, name_remove_job = {"naming", remove_name};

/* ---- Upload ---- */

enum { UPLOAD_CHUNK = 4 << 20 };

typedef struct {
    gauge_field *field;
    memory array, chunk;
    size_t rows_done;
    XXH3_state_t *hash;
} upload;

static void upload_destroy(engine_context *w, upload *u)
{
    gauge_field_destroy(u->field);
    pool_give(&w->device->memory, &u->array);
    pool_give(&w->device->pinned, &u->chunk);
    XXH3_freeState(u->hash);
    free(u);
}

static quarkd_status upload_set_up(engine_context *w, job *j, upload *u)
{
    TRY(gauge_field_create(w->device, j->dims, j->request.links.array.slices, &u->field, &j->error));
    if (j->request.links.array.place == ARRAY_ON_DEVICE)
        return QUARKD_OK;
    TRY(pool_take(&w->device->memory, array_bytes(&u->field->lattice, &j->request.links.array),
                  "the gauge field's upload", &u->array, &j->error));
    size_t chunk = UPLOAD_CHUNK;
    while (chunk / 2 >= count_sites(j->dims) * GAUGE_SITE_BYTES)
        chunk /= 2;
    TRY(pool_take(&w->device->pinned, chunk, "the gauge field's upload", &u->chunk, &j->error));
    u->hash = XXH3_createState();
    if (!comms_all(w->device->comms,
                   XXH3_128bits_reset_withSeed(u->hash, links_seed(u->field->sets, j->request.links.phases)) == XXH_OK))
        return fail(&j->error, QUARKD_NO_MEMORY, "the host is out of memory");
    return QUARKD_OK;
}

static quarkd_status upload_start(engine_context *w, job *j)
{
    j->state = NEW(upload);
    quarkd_status status = upload_set_up(w, j, j->state);
    if (status)
        upload_destroy(w, j->state);
    return status;
}

/* The client can write to its buffer at any time, so what is hashed and sent is a copy, one chunk a step.
 * Returns false if all has been sent. */
static bool upload_chunk(device *d, const job *j, upload *u)
{
    launch_context l = {.device = d, .stream = d->setup, .lattice = &u->field->lattice};
    const transfer t = {&l, j->home, whole_lattice(l.lattice), GAUGE_SITE_BYTES, u->field->sets, u->array.data};
    const size_t row_bytes = (size_t)j->dims[0] * GAUGE_SITE_BYTES, left = transfer_rows(&t) - u->rows_done;
    const size_t rows = left < u->chunk.bytes / row_bytes ? left : u->chunk.bytes / row_bytes;
    if (!rows)
        return false;
    if (j->home == d->comms->rank) {
        memcpy(u->chunk.data, (char *)j->request.links.array.data + u->rows_done * row_bytes, rows * row_bytes);
        if (d->comms->size == 1)
            d->backend->copy(d->backend, d->setup, t.array + u->rows_done * row_bytes, u->chunk.data, rows * row_bytes);
        XXH3_128bits_update(u->hash, u->chunk.data, rows * row_bytes);
    }
    if (d->comms->size > 1)
        transfer_move(&t, u->chunk.data, u->rows_done, rows, true);
    d->backend->finish(d->backend, d->setup);
    u->rows_done += rows;
    return true;
}

/* A field that came in blocks has no hash, since nobody has seen the whole of it. */
static void keep_upload(engine_context *w, job *j, upload *u)
{
    content_hash hash = {0};
    if (u->hash) {
        const XXH128_hash_t digest = XXH3_128bits_digest(u->hash);
        hash = (content_hash){digest.low64, digest.high64};
        comms_broadcast(w->device->comms, j->home, &hash, sizeof hash);
    }
    j->created = store_add_gauge(&w->store, u->field, j->share.account, u->hash ? &hash : NULL);
    u->field = NULL;
    w->store.counters.gauge_uploads++;
    w->store.counters.gauge_upload_bytes +=
        count_sites(j->dims) * GAUGE_SITE_BYTES * (size_t)j->request.links.array.slices;
}

static quarkd_status import_upload(device *d, job *j, upload *u)
{
    const field_array *links = &j->request.links.array;
    launch_context l = {.device = d, .stream = d->setup, .lattice = &u->field->lattice};
    double *array = array_target(links, (double *)u->array.data);
    const bool ordered = is_reordered_on_host(&l, links);
    if (ordered)
        reorder_on_host(&l, array, GAUGE_SITE_BYTES, links->slices, true);
    return gauge_field_import(u->field, array, j->request.links.phases, ordered, &j->error);
}

static job_progress upload_step(engine_context *w, job *j)
{
    upload *u = j->state;
    if (j->cancelled)
        job_set_cancelled(j);
    else if (u->hash && upload_chunk(w->device, j, u))
        return JOB_MOVED;
    else if (!import_upload(w->device, j, u))
        keep_upload(w, j, u);
    upload_destroy(w, u);
    return JOB_DONE;
}

static size_t upload_need(const engine_context *w, const job *j)
{
    const field_array *links = &j->request.links.array;
    return job_local_sites(w, j) * GAUGE_SITE_BYTES * (size_t)links->slices * (links->place == ARRAY_ON_HOST ? 2 : 1);
}

const job_type gauge_upload_job = {"upload", upload_start, upload_step, upload_need, .phase = PHASE_TRANSFER};

static quarkd_status send_links(device *d, job *j, const link_field *sets)
{
    const field_array *links = &j->request.links.array;
    launch_context l = {.device = d, .stream = d->setup, .lattice = &j->gauge->lattice};
    memory staging = {0};
    if (links->place == ARRAY_ON_HOST)
        TRY(pool_take(&d->memory, array_bytes(l.lattice, links), "the gauge field's download", &staging, &j->error));
    quarkd_status status =
        gauge_field_export(j->gauge, sets, links->slices, array_target(links, (double *)staging.data),
                           j->request.links.phases, is_reordered_on_host(&l, links), &j->error);
    if (!status)
        array_deliver_from_export(&l, links, (double *)staging.data);
    d->backend->finish(d->backend, d->setup);
    pool_give(&d->memory, &staging);
    return status;
}

/* For fat and long links, the one value is the number whose projection took the SVD. */
static quarkd_status download(engine_context *w, job *j)
{
    link_field sets[2] = {j->gauge->links};
    fattening f = {0};
    derived *made = NULL;
    if (j->request.links.fatten)
        TRY(choose_fattening(j->gauge, &j->request.links.action, &f, &j->error));
    if (j->request.links.fatten || j->gauge->sets > 1)
        TRY(fattened_get(j->gauge, &f, &made, sets, &j->error));
    const quarkd_status status = j->request.links.array.place ? send_links(w->device, j, sets) : QUARKD_OK;
    if (made && !status) {
        j->values = NEW(double);
        j->values[j->value_count++] = made->svd_links;
    }
    derived_release(made);
    return status;
}

const job_type gauge_download_job = {"download", download, .phase = PHASE_TRANSFER};

/* ---- Generation ---- */

typedef struct {
    gauge_field *field;
    single_slot single;
} generation;

static quarkd_status generate_start(engine_context *w, job *j)
{
    generation g;
    TRY(gauge_field_create(w->device, j->dims, 1, &g.field, &j->error));
    if (gauge_field_slot(g.field, &g.single, &j->error)) {
        gauge_field_destroy(g.field);
        return j->error.status;
    }
    backend *b = w->device->backend;
    if (j->gauge)
        b->copy(b, g.single.context.stream, g.field->memory.data, j->gauge->memory.data, g.field->memory.bytes);
    else
        heatbath_start(g.field, &g.single.context, j->request.generate.heatbath.seed, j->request.generate.hot);
    gauge_field_observe(g.field, &g.single);
    j->values = NEW_ARRAY(double, j->request.generate.sweeps);
    j->state = memcpy(NEW(generation), &g, sizeof g);
    return QUARKD_OK;
}

/* One sweep a step. The values are the plaquettes after each. */
static job_progress generate_step(engine_context *w, job *j)
{
    generation *g = j->state;
    if (j->cancelled) {
        job_set_cancelled(j);
    } else if (j->value_count < j->request.generate.sweeps) {
        heatbath_sweep(g->field, &g->single.context, &j->request.generate.heatbath,
                       j->request.generate.first_sweep + (unsigned)j->value_count);
        gauge_field_observe(g->field, &g->single);
        j->values[j->value_count++] = g->field->plaquette;
        j->iterations = (int)j->value_count;
        return JOB_MOVED;
    }
    gauge_field_identify(g->field, &g->single);
    single_slot_destroy(&g->single);
    if (j->error.status)
        gauge_field_destroy(g->field);
    else
        j->created = store_add_gauge(&w->store, g->field, j->share.account, NULL);
    free(g);
    return JOB_DONE;
}

static size_t generate_need(const engine_context *w, const job *j)
{
    return job_local_sites(w, j) * GAUGE_SITE_BYTES;
}

const job_type gauge_generate_job = {"heatbath", generate_start, generate_step, generate_need};
