/* This daemon among the others. The ranks of one sub-grid share every lattice; without a split grid that is all of
 * them.
 *
 * Their engines are replicas: they get the same commands in the same order, and take the same steps. So whatever could
 * differ between ranks, such as the time, a lack of memory or a compiler's progress, must pass through one of the
 * collective calls here before anything is decided on it. On one rank those cost nothing. */
#pragma once
#include "comms/grid.h"
#include "comms/network.h"

typedef enum { MPI_IF_LAUNCHED, MPI_NEVER, MPI_ALWAYS } mpi_choice;

/* Zeros are the defaults, except in `order` and `patience_seconds`. */
typedef struct {
    mpi_choice mpi;
    int geom[4], order[4], sub_grids[4];
    /* Bit mu sends direction mu through the halo path even if it is not split. */
    int partition;
    int deterministic;
    int patience_seconds;
} comms_settings;

typedef struct {
    int sub_grid, rank;
} daemon_place;

typedef struct {
    network *world, *node, *ranks; /* NULL without MPI */
    struct watchdog *watchdog;
    struct stopping *stopping; /* Both are NULL for a daemon that is alone. */
    int rank, size;            /* in the sub-grid */
    int sub_grid, sub_grid_count;
    grid_rule grid;
    int partition;
    bool deterministic;
    int patience_seconds;
    /* The daemons on this node, of every sub-grid. */
    int local_rank, local_count;
    daemon_place *locals;
    int core_sharers;     /* those of them that may run on this one's cores, itself included */
    bool failed_together; /* every daemon has the same error */
    double seconds;       /* that the host or the device has waited for halos and sums */
    /* This points at the device's fault. A rank that has one cannot keep in step, so its next collective call ends the
     * service. */
    const quarkd_error *fault;
} comms;

/* Describes a single process, which is its own neighbour. It needs no comms_close. */
comms comms_single(int partition);

/* `same` is compared between the ranks, which must have been given the same. Call comms_close after a failure too. */
quarkd_status comms_open(comms *, const comms_settings *, const void *same, size_t bytes, quarkd_error *);
void comms_close(comms *);

/* Stops the daemons of every sub-grid. Any thread may call it. */
void comms_ask_to_stop(comms *);

/* The engine calls this at least every `stop_poll_seconds`, to pass such a request on. */
void comms_follow_stop(comms *);
extern const double stop_poll_seconds;

/* From now on this word changes several times a second, for as long as the process runs and has company. NULL stops
 * that. */
void comms_set_pulse(comms *, unsigned *pulse);

/* Ends the service if this rank has a fault. Call it before data from the device go to another rank. */
void comms_check_fault(comms *);

/* Gives every daemon of every sub-grid the failure of the first that has one. It is for start-up. */
quarkd_status comms_agree_everywhere(comms *, quarkd_status, quarkd_error *);

/* ---- Collective within the sub-grid ---- */

quarkd_status comms_agree(comms *, quarkd_status, quarkd_error *);
bool comms_all(comms *, bool);
int comms_least(comms *, int);
double comms_largest(comms *, double);
void comms_broadcast(comms *, int root, void *data, size_t bytes);
void comms_gather(comms *, const void *mine, void *all, size_t bytes);

/* Gives rank 0's clock_seconds. */
double comms_clock(comms *);

/* Every rank gets the same sums. If they are to be deterministic, they are added in the order of this grid. */
void comms_sum(comms *, const int sides[4], double *values, int count);

/* Each rank gives its own parts of an array, with zeros elsewhere, and gets the whole. Its words have 8 bytes. */
void comms_merge(comms *, void *data, size_t bytes);
