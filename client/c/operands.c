/* A job's own copy of its message, and its holds on the handles in that. */
#include "delivery.h"

#include <stdlib.h>

enum { MAX_OPERANDS = MAX_CONTRACTED + MAX_SHIFTS + 4 };

typedef struct {
    struct {
        uint64_t handle;
        bool written;
    } list[MAX_OPERANDS];
    int count;
} handles;

static void add(handles *all, uint64_t handle, bool written)
{
    all->list[all->count].handle = handle;
    all->list[all->count].written = written;
    all->count += handle != 0;
}

static void add_operand(handles *all, const Qd__Operand *m, bool written)
{
    add(all, m ? m->handle : 0, written);
}

static void list_solve(handles *all, const Qd__Solve *m)
{
    add(all, m->system->gauge, false);
    add_operand(all, m->source, false);
    add_operand(all, m->guess, false);
    add_operand(all, m->solution, true);
    add_operand(all, m->midpoint, true);
    for (size_t i = 0; i < m->n_solutions; i++)
        add_operand(all, m->solutions[i], true);
}

static void list_columns(handles *all, const Qd__Columns *m)
{
    add(all, m->gauge, false);
    for (size_t i = 0; i < m->n_in; i++)
        add_operand(all, m->in[i], false);
    for (size_t i = 0; i < m->n_other; i++)
        add_operand(all, m->other[i], false);
    for (size_t i = 0; i < m->n_out; i++)
        add_operand(all, m->out[i], true);
}

static void list_handles(handles *all, const Qd__Job *m)
{
    switch (m->kind_case) {
    case QD__JOB__KIND_COPY_SPINOR:
        add_operand(all, m->copy_spinor->from, false);
        add_operand(all, m->copy_spinor->to, true);
        break;
    case QD__JOB__KIND_UPLOAD_GAUGE:
        add_operand(all, m->upload_gauge->links, false);
        break;
    case QD__JOB__KIND_DOWNLOAD_GAUGE:
        add(all, m->download_gauge->gauge, false);
        add_operand(all, m->download_gauge->links, true);
        break;
    case QD__JOB__KIND_GENERATE_GAUGE:
        add(all, m->generate_gauge->from, false);
        break;
    case QD__JOB__KIND_NAME_GAUGE:
        add(all, m->name_gauge->gauge, false);
        break;
    case QD__JOB__KIND_APPLY:
        add(all, m->apply->system->gauge, false);
        add_operand(all, m->apply->in, false);
        add_operand(all, m->apply->out, true);
        break;
    case QD__JOB__KIND_SOLVE:
        list_solve(all, m->solve);
        break;
    case QD__JOB__KIND_PION:
        for (size_t i = 0; i < m->pion->n_spinors; i++)
            add_operand(all, m->pion->spinors[i], false);
        break;
    case QD__JOB__KIND_BENCHMARK:
        add(all, m->benchmark->gauge, false);
        break;
    case QD__JOB__KIND_MOVE_BLOCK:
        add_operand(all, m->move_block->buffer, m->move_block->read);
        break;
    case QD__JOB__KIND_MAKE_SOURCES:
        list_columns(all, m->make_sources->columns);
        break;
    case QD__JOB__KIND_SMEAR:
        list_columns(all, m->smear->columns);
        break;
    case QD__JOB__KIND_CONTRACT:
        list_columns(all, m->contract->columns);
        break;
    case QD__JOB__KIND_TRANSFORM_GAUGE:
        add(all, m->transform_gauge->gauge, false);
        add_operand(all, m->transform_gauge->momentum, false);
        break;
    case QD__JOB__KIND_CHANGE_MOMENTUM:
        add_operand(all, m->change_momentum->momentum, true);
        break;
    case QD__JOB__KIND_FORCE:
        add(all, m->force->gauge, false);
        add_operand(all, m->force->momentum, true);
        for (size_t i = 0; i < m->force->n_terms; i++)
            add_operand(all, m->force->terms[i]->solution, false);
        break;
    case QD__JOB__KIND_SPACE:
        add(all, m->space->system->gauge, false);
        for (size_t i = 0; i < m->space->n_vectors; i++)
            add_operand(all, m->space->vectors[i], m->space->task == QUARKD_SPACE_READ);
        break;
    case QD__JOB__KIND_OBSERVE:
        add_operand(all, m->observe->trace, true);
        break;
    case QD__JOB__KIND_REORDER:
        add(all, m->reorder->field, !m->reorder->to_buffer);
        add_operand(all, m->reorder->buffer, false);
        break;
    default:
        break;
    }
}

static Qd__Job *copy_message(const Qd__Job *m)
{
    uint8_t *packed = malloc(qd__job__get_packed_size(m) + 1);
    Qd__Job *copy = packed ? qd__job__unpack(NULL, qd__job__pack(m, packed), packed) : NULL;
    free(packed);
    return copy;
}

quarkd_status job_create(quarkd_session *s, const Qd__Job *m, const region *offered, quarkd_job **created,
                         quarkd_error *err)
{
    handles all = {.count = 0};
    quarkd_job *j;
    list_handles(&all, m);
    TRY(child_create(s, sizeof *j + (size_t)all.count * sizeof(job_operand), &j, err));
    j->child.is_job = true;
    j->operands = (job_operand *)(j + 1);
    j->offered = offered;
    j->expires_at = m->deadline_seconds > 0 ? clock_seconds() + m->deadline_seconds : 0;
    if (!(j->message = copy_message(m))) {
        job_free(j);
        return fail(err, QUARKD_NO_MEMORY, "the client is out of memory");
    }
    pthread_mutex_lock(&s->lock);
    for (int i = 0; i < all.count; i++) {
        holding *h = holding_find(s, all.list[i].handle);
        if (h) {
            h->holders++;
            h->readers += !all.list[i].written;
            j->operands[j->operand_count++] = (job_operand){h, all.list[i].written};
        }
    }
    pthread_mutex_unlock(&s->lock);
    *created = j;
    return QUARKD_OK;
}

bool result_has_outputs(const Qd__Result *r)
{
    return !r->error || r->n_parts || (r->solve && r->solve->has_solution);
}

void job_drop_operands(quarkd_job *j, const Qd__Result *done)
{
    for (; j->operand_count; j->operand_count--) {
        const job_operand *o = &j->operands[j->operand_count - 1];
        if (o->written && done && result_has_outputs(done)) {
            o->holding->written = true;
            o->holding->lost &= done->solve && !done->solve->has_solution;
        }
        o->holding->readers -= !o->written;
        o->holding->pushed &= o->holding->readers && !o->written;
        holding_drop(j->child.session, o->holding);
    }
}

void job_free(quarkd_job *j)
{
    quarkd_session *s = j->child.session;
    pthread_mutex_lock(&s->lock);
    job_drop_operands(j, NULL);
    pthread_mutex_unlock(&s->lock);
    if (j->message)
        qd__job__free_unpacked(j->message, NULL);
    if (j->arrival)
        arrival_free(j->arrival);
    child_destroy(&j->child);
}
