/* Deflation spaces. On a split grid they lie with their gauge field's own sub-grid. */
#include "calls/fields.h"
#include "formats/space_file.h"
#include "session/delivery.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/random.h>

/* The message that names a space to the daemon. It points into itself, so it must not be copied. */
typedef struct {
    quarkd_options options;
    action_message action;
    double paths[6], first_paths[5];
    Qd__System system;
    uint64_t id, gauge_checksum;
} space_name;

typedef struct {
    quarkd_space about;
    space_name name;
    double bare[2 * MAX_EIGENVECTORS], own[2 * MAX_EIGENVECTORS]; /* of F^+ F, and of the system's operator */
} description;

static quarkd_status describe_operator(const quarkd_gauge *u, const quarkd_action *action,
                                       const quarkd_options *options, description **created, quarkd_error *err)
{
    description *d = *created = calloc(1, sizeof *d);
    if (!d)
        return fail(err, QUARKD_NO_MEMORY, "the client is out of memory");
    space_name *n = &d->name;
    TRY(encode_system(action, options, &n->options, &n->action, &n->system, err));
    Qd__Action *m = &n->action.message;
    m->paths = m->n_paths ? memcpy(n->paths, m->paths, sizeof n->paths) : NULL;
    m->first_paths = m->n_first_paths ? memcpy(n->first_paths, m->first_paths, sizeof n->first_paths) : NULL;
    n->gauge_checksum = u->checksum;
    return QUARKD_OK;
}

static void take_result(description *d, const Qd__Result *r)
{
    const Qd__SpaceResult *m = r->space;
    const size_t count = r->n_values / 2;
    if (!m || count > MAX_EIGENVECTORS)
        return;
    d->name.id = m->id;
    d->about = (quarkd_space){(int)count, d->own,    d->own + count,       m->precision,
                              m->sites,   m->origin, (int)m->applications, r->seconds};
    for (size_t i = 0; i < 2 * count; i++) {
        d->bare[i] = r->values[i];
        d->own[i] = m->scale * (r->values[i] + (i < count ? m->shift : 0));
    }
}

/* `answer` may be NULL. */
static quarkd_status run(const quarkd_gauge *u, const space_name *n, quarkd_space_task task, Qd__Space *m,
                         description *answer, quarkd_error *err)
{
    TRY(check_gauge(u, err));
    if (u->checksum != n->gauge_checksum)
        return fail(err, QUARKD_INVALID, "the space is of another gauge field");
    Qd__System system = n->system;
    system.gauge = u->field.handle;
    m->system = &system;
    m->task = task;
    m->id = n->id;
    Qd__Job message = JOB(space, SPACE, m);
    message.priority = n->options.priority;
    message.deadline_seconds = n->options.deadline_seconds;
    quarkd_job *job;
    quarkd_status status = jobs_submit(u->field.link, (Qd__Job *[]){&message}, 1, &job, err);
    m->system = NULL;
    TRY(status);
    job_mark_awaited(job);
    status = quarkd_job_wait(job, QUARKD_FOREVER, NULL, err);
    if (answer && job->reply)
        take_result(answer, job->reply->result);
    quarkd_job_destroy(job);
    return status;
}

#define SPACE_MESSAGE(...) (&(Qd__Space){PROTOBUF_C_MESSAGE_INIT(&qd__space__descriptor), __VA_ARGS__})

static quarkd_status hand_over(description *d, quarkd_status status, quarkd_space **space)
{
    *space = d && d->about.count ? &d->about : NULL;
    if (!*space)
        free(d);
    return status;
}

static quarkd_status run_lanczos(const quarkd_gauge *u, const quarkd_action *action, const quarkd_options *options,
                                 const quarkd_eigen *given, quarkd_space_task task, description **d, quarkd_error *err)
{
    quarkd_eigen how = QUARKD_EIGEN_INIT;
    *d = NULL;
    TRY(take_struct(&how, given, AS_RELEASED(quarkd_eigen, max_restarts), err));
    TRY(describe_operator(u, action, options, d, err));
    return run(u, &(*d)->name, task,
               SPACE_MESSAGE(.count = (uint32_t)how.count, how.precision, how.tolerance, (uint32_t)how.max_restarts),
               *d, err);
}

