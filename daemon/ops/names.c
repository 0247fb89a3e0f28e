/* Finds a gauge field by its hash or its name, and gives and removes names. */
#include "engine/names.h"
#include "ops/common/operation.h"

static quarkd_status decode_find(decoder *d)
{
    const Qd__FindGauge *m = d->message->find_gauge;
    *(content_hash *)d->job->request = (content_hash){m->hash_low, m->hash_high};
    return decode_dims(d, m->n_dims, m->dims);
}

static quarkd_status find(job *j)
{
    j->created = store_find_gauge(&j->context->store, j->summary.uid, j->summary.dims, *(content_hash *)j->request);
    return j->created ? QUARKD_OK : fail(&j->error, QUARKD_NOT_FOUND, "the daemon does not hold this gauge field");
}

const operation find_gauge_operation = {
    QD__JOB__KIND_FIND_GAUGE, "lookup",       sizeof(content_hash), decode_find, needs_nothing, find,
    .is_immediate = true,     .is_free = true};

/* The three kinds of job have the same message. */
static quarkd_status decode_name(decoder *d)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._+-";
    const Qd__GaugeName *m = d->message->name_gauge;
    const bool gives = d->message->kind_case == QD__JOB__KIND_NAME_GAUGE;
    naming *n = d->job->request;
    if (!*m->name || strlen(m->name) >= MAX_NAME || m->name[strspn(m->name, allowed)])
        return REFUSE(d, "a field's name is 1 to %d letters, digits and the signs . _ + -", MAX_NAME - 1);
    if (strlen(m->owner) >= MAX_NAME || (*m->owner && gives))
        return REFUSE(d, "an owner is a user's name, and a name that you give is your own");
    snprintf(n->name, sizeof n->name, "%s", m->name);
    snprintf(n->owner, sizeof n->owner, "%s", *m->owner ? m->owner : d->from->user);
    n->published = m->published;
    n->privileged = d->message->kind_case == QD__JOB__KIND_REMOVE_NAME && d->from->is_administrator(d->from);
    return gives ? decode_gauge(d, m->gauge) : QUARKD_OK;
}

static quarkd_status give_name(job *j)
{
    return name_give(&j->context->store, j->share.account, j->request, j->uses[0].object, &j->error);
}

static quarkd_status open_name(job *j)
{
    return name_open(&j->context->store, j->share.account, j->request, &j->created, &j->error);
}

static quarkd_status remove_name(job *j)
{
    return name_remove(&j->context->store, j->share.account, j->request, &j->error);
}

#define BY_NAME(start) sizeof(naming), decode_name, needs_nothing, start, .is_immediate = true
const operation name_gauge_operation = {QD__JOB__KIND_NAME_GAUGE, "naming", BY_NAME(give_name)};
const operation open_gauge_operation = {QD__JOB__KIND_OPEN_GAUGE, "lookup", BY_NAME(open_name)};
const operation remove_name_operation = {QD__JOB__KIND_REMOVE_NAME, "naming", BY_NAME(remove_name)};
