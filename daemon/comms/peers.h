/* Device memory that every rank has alike, and that the kernels of its peers can write. */
#pragma once
#include "comms/nvshmem.h"

typedef struct {
    char *own;
    size_t bytes;
    char **peers;       /* by rank: that rank's copy, or NULL if the two are not peers. A rank is its own. */
    peer_handle handle; /* of CUDA IPC */
} peer_memory;

/* Both are collective. With NVSHMEM the memory must be symmetric, and otherwise a whole allocation of the back end.
 * Peers can write to each other over links of the performance rank `worst_link` or a better one; -1 allows none. */
peer_memory peers_share(comms *, backend *, nvshmem *, char *own, size_t bytes, int worst_link);
void peers_unshare(comms *, backend *, peer_memory *);