quarkd_status quarkd_space_compute(const quarkd_gauge *u, const quarkd_action *action, const quarkd_options *options,
                                   const quarkd_eigen *how, quarkd_space **space, quarkd_error *err)
{
    MUST_NOT_BE_NULL(u && action && how && space, err);
    description *d;
    const quarkd_status status = run_lanczos(u, action, options, how, QUARKD_SPACE_COMPUTE, &d, err);
    return hand_over(d, status, space);
}

quarkd_status quarkd_eigenvalues(const quarkd_gauge *u, const quarkd_action *action, const quarkd_options *options,
                                 const quarkd_eigen *how, bool highest, double *values, quarkd_error *err)
{
    MUST_NOT_BE_NULL(u && action && how && values, err);
    description *d;
    const quarkd_status status =
        run_lanczos(u, action, options, how, highest ? QUARKD_SPACE_HIGHEST : QUARKD_SPACE_LOWEST, &d, err);
    if (!status)
        memcpy(values, d->own, (size_t)how->count * sizeof *values);
    free(d);
    return status;
}

quarkd_status quarkd_space_find(const quarkd_gauge *u, const quarkd_action *action, const quarkd_options *options,
                                quarkd_space **space, quarkd_error *err)
{
    MUST_NOT_BE_NULL(u && action && space, err);
    description *d;
    quarkd_status status = describe_operator(u, action, options, &d, err);
    if (!status)
        status = run(u, &d->name, QUARKD_SPACE_DESCRIBE, SPACE_MESSAGE(), d, err);
    return hand_over(d, status, space);
}

quarkd_status quarkd_space_drop(const quarkd_gauge *u, const quarkd_space *space, quarkd_error *err)
{
    MUST_NOT_BE_NULL(u && space, err);
    return run(u, &((const description *)space)->name, QUARKD_SPACE_DROP, SPACE_MESSAGE(), NULL, err);
}

void quarkd_space_free(quarkd_space *space)
{
    free(space);
}

/* ---- Vectors ---- */

static quarkd_status move_vectors(const quarkd_gauge *u, const space_name *n, quarkd_space_task task, int first,
                                  int count, quarkd_spinor *const *vectors, quarkd_error *err)
{
    quarkd_session *s = u->field.object.session;
    operand_message operands[MAX_COLUMNS];
    Qd__Operand *list[MAX_COLUMNS];
    quarkd_status status = QUARKD_OK;
    routing_lock(s);
    for (int i = 0; i < count && !status; i++) {
        list[i] = &operands[i].operand;
        if (!(status = check_spinor(vectors[i], s, u->field.dims, n->action.shape, "eigenvector", err)))
            status = encode_further_output(vectors[i], u->field.link, &operands[i], err);
        list[i]->is_output = task == QUARKD_SPACE_READ;
    }
    routing_unlock(s);
    return status ? status : run(u, n, task, SPACE_MESSAGE(.first = (uint32_t)first, (size_t)count, list), NULL, err);
}

quarkd_status quarkd_space_download(const quarkd_gauge *u, const quarkd_space *space, int first, int count,
                                    quarkd_spinor *const *vectors, quarkd_error *err)
{
    MUST_NOT_BE_NULL(u && space && vectors, err);
    if (first < 0 || count < 0 || first > space->count - count)
        return fail(err, QUARKD_INVALID, "the space has %d vectors, and cannot give %d from number %d", space->count,
                    count, first);
    for (int done = 0; done < count; done += MAX_COLUMNS)
        TRY(move_vectors(u, &((const description *)space)->name, QUARKD_SPACE_READ, first + done,
                         count - done < MAX_COLUMNS ? count - done : MAX_COLUMNS, vectors + done, err));
    for (int i = 0; i < count; i++)
        vectors[i]->label = BLANK_LABEL;
    return QUARKD_OK;
}

/* ---- Files. The vectors pass through one shared spinor. ---- */

typedef struct {
    const quarkd_gauge *gauge;
    description *description;
    quarkd_spinor *spinor;
} passage;

static quarkd_status open_passage(passage *p, quarkd_error *err)
{
    const field *f = &p->gauge->field;
    return create_shared(f->object.session, f->dims, p->description->name.action.shape, &p->spinor, err);
}

static quarkd_status give_vector(void *context, int number, const double **data, quarkd_error *err)
{
    const passage *p = context;
    *data = quarkd_spinor_data(p->spinor);
    return quarkd_space_download(p->gauge, &p->description->about, number, 1, &p->spinor, err);
}

