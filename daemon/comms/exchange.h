/* Swaps the faces of a lattice with the neighbouring ranks, on a channel.
 *
 * Face k is what a hop in direction k / 2 reads beyond this rank's block, forwards if k is even. A rank packs face k
 * for the neighbour on the other side, and gets its own from the neighbour on that side. The faces lie one after
 * another. */
#pragma once
#include "comms/channels.h"

/* Gives the number of ranks in each direction. */
static inline void process_grid(const geometry *g, int sides[4])
{
    for (int mu = 0; mu < 4; mu++)
        sides[mu] = g->global[mu] / g->extent[mu];
}

/* Gives the rank from which this face comes, on a grid with these sides. */
int neighbour_across(const comms *, const int sides[4], int face);

/* Whether this rank has such a neighbour on this lattice. */
bool has_neighbour(const exchanger *, const geometry *, bool peer);

typedef struct {
    halo_channel *channel;
    message_pair face[FACES];
    size_t offset[FACES];
    int awaited;          /* Bit k is set if face k needs a signal or a message. */
    face_targets targets; /* where to pack each face, at its offset */
    char *ghosts;         /* where they all arrive */
} face_exchange;

/* Where one face is packed, or where it arrives. It is NULL for a recorded exchange that has no room yet. */
static inline char *face_address(const face_exchange *e, int face, bool arriving)
{
    return !e->ghosts ? NULL : (arriving ? e->ghosts : (char *)e->targets.to[face]) + e->offset[face];
}

/* `bytes` is the size of each of a direction's two faces, and 0 if it takes no part. Exchanges must follow each other
 * on the device: all that read the last one's ghosts has been queued on `main` or has been followed by it. */
face_exchange faces_begin(exchanger *, stream *main, const geometry *, route, const size_t bytes[4]);

/* Begins an exchange of face 0 alone with one partner, or with none if that is negative. Every rank calls it. Their
 * partners may change only together with `round`, which is positive. */
face_exchange pair_begin(exchanger *, stream *main, int partner, transport, size_t bytes, int round);

/* Starts MPI's part of the faces whose packing has been queued on the stream. The host then waits for the packing. */
void faces_send(exchanger *, const face_exchange *, stream *);

/* Completes the faces of the directions in the mask. Kernels queued on the stream after this may read them. */
void faces_receive(exchanger *, const face_exchange *, stream *, int directions);
