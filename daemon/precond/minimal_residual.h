/* Some steps of minimal residual, as the preconditioner of a flexible solver. */
#pragma once
#include "systems/preconditioner.h"

/* It gives no preconditioning for 0 steps. */
preconditioner *minimal_residual_create(int steps);