quarkd_status quarkd_space_save(const quarkd_gauge *u, const quarkd_space *space, const char *path, quarkd_error *err)
{
    MUST_NOT_BE_NULL(u && space && path, err);
    description *d = (description *)space;
    passage p = {u, d};
    space_header h = {
        .shape = d->name.action.shape, space->sites, space->precision, space->count, u->checksum, d->bare};
    memcpy(h.dims, u->field.dims, sizeof h.dims);
    TRY(open_passage(&p, err));
    const quarkd_status status = space_file_write(path, &h, give_vector, &p, err);
    quarkd_spinor_destroy(p.spinor);
    return status;
}

static quarkd_status start_loading(void *context, const space_header *h, double **room, quarkd_error *err)
{
    passage *p = context;
    space_name *n = &p->description->name;
    if (memcmp(h->dims, p->gauge->field.dims, sizeof h->dims) != 0 || h->gauge_checksum != p->gauge->checksum)
        return fail(err, QUARKD_BAD_FILE,
                    "its vectors are of another gauge field, with the checksum %016" PRIx64 " on %dx%dx%dx%d",
                    h->gauge_checksum, h->dims[0], h->dims[1], h->dims[2], h->dims[3]);
    if (memcmp(&h->shape, &n->action.shape, sizeof h->shape) != 0)
        return fail(err, QUARKD_BAD_FILE, "its vectors are of another operator, with %d spins and %d slices",
                    h->shape.spins, h->shape.slices);
    TRY(open_passage(p, err));
    *room = quarkd_spinor_data(p->spinor);
    if (getrandom(&n->id, sizeof n->id, 0) != sizeof n->id)
        return fail(err, QUARKD_IO, "no random numbers: %m");
    n->id |= 1;
    return run(p->gauge, n, QUARKD_SPACE_BEGIN, SPACE_MESSAGE(.count = (uint32_t)h->count, h->precision), NULL, err);
}

static quarkd_status take_vector(void *context, int number, quarkd_error *err)
{
    const passage *p = context;
    return move_vectors(p->gauge, &p->description->name, QUARKD_SPACE_WRITE, number, 1, &p->spinor, err);
}

/* The margins are for rounding the vectors to their precision once more. */
static quarkd_status end_loading(void *context, const space_header *h, quarkd_error *err)
{
    const passage *p = context;
    description *d = p->description;
    quarkd_error cause;
    const quarkd_status status = run(p->gauge, &d->name, QUARKD_SPACE_DESCRIBE, SPACE_MESSAGE(), d, &cause);
    if (status == QUARKD_INVALID)
        return fail(err, QUARKD_BAD_FILE, "its vectors are of another operator: %s", cause.message);
    if (status)
        return fail(err, status, "%s", cause.message);
    for (int i = 0; i < h->count; i++) {
        const double value = h->numbers[i], residual = h->numbers[h->count + i] + 1e-12 * h->numbers[h->count - 1];
        if (d->about.sites != h->sites ||
            !(d->bare[h->count + i] <= 3 * residual && fabs(d->bare[i] - value) <= 1e-6 * value + 0.01 * residual))
            return fail(err, QUARKD_BAD_FILE,
                        "its vectors are of another operator: number %d had the value %.7g and the residual %.2g, and "
                        "has %.7g and %.2g here",
                        i, value, residual, d->bare[i], d->bare[h->count + i]);
    }
    return run(p->gauge, &d->name, QUARKD_SPACE_ADOPT, SPACE_MESSAGE(), d, err);
}

quarkd_status quarkd_space_load(const quarkd_gauge *u, const quarkd_action *action, const quarkd_options *options,
                                const char *path, quarkd_space **space, quarkd_error *err)
{
    MUST_NOT_BE_NULL(u && action && path && space, err);
    passage p = {u};
    quarkd_status status = describe_operator(u, action, options, &p.description, err);
    if (!status)
        status = space_file_read(path, &(vector_sink){&p, start_loading, take_vector, end_loading}, err);
    quarkd_spinor_destroy(p.spinor);
    if (status && p.description && p.description->name.id) {
        quarkd_space_drop(u, &p.description->about, NULL);
        p.description->about.count = 0;
    }
    return hand_over(p.description, status, space);
}
