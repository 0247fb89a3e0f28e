/* Swaps the faces of a lattice with the neighbouring ranks.
 *
 * Face k is what a hop in direction k / 2 reads beyond this rank's block, forwards if k is even. A rank packs face k
 * for the neighbour on the other side, and gets its own from the neighbour on that side. The faces lie one after
 * another.
 *
 * The host drives every transport, and the device never waits for another rank. Peers write into each other's ghosts,
 * and then send an empty message. There are two sets of ghosts, so a peer may write the next while these are read. */
#pragma once
#include "backend.h"
#include "comms/comms.h"

typedef enum {
    TRANSPORT_STAGED, /* through pinned host memory and MPI */
    TRANSPORT_GDR,    /* MPI reads and writes the device's memory */
    TRANSPORT_COPY,   /* to a peer, by a copy engine */
    TRANSPORT_WRITE,  /* to a peer, by the packing kernel itself */
    TRANSPORTS
} transport;

extern const char *const transport_names[TRANSPORTS];

/* The transport to a neighbour that is a peer, and to one that is not. A rank is its own peer. */
typedef struct {
    transport near, far;
} route;

typedef struct {
    uint64_t exchanges, faces[TRANSPORTS];
} exchange_counters;

typedef struct {
    comms *comms;
    backend *backend;
    size_t room;  /* for the faces of one exchange */
    char *device; /* three rooms: two of ghosts, and one to send from */
    char *host;   /* two rooms, pinned: to send from and to receive in */
    char **peers; /* their `device` by rank, or NULL */
    peer_handle handle;
    unsigned turn;
    int last_pattern[4];
    exchange_counters counters;
} exchanger;

enum { DEVICE_ROOMS = 3, HOST_ROOMS = 2 };

/* Replaces the exchanger's memory by this memory, or by none if `room` is 0. It is collective. Peers are the ranks that
 * can then write to each other over links of this performance rank or a better one; -1 allows none. */
void exchanger_move(exchanger *, size_t room, char *device_memory, char *host_memory, int worst_link);

/* Gives the number of ranks in each direction. */
static inline void process_grid(const geometry *g, int sides[4])
{
    for (int mu = 0; mu < 4; mu++)
        sides[mu] = g->global[mu] / g->extent[mu];
}

/* Whether this rank has such a neighbour on this lattice. */
bool has_neighbour(const exchanger *, const geometry *, bool peer);

typedef struct {
    struct face {
        int to, from;
        transport out, in;
        size_t offset, bytes;
    } face[FACES];
    face_targets targets; /* where to pack each face, at its offset */
    char *ghosts;         /* where they all arrive */
} face_exchange;

/* Where one face is packed, or where it arrives. It is NULL while a sequence is being recorded. */
static inline char *face_address(const face_exchange *e, int face, bool arriving)
{
    return !e->ghosts ? NULL : (arriving ? e->ghosts : (char *)e->targets.to[face]) + e->face[face].offset;
}

/* `bytes` is the size of each of a direction's two faces, and 0 if it takes no part. Exchanges must follow each other
 * on the device: all that read the last one's ghosts has been queued on `main` or has been followed by it. */
face_exchange faces_begin(exchanger *, stream *main, const geometry *, route, const size_t bytes[4]);

/* Sends the faces whose packing has been queued on the stream. It waits for the packing if another rank must be
 * told. */
void faces_send(exchanger *, const face_exchange *, stream *);

/* Waits for the faces of the directions in the mask. Kernels queued on the stream after this may read them. */
void faces_receive(exchanger *, const face_exchange *, stream *, int directions);
