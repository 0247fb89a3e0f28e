/* Decoding for the operations that name a Dirac operator. */
#pragma once
#include "ops/common/operation.h"
#include "systems/strategy.h"

/* Decodes an action, and sets the shape of the spinors that are decoded after it. */
quarkd_status decode_action(decoder *, const Qd__Action *, action_parameters *);

/* The first of these decodes a system without a gauge field. */
quarkd_status decode_system_alone(decoder *, const Qd__System *, linear_system *);
quarkd_status decode_system(decoder *, const Qd__System *, linear_system *);

quarkd_status check_storage(decoder *, uint32_t precision, uint32_t link_reals);

/* Sets the job's `kernel_kind`. The choices are whatever selects a variant, besides the operation and the system. */
void note_kernels(decoder *, const linear_system *, const int choices[8]);
