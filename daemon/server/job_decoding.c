#include "server/job_decoding.h"

#include <limits.h>
#include <string.h>
#include <sys/random.h>

enum { DEFAULT_MAX_ITERATIONS = 100000, MAX_OVERRELAXATIONS = 100 };

typedef struct {
    session *session;
    job *job;
    quarkd_error *err;
    spinor_shape shape;
} decoder;

/* Numbers beyond an int are refused by whoever checks the range. */
static int as_int(uint32_t value)
{
    return value > INT_MAX ? INT_MAX : (int)value;
}

static quarkd_status decode_dims(decoder *d, size_t count, const int32_t *dims)
{
    if (count != 4)
        return fail(d->err, QUARKD_INVALID, "a lattice has 4 extents, not %zu", count);
    memcpy(d->job->dims, dims, sizeof d->job->dims);
    return check_dims(d->job->dims, d->err);
}

static quarkd_status decode_shape(decoder *d, const Qd__Shape *m)
{
    d->shape = (spinor_shape){m && m->spins ? as_int(m->spins) : 4, m && m->slices ? as_int(m->slices) : 1};
    return check_shape(d->shape, d->err);
}

/* `array` is NULL, or will point into the object. */
static quarkd_status use(decoder *d, uint64_t handle, const char *role, bool writes, field_array *array, object **o)
{
    if (!(*o = session_object(d->session, handle)))
        return fail(d->err, QUARKD_NOT_FOUND, "the %s is handle %llu, which this session does not hold", role,
                    (unsigned long long)handle);
    d->job->uses[d->job->use_count++] =
        (struct use){*o, (*o)->number, writes, array ? (unsigned)((char *)array - (char *)d->job) : 0};
    return QUARKD_OK;
}

static quarkd_status decode_gauge(decoder *d, uint64_t handle)
{
    object *o;
    TRY(use(d, handle, "gauge field", false, NULL, &o));
    if (o->kind != OBJECT_GAUGE)
        return fail(d->err, QUARKD_INVALID, "handle %llu is not a gauge field", (unsigned long long)handle);
    d->job->gauge = o->gauge;
    memcpy(d->job->dims, o->dims, sizeof o->dims);
    return QUARKD_OK;
}

static quarkd_status place_in_buffer(decoder *d, const object *o, uint64_t offset, size_t bytes, const char *role,
                                     field_array *array)
{
    if (o->kind != OBJECT_BUFFER)
        return fail(d->err, QUARKD_INVALID, "the handle of the %s is of the wrong kind", role);
    if (offset % 16 || offset > o->memory.bytes || bytes > o->memory.bytes - offset)
        return fail(d->err, QUARKD_INVALID,
                    "the %s needs %zu bytes at a multiple of 16, but starts at %llu in a buffer of %zu", role, bytes,
                    (unsigned long long)offset, o->memory.bytes);
    array->place = ARRAY_ON_HOST;
    array->data = (double *)(o->memory.data + offset);
    array->home = d->job->home;
    return QUARKD_OK;
}

static quarkd_status decode_array(decoder *d, const Qd__Operand *m, size_t site_bytes, int slices, const char *role,
                                  bool writes, field_array *array)
{
    object *o;
    const int *dims = d->job->dims;
    TRY(use(d, m ? m->handle : 0, role, writes, array, &o));
    *array = (field_array){ARRAY_ON_DEVICE, (double *)o->memory.data, site_bytes, slices};
    if (o->kind != OBJECT_ARRAY)
        return place_in_buffer(d, o, m ? m->offset : 0, count_sites(dims) * site_bytes * (size_t)slices, role, array);
    if (o->site_bytes != site_bytes || o->slices != slices)
        return fail(d->err, QUARKD_INVALID, "the %s is %d x %zu numbers a site, where %d x %zu are needed", role,
                    o->slices, o->site_bytes / 16, slices, site_bytes / 16);
    if (memcmp(o->dims, dims, sizeof o->dims) != 0 || (m && m->offset))
        return fail(d->err, QUARKD_INVALID, "the %s is on a %dx%dx%dx%d lattice, not on %dx%dx%dx%d", role, o->dims[0],
                    o->dims[1], o->dims[2], o->dims[3], dims[0], dims[1], dims[2], dims[3]);
    return QUARKD_OK;
}

