/* The table of operations. The build makes a row of every descriptor that a file in daemon/ops defines. */
#include "engine/dependencies.h"
#include "ops/common/operation.h"

#define OPERATION(name) extern const operation name;
#include "operation_list.h"
#undef OPERATION

#define OPERATION(name) &(name),
const operation *const operation_table[] = {
#include "operation_list.h"
    NULL};

/* Inputs must survive, so that a request can be sent again. */
static quarkd_status check_outputs_apart(const decoder *d)
{
    const job_summary *s = &d->job->summary;
    for (int i = 0; i < s->operand_count; i++)
        for (int k = 0; k < s->operand_count && s->operands[i].writes; k++)
            if (k != i && operands_overlap(&s->operands[i], &s->operands[k]))
                return REFUSE(d, "the output overlaps %s %s; give it a spinor of its own",
                              d->roles[i] == d->roles[k] ? "another" : "the", d->roles[k]);
    return QUARKD_OK;
}

quarkd_status job_decode(const Qd__Job *m, const requester *from, size_t size, job **created, quarkd_error *err)
{
    decoder *d = &(decoder){m, from, err, .shape = {4, 1}};
    if (m->priority < -MAX_PRIORITY || m->priority > MAX_PRIORITY)
        return REFUSE(d, "the priority is %d; it must be from %d to %d", m->priority, -MAX_PRIORITY, MAX_PRIORITY);
    const operation *const *row = operation_table;
    while (*row && ((*row)->kind != (int)m->kind_case || ((*row)->claims && !(*row)->claims(d))))
        row++;
    if (!*row)
        return REFUSE(d, "this daemon does not know the kind of job; it may be older than the client");
    *created = d->job = job_create(*row, size);
    job_summary *s = &d->job->summary;
    s->operation = (int)(row - operation_table);
    s->uid = from->uid;
    s->home = from->comms->rank;
    s->priority = m->priority;
    s->alone = m->alone;
    TRY((*row)->decode(d));
    return check_outputs_apart(d);
}
