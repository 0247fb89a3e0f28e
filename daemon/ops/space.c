/* Works on a deflation space. A client names one by its operator and its id, and holds it only while a job runs. */
#include "ops/common/operators.h"
#include "precond/deflation/access.h"

typedef struct {
    linear_system system;
    quarkd_space_task task;
    uint64_t id;
    lanczos_request lanczos; /* It also gives the size of a space to load. */
    int first, count;
    field_array vectors[MAX_COLUMNS];
} space_request;

typedef struct {
    normal_operator normal;
    space *held;
    const space *described; /* The result tells of this one, if it has been measured. */
} space_work;

static bool runs_lanczos(const space_request *r)
{
    return r->task == QUARKD_SPACE_COMPUTE || r->task >= QUARKD_SPACE_LOWEST;
}

static quarkd_status decode(decoder *d)
{
    const Qd__Space *m = d->message->space;
    space_request *r = d->job->request;
    *r = (space_request){.task = as_int(m->task), m->id, .first = as_int(m->first), (int)m->n_vectors};
    const bool copies = r->task == QUARKD_SPACE_READ || r->task == QUARKD_SPACE_WRITE;
    TRY(decode_system(d, m->system, &r->system));
    TRY(check_storage(d, m->precision, 0));
    if (r->task > QUARKD_SPACE_HIGHEST || (!m->id && !runs_lanczos(r) && r->task != QUARKD_SPACE_DESCRIBE))
        return REFUSE(d, "this daemon has no task number %u on spaces, or it needs an id", m->task);
    if (!(m->tolerance >= 0 && m->tolerance < 1))
        return REFUSE(d, "the tolerance is %g; it must be between 0 and 1", m->tolerance);
    if (m->n_vectors > (copies ? MAX_COLUMNS : 0) || (copies && !m->n_vectors))
        return REFUSE(d, "a job that reads or writes a space takes 1 to %d vectors, and no other takes any",
                      MAX_COLUMNS);
    note_kernels(d, &r->system, (int[8]){0});
    const quarkd_precision precision = m->precision ? m->precision : m->tolerance ? QUARKD_DOUBLE : QUARKD_SINGLE;
    r->lanczos =
        (lanczos_request){as_int(m->count), precision_from_code(precision), m->tolerance,
                          m->max_restarts ? as_int(m->max_restarts) : USUAL_RESTARTS, r->task == QUARKD_SPACE_HIGHEST};
    for (int i = 0; i < r->count; i++)
        TRY(decode_spinor(d, m->vectors[i], "eigenvector", r->task == QUARKD_SPACE_READ, &r->vectors[i]));
    return QUARKD_OK;
}

static size_t need(const job *j)
{
    const space_request *r = j->request;
    const normal_operator n = normal_operator_of(j->gauge, &r->system);
    if (!runs_lanczos(r))
        return r->count ? staging_bytes(j, r->vectors) : 0;
    return lanczos_check(&n.op, &r->lanczos, NULL) ? 0 : lanczos_bytes(&n.op, &r->lanczos);
}

static bool serves(const space *s, const space_work *work, const lanczos_request *r)
{
    bool good = s && s->origin == QUARKD_BY_LANCZOS && s->count == r->count && s->vectors.precision == r->precision;
    for (int i = 0; good && i < s->count; i++)
        good = r->tolerance ? work->normal.scale * s->pairs[i].residual <= r->tolerance : s->as_good_as_usual;
    return good;
}

static quarkd_status start_computing(job *j, const space_request *r, space_work *work)
{
    const bool keeps = r->task == QUARKD_SPACE_COMPUTE;
    work->described = work->held = keeps ? space_find(j->gauge, &work->normal, j->summary.uid) : NULL;
    if (serves(work->held, work, &r->lanczos))
        return QUARKD_OK;
    space_release(work->held);
    work->described = work->held = NULL;
    return space_build(j->gauge, &work->normal, r->lanczos, j->summary.uid, keeps, &j->task, &work->described,
                       &j->error);
}