static quarkd_status decode_links(decoder *d, const Qd__Operand *m, bool fat_and_long, uint32_t phases, bool writes)
{
    if (phases > (fat_and_long ? QUARKD_MILC_PHASES : QUARKD_NO_PHASES))
        return fail(d->err, QUARKD_INVALID, "%s links cannot have phases number %u",
                    fat_and_long ? "fat and long" : "plain", phases);
    d->job->request.links.phases = phases;
    return decode_array(d, m, GAUGE_SITE_BYTES, 1 + fat_and_long, "gauge field", writes, &d->job->request.links.array);
}

static quarkd_status decode_point(decoder *d, const Qd__Point *m, field_array *array)
{
    if (m->n_site != 4)
        return fail(d->err, QUARKD_INVALID, "a point source has 4 coordinates, not %zu", m->n_site);
    TRY(check_point(d->job->dims, m->site, m->spin, m->colour, d->err));
    if (m->spin >= d->shape.spins)
        return fail(d->err, QUARKD_INVALID, "a staggered point source has spin 0, not %d", m->spin);
    if (m->slice >= (uint32_t)d->shape.slices)
        return fail(d->err, QUARKD_INVALID, "the point source is on slice %u, of %d", m->slice, d->shape.slices);
    *array = (field_array){ARRAY_POINT,
                           NULL,
                           (size_t)d->shape.spins * SPIN_BYTES,
                           d->shape.slices,
                           .slice = (int)m->slice,
                           .component = 3 * m->spin + m->colour};
    memcpy(array->site, m->site, sizeof array->site);
    return QUARKD_OK;
}

static quarkd_status decode_spinor(decoder *d, const Qd__Operand *m, const char *role, bool writes, field_array *array)
{
    if (!m)
        return fail(d->err, QUARKD_INVALID, "the %s is missing", role);
    if (m->point)
        return writes ? fail(d->err, QUARKD_INVALID, "the %s cannot be a point source", role)
                      : decode_point(d, m->point, array);
    return decode_array(d, m, (size_t)d->shape.spins * SPIN_BYTES, d->shape.slices, role, writes, array);
}

/* Inputs must survive, so that a request can be sent again. */
static quarkd_status check_apart(decoder *d, const field_array *out, const field_array *in, const char *role)
{
    const uintptr_t a = (uintptr_t)out->data, b = (uintptr_t)in->data;
    const field_array *lower = a < b ? out : in;
    const size_t reach =
        out->place == ARRAY_ON_HOST ? count_sites(d->job->dims) * lower->site_bytes * (size_t)lower->slices : 1;
    if (out->place == in->place && (a < b ? b - a : a - b) < reach)
        return fail(d->err, QUARKD_INVALID, "the output overlaps the %s; give it a spinor of its own", role);
    return QUARKD_OK;
}

