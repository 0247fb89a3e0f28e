/* Memory that a client maps too: a memfd, sealed so that the client cannot shrink it under the daemon. */
#pragma once
#include "lattice/pool.h"

quarkd_status shared_buffer_create(size_t bytes, memory *, int *descriptor, quarkd_error *);
void shared_buffer_destroy(memory, int descriptor);
