/* A job waits for the earlier jobs that write its operands, and for those that read what it writes. Jobs therefore give
 * the results that they would give one after another, in the order in which they arrived. */
#pragma once
#include "engine/job.h"

enum { DEPENDENCY_BUCKETS = 1024 };

/* The operands of the unfinished jobs, by their numbers, with the latest first. */
typedef struct {
    operand_use *buckets[DEPENDENCY_BUCKETS];
} dependencies;

/* Counts the job's `blockers`. */
void dependencies_add(dependencies *, job *);

/* Lets the jobs that wait for this one go on. If it has failed, those that read its outputs get `input_failed`. */
void dependencies_remove(dependencies *, job *);

static inline bool operands_overlap(const operand *a, const operand *b)
{
    return a->number == b->number &&
           (a->offset < b->offset ? b->offset - a->offset < a->bytes : a->offset - b->offset < b->bytes);
}