static quarkd_status decode_action(decoder *d, const Qd__Action *m, action_parameters *p)
{
    if (!m)
        return fail(d->err, QUARKD_INVALID, "the action is missing");
    if ((m->n_paths && m->n_paths != PATH_CLASSES) || (m->n_first_paths && m->n_first_paths != PATH_NAIK))
        return fail(d->err, QUARKD_INVALID, "there are six path coefficients, and five in a first level");
    *p = (action_parameters){.kind = as_int(m->kind),
                             .mass = m->mass,
                             .csw = m->csw,
                             .csw_t = m->csw_t,
                             .anisotropy = m->anisotropy == 0 ? 1 : m->anisotropy,
                             .u0 = m->u0 == 0 ? 1 : m->u0,
                             .naik_epsilon = m->naik_epsilon,
                             .mu = m->mu,
                             .epsilon = m->epsilon,
                             .m5 = m->m5,
                             .b5 = m->b5 == 0 ? 1 : m->b5,
                             .c5 = m->c5,
                             .ls = as_int(m->ls),
                             .doublet = m->doublet,
                             .flips = 1 << 3};
    for (size_t i = 0; i < PATH_CLASSES; i++) {
        p->paths[i] = i < m->n_paths ? m->paths[i] : 0;
        p->first_paths[i] = i < m->n_first_paths ? m->first_paths[i] : 0;
    }
    p->given = (p->csw != 0 || p->csw_t != 0) * GIVEN_CSW | (p->anisotropy != 1) * GIVEN_ANISOTROPY |
               (p->u0 != 1) * GIVEN_U0 | (p->naik_epsilon != 0) * GIVEN_NAIK_EPSILON | (m->n_paths > 0) * GIVEN_PATHS |
               (m->n_first_paths > 0) * GIVEN_FIRST_PATHS | (p->mu != 0) * GIVEN_MU |
               (p->doublet || p->epsilon != 0) * GIVEN_DOUBLET | (p->ls != 0) * GIVEN_LS | (p->m5 != 0) * GIVEN_M5 |
               (p->b5 != 1) * GIVEN_B5 | (p->c5 != 0) * GIVEN_C5;
    TRY(action_check(p, d->err));
    d->shape = vector_shape(p);
    if (count_sites(d->job->dims) * (size_t)d->shape.slices > (size_t)d->session->comms->size * MAX_LOCAL_SITES)
        return fail(d->err, QUARKD_INVALID,
                    "%d slices of this lattice are more than the 10^8 sites that each daemon takes", d->shape.slices);
    if (!m->n_boundary)
        return QUARKD_OK;
    p->flips = 0;
    for (size_t mu = 0; mu < 4; mu++) {
        if (m->n_boundary != 4 || (m->boundary[mu] != 1 && m->boundary[mu] != -1))
            return fail(d->err, QUARKD_INVALID, "the boundary is four signs, each 1 or -1");
        p->flips |= (m->boundary[mu] < 0) << mu;
    }
    return QUARKD_OK;
}

static quarkd_status decode_system(decoder *d, const Qd__System *m, linear_system *s)
{
    if (!m)
        return fail(d->err, QUARKD_INVALID, "the system is missing");
    TRY(decode_gauge(d, m->gauge));
    *s = (linear_system){.matrix = as_int(m->matrix),
                         .sites = as_int(m->sites),
                         .schur = as_int(m->schur),
                         .reduce_to = as_int(m->reduce_to),
                         .shift = m->shift};
    TRY(decode_action(d, m->action, &s->action));
    return system_check(s, d->err);
}

static quarkd_status decode_storage(decoder *d, uint32_t precision, uint32_t reals, quarkd_precision *p,
                                    int *link_reals)
{
    if (precision > QUARKD_HALF)
        return fail(d->err, QUARKD_INVALID, "this daemon has no precision number %u", precision);
    if (reals && (reals | 1) != 9 && (reals | 1) != 13 && reals != 18)
        return fail(d->err, QUARKD_INVALID,
                    "links are stored as 18, 12 or 8 reals, and long links as 18, 13 or 9, not %u", reals);
    *p = precision;
    *link_reals = (int)reals;
    return QUARKD_OK;
}

static quarkd_status decode_apply(decoder *d, const Qd__Apply *m)
{
    apply_request *r = &d->job->request.apply;
    TRY(decode_system(d, m->system, &r->system));
    TRY(decode_storage(d, m->precision, m->link_reals, &r->precision, &r->link_reals));
    TRY(decode_spinor(d, m->in, "input", false, &r->in));
    TRY(decode_spinor(d, m->out, "output", true, &r->out));
    return check_apart(d, &r->out, &r->in, "input");
}

