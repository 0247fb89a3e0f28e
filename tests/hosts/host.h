/* Memory as a host code has it. Every rank also knows the whole lattice, to check against. */
#pragma once
#include "support/harness.h"
#include <quda.h>

extern int precision, rank, dims[4], grid[4];
extern size_t local_sites;

/* Gives the job's communicator, or NULL if it is serial. */
void *host_start(int *argc, char ***argv);

/* A QudaCommsMap. */
int host_world_rank(const int *place, void *context);
void host_stop(void);
void host_barrier(void);

/* Between a whole field, with so many reals a site, and this rank's block, whose sites are `stride` bytes apart or
 * packed if that is 0. A NULL block is allocated. */
void *to_host(const void *whole, size_t reals, void *block, size_t stride);
void from_host(const void *block, size_t reals, void *whole, size_t stride);

/* For free(). The links span `length` sites, and get the staggered phases and the sign of the boundary in time. */
su3 (*with_phases(const lattice *, su3 (*links)[4], int length))[4];

/* The largest difference between a block and a whole field. */
double host_distance(const void *block, size_t reals, const void *whole, size_t stride);
