/* Makes room on the device. Derived state and gauge fields that nobody holds are dropped, oldest first. After those,
 * fields that no running job uses move to the host, until a job needs them again. */
#pragma once
#include "engine/store.h"

/* Does what a pool's `reclaim` does, with derived state and idle fields. */
bool spill_reclaim(store *, const quota *payer);

/* Keeps a field on the device until spill_allow, and charges it to the account. Buffers and NULL are ignored. */
quarkd_status spill_forbid(store *, object *, account *, quarkd_error *);
void spill_allow(object *);

/* What the field takes on the device when it is there. */
size_t field_size(const object *);

/* The device memory that could be had without waiting for a job, if the host had room for all that would move. */
size_t spill_reclaimable(const store *);