/* All but the solutions. */
static quarkd_status decode_solve_inputs(decoder *d, const Qd__Solve *m, solve_request *r)
{
    *r = (solve_request){
        .tolerance = m->tolerance,
        .heavy_quark_tolerance = m->heavy_quark_tolerance,
        .max_iterations = m->max_iterations ? as_int(m->max_iterations) : DEFAULT_MAX_ITERATIONS,
        .solver = as_int(m->solver),
        .delta = m->reliable_delta,
        .fallback = !m->no_fallback,
        .length = as_int(m->cycle_length),
        .mr_steps = m->mr_steps,
        .on_walls = m->four_dimensional,
    };
    d->job->tune_first = m->tune;
    TRY(decode_system(d, m->system, &r->system));
    TRY(decode_storage(d, m->sloppy, m->link_reals, &r->sloppy, &r->link_reals));
    if (m->guess)
        TRY(decode_spinor(d, m->guess, "guess", false, &r->guess));
    d->shape.slices = r->on_walls ? 1 : d->shape.slices;
    return decode_spinor(d, m->source, "source", false, &r->source);
}

static quarkd_status decode_multi_shift(decoder *d, const Qd__Solve *m)
{
    multi_shift_request *r = &d->job->request.shifts;
    const size_t count = m->n_shifts + m->n_masses;
    if (count > MAX_SHIFTS || m->n_solutions != count || (m->n_shifts && m->n_masses) || m->solution || m->midpoint)
        return fail(d->err, QUARKD_INVALID, "a multi-shift solve has 1 to %d shifts or masses, and a solution for each",
                    MAX_SHIFTS);
    d->job->type = &multi_shift_job;
    r->of_masses = m->n_masses;
    r->count = (int)count;
    memcpy(r->values, r->of_masses ? m->masses : m->shifts, count * sizeof(double));
    TRY(decode_solve_inputs(d, m, &r->common));
    for (size_t i = 0; i < count; i++) {
        TRY(decode_spinor(d, m->solutions[i], "solution", true, &r->solutions[i]));
        TRY(check_apart(d, &r->solutions[i], &r->common.source, "source"));
        for (size_t other = 0; other < i; other++)
            TRY(check_apart(d, &r->solutions[i], &r->solutions[other], "solution of another shift"));
    }
    return multi_shift_check(r, d->err);
}

static quarkd_status decode_solve(decoder *d, const Qd__Solve *m)
{
    if (m->n_shifts || m->n_masses || m->n_solutions)
        return decode_multi_shift(d, m);
    solve_request *r = &d->job->request.solve;
    TRY(decode_solve_inputs(d, m, r));
    TRY(decode_spinor(d, m->solution, "solution", true, &r->solution));
    TRY(check_apart(d, &r->solution, &r->source, "source"));
    TRY(check_apart(d, &r->solution, &r->guess, "guess"));
    if (m->midpoint) {
        TRY(decode_spinor(d, m->midpoint, "midpoint", true, &r->midpoint));
        TRY(check_apart(d, &r->midpoint, &r->source, "source"));
        TRY(check_apart(d, &r->midpoint, &r->guess, "guess"));
        TRY(check_apart(d, &r->midpoint, &r->solution, "solution"));
    }
    return solve_check(r, d->err);
}

static quarkd_status decode_benchmark(decoder *d, const Qd__Benchmark *m)
{
    benchmark_request *r = &d->job->request.benchmark;
    *r = (benchmark_request){.kind = as_int(m->kind), .width = m->width ? as_int(m->width) : 1};
    TRY(decode_gauge(d, m->gauge));
    TRY(decode_action(d, m->action, &r->action));
    TRY(decode_storage(d, m->precision, m->link_reals, &r->precision, &r->link_reals));
    return benchmark_check(r, d->err);
}

static quarkd_status decode_copy(decoder *d, const Qd__CopySpinor *m)
{
    TRY(decode_dims(d, m->n_dims, m->dims));
    TRY(decode_shape(d, m->shape));
    TRY(decode_spinor(d, m->from, "input", false, &d->job->request.copy.from));
    TRY(decode_spinor(d, m->to, "output", true, &d->job->request.copy.to));
    return check_apart(d, &d->job->request.copy.to, &d->job->request.copy.from, "input");
}

