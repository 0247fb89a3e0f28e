/* Memory that a client maps too: a memfd, sealed so that the client cannot shrink it under the daemon. */
#pragma once
#include "lattice/pool.h"

quarkd_status shared_buffer_create(size_t bytes, memory *, int *descriptor, quarkd_error *);
/* Maps one that a client brings, if it is sealed likewise. The descriptor stays the caller's. */
quarkd_status shared_buffer_map(int descriptor, size_t bytes, memory *, quarkd_error *);

/* The descriptor may be -1. */
void shared_buffer_destroy(memory, int descriptor);
