/* Tables of closed paths, for gauge actions. A step is a direction, with 4 added if it goes backwards. */
#pragma once
#include "contract.h"

typedef struct {
    double coefficient;
    uint8_t mu, length, steps[MAX_LOOP_STEPS];
} link_path;

typedef struct {
    int count;
    bool symmetrised; /* each stands for all the distinct loops that rotations and reflections make of it */
    link_path loops[MAX_LOOPS];
} loop_table;

/* Parses a loop from text such as +x+y-x-y. */
quarkd_status loop_parse(const char *text, double coefficient, link_path *, quarkd_error *);

/* Lists every loop that the table stands for. The caller frees the list. */
link_path *loops_expand(const loop_table *, size_t *count);

/* Lists the paths from x to x + mu whose sum is the derivative of sum c (1 - Re tr W / 3) by the link there. The caller
 * frees the list. */
link_path *loops_open(const link_path *loops, size_t count, size_t *opened);