static quarkd_status decode_pion(decoder *d, const Qd__Pion *m)
{
    TRY(decode_dims(d, m->n_dims, m->dims));
    TRY(decode_shape(d, m->shape));
    if (m->n_spinors < 1 || m->n_spinors > MAX_CONTRACTED)
        return fail(d->err, QUARKD_INVALID, "a correlator takes 1 to %d spinors, not %zu", MAX_CONTRACTED,
                    m->n_spinors);
    if (m->source_time < 0 || m->source_time >= d->job->dims[3])
        return fail(d->err, QUARKD_INVALID, "the source's time is %d, outside 0 to %d", m->source_time,
                    d->job->dims[3] - 1);
    d->job->request.pion.count = (int)m->n_spinors;
    d->job->request.pion.source_time = m->source_time;
    for (size_t i = 0; i < m->n_spinors; i++)
        TRY(decode_spinor(d, m->spinors[i], "spinor", false, &d->job->request.pion.spinors[i]));
    return QUARKD_OK;
}

static quarkd_status decode_generate(decoder *d, const Qd__GenerateGauge *m)
{
    TRY(m->from ? decode_gauge(d, m->from) : decode_dims(d, m->n_dims, m->dims));
    if (m->from && d->job->gauge->sets > 1)
        return fail(d->err, QUARKD_INVALID, "a chain cannot go on from fat and long links");
    if (!(m->beta >= 0 && m->beta <= 1e6))
        return fail(d->err, QUARKD_INVALID, "beta is %g; it must be between 0 and 1e6", m->beta);
    if (m->start > QUARKD_HOT_START)
        return fail(d->err, QUARKD_INVALID, "a start is cold or hot, not number %u", m->start);
    if (m->sweeps > MAX_SWEEPS || m->sweeps_done > INT_MAX || m->overrelaxations > MAX_OVERRELAXATIONS)
        return fail(d->err, QUARKD_INVALID,
                    "one job does 0 to %d sweeps of 0 to %d overrelaxations, in a chain of up to 2^31", MAX_SWEEPS,
                    MAX_OVERRELAXATIONS);
    d->job->request.generate.heatbath = (heatbath_parameters){m->beta, m->seed, (int)m->overrelaxations};
    d->job->request.generate.hot = m->start == QUARKD_HOT_START;
    d->job->request.generate.first_sweep = m->sweeps_done + 1;
    d->job->request.generate.sweeps = m->sweeps;
    return QUARKD_OK;
}

static quarkd_status decode_download(decoder *d, const Qd__DownloadGauge *m)
{
    TRY(decode_gauge(d, m->gauge));
    if ((d->job->request.links.fatten = m->action))
        TRY(decode_action(d, m->action, &d->job->request.links.action));
    return decode_links(d, m->links, m->action || d->job->gauge->sets > 1, m->phases, true);
}

static quarkd_status decode_buffer(decoder *d, const Qd__CreateBuffer *m)
{
    job *j = d->job;
    j->request.buffer_bytes = m->bytes;
    if (m->offered && !(j->has_descriptor = d->session->side && side_take_descriptor(d->session->side, &j->descriptor)))
        return fail(d->err, QUARKD_INVALID, "no descriptor has been offered on the side socket");
    return m->bytes ? QUARKD_OK : fail(d->err, QUARKD_INVALID, "a buffer cannot be empty");
}

static quarkd_status decode_creation(decoder *d, size_t count, const int32_t *dims, size_t site_bytes, int slices)
{
    d->job->type = &array_create_job;
    d->job->request.array.site_bytes = site_bytes;
    d->job->request.array.slices = slices;
    d->job->request.array.blank = site_bytes == GAUGE_SITE_BYTES;
    if (getrandom(d->job->request.array.secret, SECRET_BYTES, 0) != SECRET_BYTES)
        return fail(d->err, QUARKD_UNAVAILABLE, "the daemon cannot get random bytes for a token");
    return decode_dims(d, count, dims);
}

