/* The kernels that the host launches directly, while it sets up a gauge field or an operator or moves a field between
 * ranks. They are the same on every lattice. A job starts only once those that it may need have been compiled. */
#pragma once
#include "lattice/device.h"

enum { SETUP_FIELDS = 1, SETUP_OPERATOR = 2 };

/* Starts compiling these groups, and says whether they are all there. It is collective until they are. */
bool setup_kernels_are_ready(device *, unsigned groups);
