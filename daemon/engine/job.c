#include "engine/job.h"

#include "base/heap.h"

#include <math.h>

job *job_create(const operation *op, size_t size)
{
    job *j = allocate(1, size);
    j->operation = op;
    j->request = allocate(1, op->request_bytes + 1);
    return j;
}

void job_free(job *j)
{
    free(j->request);
    free(j->values);
    free(j->result);
    free(j);
}

operand *job_add_operand(job *j, object *o, bool writes)
{
    const int i = j->summary.operand_count++;
    j->uses[i].object = o;
    j->gauge = o->gauge ? o->gauge : j->gauge;
    j->summary.operands[i] = (operand){o->number, 0, SIZE_MAX, writes, .address_at = -1};
    return &j->summary.operands[i];
}

geometry job_lattice(const job *j)
{
    return geometry_of(j->summary.dims, j->context->device->comms);
}

size_t job_local_sites(const job *j)
{
    return count_sites(j->summary.dims) / (size_t)j->context->device->comms->size;
}

void job_enter_phase(job *j, work_phase next)
{
    const comms *c = j->context->device->comms;
    channels_count_waits(&j->context->device->halo.exchanger);
    /* Several channels may wait at once. */
    const double now = clock_seconds(), communication = fmin(c->seconds - j->communicated, now - j->phase_start);
    j->spent[PHASE_COMMUNICATION] += communication;
    j->spent[j->phase] += now - j->phase_start - communication;
    j->communicated = c->seconds;
    j->phase_start = now;
    j->phase = next;
}

void job_end_operation(job *j)
{
    if (j->task && !j->error.status) {
        j->values = j->task->values;
        j->value_count = j->task->value_count;
        j->task->values = NULL;
    }
    if (j->operation->finish)
        j->operation->finish(j);
    if (j->task)
        task_destroy(j->task);
    j->task = NULL;
}
