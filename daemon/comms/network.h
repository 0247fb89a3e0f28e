/* A group of processes, as the rest of comms/ sees MPI. mpi.c implements it. A failure of MPI ends the service.
 * All groups belong to the engine's thread while that runs, and to the main thread before and after. */
#pragma once
#include "contract.h"

typedef struct network network;

enum { NETWORK_SWAPS = 8, NO_RANK = -1 };

struct network {
    int rank, size;

    /* These are collective. `split` orders the ranks of each colour by key. */
    network *(*split)(network *, int colour, int key);
    network *(*split_by_node)(network *);
    void (*broadcast)(network *, int root, void *data, size_t bytes);
    void (*gather)(network *, const void *mine, void *all, size_t bytes); /* every rank gets all */
    void (*sum)(network *, double *values, int count);
    void (*merge)(network *, void *data, size_t bytes); /* by bitwise or, in whole words of 8 bytes */
    int (*least)(network *, int value);

    /* A broadcast from rank 0 that does not wait: call it with the same place until it returns true. */
    bool (*announce)(network *, void *data, size_t bytes);

    /* These block until they are done. */
    void (*send)(network *, int to, const void *data, size_t bytes);
    void (*receive)(network *, int from, void *data, size_t bytes);

    /* A swap is one send and one receive, of under 16 GiB in whole words of 8 bytes. Either rank may be NO_RANK. */
    void (*start_swap)(network *, int number, int to, const void *out, int from, void *in, size_t bytes);
    void (*finish_swap)(network *, int number);

    /* Messages arrive in the order of posting, and neither call waits. `collect` returns one that the caller frees, or
     * NULL. */
    void (*post)(network *, int to, const void *data, size_t bytes);
    void *(*collect)(network *, size_t *bytes);

    /* Ends every process of the service. */
    __attribute__((noreturn)) void (*abort)(network *);
    /* Closing the group that network_open gave leaves MPI. */
    void (*close)(network *);
};

/* Joins the processes that were launched with this one. Signals must have been blocked, since MPI starts threads. */
quarkd_status network_open(network **world, quarkd_error *);

/* Gives MPI's version. It returns false in a build without MPI. */
bool network_version(char *text, size_t room);

/* Whether this MPI takes pointers to a GPU's memory. */
bool network_is_cuda_aware(void);