static quarkd_status decode_block(decoder *d, const Qd__MoveBlock *m)
{
    if (m->secret.len != SECRET_BYTES || m->n_origin != 4 || m->n_extent != 4 || !m->buffer)
        return fail(d->err, QUARKD_INVALID, "a block needs a token's secret, 4 coordinates, 4 extents and a buffer");
    object *o;
    field_array *host = &d->job->request.block.host;
    TRY(use(d, m->buffer->handle, "block", m->read, host, &o));
    TRY(place_in_buffer(d, o, m->buffer->offset, 0, "block", host));
    memcpy(d->job->request.block.secret, m->secret.data, SECRET_BYTES);
    memcpy(d->job->request.block.box.origin, m->origin, sizeof(int[4]));
    memcpy(d->job->request.block.box.extent, m->extent, sizeof(int[4]));
    d->job->request.block.room = o->memory.bytes - m->buffer->offset;
    d->job->request.block.read = m->read;
    return QUARKD_OK;
}

quarkd_status job_decode(session *s, const Qd__Job *m, job *j, quarkd_error *err)
{
    decoder *d = &(decoder){s, j, err, {4, 1}};
    j->home = s->comms->rank;
    switch (m->kind_case) {
    case QD__JOB__KIND_CREATE_BUFFER:
        j->type = &buffer_create_job;
        return decode_buffer(d, m->create_buffer);
    case QD__JOB__KIND_CREATE_SPINOR:
        TRY(decode_shape(d, m->create_spinor->shape));
        return decode_creation(d, m->create_spinor->n_dims, m->create_spinor->dims, (size_t)d->shape.spins * SPIN_BYTES,
                               d->shape.slices);
    case QD__JOB__KIND_CREATE_LINKS:
        return decode_creation(d, m->create_links->n_dims, m->create_links->dims, GAUGE_SITE_BYTES,
                               1 + m->create_links->fat_and_long);
    case QD__JOB__KIND_MOVE_BLOCK:
        j->type = &block_job;
        return decode_block(d, m->move_block);
    case QD__JOB__KIND_COPY_SPINOR:
        j->type = &spinor_copy_job;
        return decode_copy(d, m->copy_spinor);
    case QD__JOB__KIND_FIND_GAUGE:
        j->type = &gauge_find_job;
        j->request.hash = (content_hash){m->find_gauge->hash_low, m->find_gauge->hash_high};
        return decode_dims(d, m->find_gauge->n_dims, m->find_gauge->dims);
    case QD__JOB__KIND_UPLOAD_GAUGE:
        j->type = &gauge_upload_job;
        TRY(decode_dims(d, m->upload_gauge->n_dims, m->upload_gauge->dims));
        return decode_links(d, m->upload_gauge->links, m->upload_gauge->fat_and_long, m->upload_gauge->phases, false);
    case QD__JOB__KIND_DOWNLOAD_GAUGE:
        j->type = &gauge_download_job;
        return decode_download(d, m->download_gauge);
    case QD__JOB__KIND_GENERATE_GAUGE:
        j->type = &gauge_generate_job;
        return decode_generate(d, m->generate_gauge);
    case QD__JOB__KIND_APPLY:
        j->type = &apply_job;
        return decode_apply(d, m->apply);
    case QD__JOB__KIND_SOLVE:
        j->type = &solve_job;
        return decode_solve(d, m->solve);
    case QD__JOB__KIND_PION:
        j->type = &pion_job;
        return decode_pion(d, m->pion);
    case QD__JOB__KIND_BENCHMARK:
        j->type = &benchmark_job;
        return decode_benchmark(d, m->benchmark);
    default:
        return fail(err, QUARKD_INVALID, "this daemon does not know the kind of job; it may be older than the client");
    }
}
