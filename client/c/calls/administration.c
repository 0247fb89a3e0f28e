/* Lists users, sessions and jobs, cancels them, and drains. Each call covers all daemons on the node. */
#include "calls/fields.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    quarkd_survey survey;
    quarkd_user_row *users;
    quarkd_job_row *jobs;
    quarkd_field_row *fields;
    quarkd_session_row *sessions;
    const void **pointers; /* to all of those, for the survey's lists */
    int count;
    Qd__Reply *replies[]; /* they own the strings */
} survey_block;

static void add_user(survey_block *b, const Qd__UserRow *m)
{
    size_t i = 0;
    while (i < b->survey.user_count && strcmp(b->users[i].name, m->name) != 0)
        i++;
    b->survey.user_count += i == b->survey.user_count;
    quarkd_user_row *u = &b->users[i];
    *u = (quarkd_user_row){m->name,
                           m->weight,
                           u->sessions + (int)m->sessions,
                           u->queued + (int)m->queued,
                           u->running + (int)m->running,
                           u->solves + m->solves,
                           u->device_seconds + m->device_seconds,
                           u->device_bytes + m->device_bytes,
                           u->shared_bytes + m->shared_bytes,
                           u->spilled_bytes + m->spilled_bytes};
}

static void copy_dims(int dims[4], const int32_t *given, size_t count)
{
    if (count == 4)
        memcpy(dims, given, sizeof(int[4]));
}

static void add_rows(survey_block *b, const Qd__Survey *m, bool with_fields)
{
    quarkd_survey *v = &b->survey;
    v->administrator = m->administrator;
    v->draining |= m->draining;
    for (size_t i = 0; i < m->n_users; i++)
        add_user(b, m->users[i]);
    for (size_t i = 0; i < m->n_jobs; i++) {
        const Qd__JobRow *j = m->jobs[i];
        quarkd_job_row *row = &b->jobs[v->job_count++];
        *row = (quarkd_job_row){
            j->number,   j->user,    j->kind,        j->action,         (int)j->pid,        {0},
            j->priority, j->running, j->age_seconds, j->device_seconds, (int)j->iterations, j->residual};
        copy_dims(row->dims, j->dims, j->n_dims);
    }
    for (size_t i = 0; i < m->n_sessions; i++) {
        const Qd__SessionRow *s = m->sessions[i];
        b->sessions[v->session_count++] = (quarkd_session_row){
            s->number, s->user, (int)s->pid, (int)s->jobs, s->idle_seconds, s->field_bytes, s->shared_bytes};
    }
    for (size_t i = 0; i < m->n_fields && with_fields; i++) {
        const Qd__FieldRow *f = m->fields[i];
        quarkd_field_row *row = &b->fields[v->field_count++];
        *row = (quarkd_field_row){f->owner, f->name, {0}, f->bytes, f->published, f->spilled};
        copy_dims(row->dims, f->dims, f->n_dims);
    }
}

/* Makes a list of pointers at *next, returns it, and advances *next past it. */
static const void *point_at(const void ***next, const void *rows, size_t count, size_t size)
{
    const void **list = *next;
    for (size_t i = 0; i < count; i++)
        *(*next)++ = (const char *)rows + i * size;
    return list;
}

static quarkd_status gather(quarkd_session *s, survey_block *b, quarkd_error *err)
{
    size_t users = 0, jobs = 0, fields = 0, sessions = 0;
    for (; b->count < s->daemon_count; b->count++) {
        quarkd_session *link;
        TRY(link_to(s, b->count, &link, err));
        TRY(session_call(link, REQUEST(survey, SURVEY, EMPTY), QD__REPLY__BODY_SURVEY, &b->replies[b->count], err));
        users += b->replies[b->count]->survey->n_users;
        jobs += b->replies[b->count]->survey->n_jobs;
        fields += b->replies[b->count]->survey->n_fields;
        sessions += b->replies[b->count]->survey->n_sessions;
    }
    if (!(b->users = calloc(users + 1, sizeof *b->users)) || !(b->jobs = calloc(jobs + 1, sizeof *b->jobs)) ||
        !(b->fields = calloc(fields + 1, sizeof *b->fields)) ||
        !(b->sessions = calloc(sessions + 1, sizeof *b->sessions)) ||
        !(b->pointers = calloc(users + jobs + fields + sessions + 1, sizeof(void *))))
        return fail(err, QUARKD_NO_MEMORY, "the client is out of memory");
    b->survey = (quarkd_survey){.user_count = 0};
    for (int i = 0; i < b->count; i++)
        add_rows(b, b->replies[i]->survey, s->daemons[i].leader == i);
    quarkd_survey *v = &b->survey;
    const void **next = b->pointers;
    v->users = point_at(&next, b->users, v->user_count, sizeof *b->users);
    v->jobs = point_at(&next, b->jobs, v->job_count, sizeof *b->jobs);
    v->fields = point_at(&next, b->fields, v->field_count, sizeof *b->fields);
    v->sessions = point_at(&next, b->sessions, v->session_count, sizeof *b->sessions);
    return QUARKD_OK;
}