static quarkd_status begin_loading(job *j, const space_request *r, space_work *work)
{
    TRY(space_create(j->gauge, &work->normal, j->summary.uid, r->lanczos.count, r->lanczos.precision, &work->held,
                     &j->error));
    work->held->origin = QUARKD_BY_LOADING;
    work->held->kept.id = r->id;
    return QUARKD_OK;
}

static quarkd_status start_on_space(job *j, const space_request *r, space_work *work)
{
    space *s = work->held;
    const bool inward = r->task == QUARKD_SPACE_WRITE;
    if (r->task == QUARKD_SPACE_DROP) {
        s->kept.retired |= s->kept.owner == j->summary.uid;
        return s->kept.retired ? QUARKD_OK : fail(&j->error, QUARKD_DENIED, "that space is another user's");
    }
    if (inward || r->task == QUARKD_SPACE_READ) {
        if (r->first > s->count - r->count || (inward ? r->first != s->filled : !s->kept.published))
            return fail(&j->error, QUARKD_INVALID,
                        "the space has %d vectors, and cannot %s %d from number %d; they are written once, in order",
                        s->count, inward ? "take" : "give", r->count, r->first);
        return copying_create(s, &work->normal, r->first, r->count, r->vectors, inward, &j->task, &j->error);
    }
    if (!s->kept.published && (s->filled < s->count || (r->task == QUARKD_SPACE_ADOPT && !s->measured)))
        return fail(&j->error, QUARKD_INVALID, "a space must be written whole, then described, and then adopted");
    if (!s->measured) {
        TRY(measuring_create(s, &work->normal, &j->task, &j->error));
        work->described = measuring_result(j->task);
        return QUARKD_OK;
    }
    if (r->task == QUARKD_SPACE_ADOPT && !s->kept.published)
        space_publish(s);
    work->described = s;
    return QUARKD_OK;
}

static quarkd_status start(job *j)
{
    const space_request *r = j->request;
    space_work *work = j->state = NEW(space_work);
    const normal_operator *n = &work->normal;
    work->normal = normal_operator_of(j->gauge, &r->system);
    if (runs_lanczos(r) || r->task == QUARKD_SPACE_BEGIN) {
        TRY(lanczos_check(&n->op, &r->lanczos, &j->error));
        return (runs_lanczos(r) ? start_computing : begin_loading)(j, r, work);
    }
    work->held = r->id ? (space *)kept_numbered(j->gauge, n->key, j->summary.uid, r->id)
                       : space_find(j->gauge, n, j->summary.uid);
    if (work->held)
        return start_on_space(j, r, work);
    if (r->id)
        return fail(&j->error, QUARKD_LOST,
                    "the space has been replaced, evicted or dropped, or the daemon has restarted");
    return fail(&j->error, QUARKD_NOT_FOUND, "the daemon has no space for this operator; compute or load one");
}

static void describe(job *j, const normal_operator *n, const space *s)
{
    const bool built = j->task && runs_lanczos(j->request);
    const quarkd_sites sites = n->op.parity == BOTH_PARITIES ? QUARKD_ALL_SITES
                               : n->op.parity == EVEN        ? QUARKD_EVEN_SITES
                                                             : QUARKD_ODD_SITES;
    *(Qd__SpaceResult *)(j->result = NEW(Qd__SpaceResult)) =
        (Qd__SpaceResult){PROTOBUF_C_MESSAGE_INIT(&qd__space_result__descriptor),
                          s->kept.id,
                          precision_to_code(s->vectors.precision),
                          s->origin,
                          sites,
                          n->shift,
                          n->scale,
                          built ? (uint32_t)j->task->progress : 0};
    j->values = NEW_ARRAY(double, j->value_count = 2 * (size_t)s->count);
    for (int i = 0; i < s->count; i++) {
        j->values[i] = s->pairs[i].value;
        j->values[s->count + i] = s->pairs[i].residual;
    }
}

static void finish(job *j)
{
    space_work *work = j->state;
    if (work->described && work->described->measured)
        describe(j, &work->normal, work->described);
    space_release(work->held);
    free(work);
}

static void encode(encoder *e)
{
    e->result->space = e->job->result;
}

const operation space_operation = {QD__JOB__KIND_SPACE, "eigen", sizeof(space_request), decode, need, start,
                                   .finish = finish,    encode};
