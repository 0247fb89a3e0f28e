#include "engine/dependencies.h"

static const operand *operand_of(const operand_use *u)
{
    return &u->job->summary.operands[u - u->job->uses];
}

static bool in_conflict(const operand_use *x, const operand_use *y)
{
    const operand *a = operand_of(x), *b = operand_of(y);
    return x->job != y->job && (a->writes || b->writes) && !(a->in_part && b->in_part) && operands_overlap(a, b);
}

static operand_use **bucket_of(dependencies *d, const operand_use *u)
{
    return &d->buckets[operand_of(u)->number % DEPENDENCY_BUCKETS];
}

void dependencies_add(dependencies *d, job *j)
{
    for (operand_use *u = j->uses; u < j->uses + j->summary.operand_count; u++) {
        u->job = j;
        if (u->object && u->object->kind == OBJECT_GAUGE) /* A gauge field never changes. */
            continue;
        u->link = bucket_of(d, u);
        for (const operand_use *earlier = *u->link; earlier; earlier = earlier->next)
            j->blockers += in_conflict(u, earlier);
        if ((u->next = *u->link))
            u->next->link = &u->next;
        *u->link = u;
    }
}

void dependencies_remove(dependencies *d, job *j)
{
    for (operand_use *u = j->uses; u < j->uses + j->summary.operand_count; u++) {
        if (!u->link)
            continue;
        for (const operand_use *later = *bucket_of(d, u); later != u; later = later->next) {
            if (in_conflict(u, later)) {
                later->job->blockers--;
                later->job->input_failed |= j->error.status && operand_of(u)->writes && !operand_of(later)->writes;
            }
        }
        if ((*u->link = u->next))
            u->next->link = u->link;
    }
}