quarkd_status quarkd_survey_get(quarkd_session *s, quarkd_survey **survey, quarkd_error *err)
{
    MUST_NOT_BE_NULL(s && survey, err);
    survey_block *b = calloc(1, sizeof *b + (size_t)s->daemon_count * sizeof(Qd__Reply *));
    if (!b)
        return fail(err, QUARKD_NO_MEMORY, "the client is out of memory");
    const quarkd_status status = gather(s, b, err);
    if (status)
        quarkd_survey_free(&b->survey);
    *survey = status ? NULL : &b->survey;
    return status;
}

void quarkd_survey_free(quarkd_survey *v)
{
    survey_block *b = (survey_block *)v;
    if (!b)
        return;
    for (int i = 0; i < b->count; i++)
        qd__reply__free_unpacked(b->replies[i], NULL);
    free(b->users);
    free(b->jobs);
    free(b->fields);
    free(b->sessions);
    free(b->pointers);
    free(b);
}

static quarkd_status cancel_on(quarkd_session *s, int daemon, Qd__Cancel *m, int *count, quarkd_error *err)
{
    quarkd_session *link;
    Qd__Reply *reply;
    TRY(link_to(s, daemon, &link, err));
    TRY(session_call(link, REQUEST(cancel, CANCEL, m), QD__REPLY__BODY_CANCELLED, &reply, err));
    *count += (int)reply->cancelled->count;
    qd__reply__free_unpacked(reply, NULL);
    return QUARKD_OK;
}

quarkd_status quarkd_cancel_number(quarkd_session *s, uint64_t number, quarkd_error *err)
{
    MUST_NOT_BE_NULL(s, err);
    Qd__Cancel m = QD__CANCEL__INIT;
    if (!(m.number = number))
        return fail(err, QUARKD_INVALID, "jobs are numbered from 1");
    return cancel_on(s, (int)(number % (uint64_t)s->daemon_count), &m, &(int){0}, err);
}

quarkd_status quarkd_cancel_session(quarkd_session *s, uint64_t number, quarkd_error *err)
{
    MUST_NOT_BE_NULL(s, err);
    Qd__Cancel m = QD__CANCEL__INIT;
    if (!(m.session = number))
        return fail(err, QUARKD_INVALID, "sessions are numbered from 1");
    return cancel_on(s, (int)(number % (uint64_t)s->daemon_count), &m, &(int){0}, err);
}

/* A user without an account may be known to only some of the daemons. */
quarkd_status quarkd_cancel_user(quarkd_session *s, const char *user, int *count, quarkd_error *err)
{
    MUST_NOT_BE_NULL(s && user && count, err);
    Qd__Cancel m = QD__CANCEL__INIT;
    m.user = (char *)user;
    *count = 0;
    if (!*user)
        return fail(err, QUARKD_INVALID, "the user's name is empty");
    quarkd_status outcome = QUARKD_NOT_FOUND;
    for (int i = 0; i < s->daemon_count; i++) {
        const quarkd_status status = cancel_on(s, i, &m, count, err);
        if (status != QUARKD_NOT_FOUND)
            TRY(outcome = status);
    }
    return outcome;
}

/* One daemon tells the others to drain, so this connects to all of them before any can exit. */
quarkd_status quarkd_drain(quarkd_session *s, quarkd_error *err)
{
    MUST_NOT_BE_NULL(s, err);
    quarkd_session *link;
    for (int i = 0; i < s->daemon_count; i++)
        TRY(link_to(s, i, &link, err));
    TRY(session_call(s, REQUEST(drain, DRAIN, EMPTY), 0, NULL, err));
    for (int i = 0; i < s->daemon_count; i++) {
        TRY(link_to(s, i, &link, err));
        connection *c = session_connection(link);
        while (connection_call(c, REQUEST(ping, PING, EMPTY), 0, 0, NULL, NULL) == QUARKD_OK)
            usleep(10000);
        connection_drop(c);
    }
    return QUARKD_OK;
}
