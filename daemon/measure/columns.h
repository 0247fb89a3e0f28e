/* The spinors of a measurement. Each list that it uses has `count` of them. */
#pragma once
#include "lattice/task.h"

_Static_assert((int)COLUMNS == (int)MAX_COLUMNS, "the kernels take as many as the protocol");

typedef struct {
    spinor_shape shape;
    int count;
    field_array in[COLUMNS], out[COLUMNS];
} columns;
