/* The Wilson masses at which faulty-quarkd fails, as a solve joins its batch. */
#pragma once

/* On a GPU the fault is a real illegal access. */
#define FAULTING_MASS 0.125

/* The same, but only if this file exists, which it then removes. */
#define UNLUCKY_MASS 0.375
#define BAD_LUCK_FILE "bad-luck"

/* The daemon dies without a word. */
#define DEADLY_MASS 0.625

/* The engine never comes back. */
#define WEDGING_MASS 0.875
