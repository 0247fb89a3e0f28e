/* The daemon's lower layers inside the test's own process, for what no request can reach. */
#pragma once
#include "support/harness.h"

#include "gauge/gauge_field.h"

extern device *rig;
extern comms rig_comms;

/* Group fixtures. */
int rig_start(void **state);
int rig_stop(void **state);

/* Both wait for the device. */
void rig_copy(void *to, const void *from, size_t bytes);
memory rig_take(size_t bytes);

gauge_field *rig_gauge(const lattice *);
