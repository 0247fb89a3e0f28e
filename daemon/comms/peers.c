#include "comms/peers.h"

#include "base/heap.h"

#include <limits.h>
#include <string.h>

static bool is_local(const comms *c, int rank)
{
    for (int i = 0; i < c->local_count; i++)
        if (c->locals[i].sub_grid == c->sub_grid && c->locals[i].rank == rank)
            return true;
    return false;
}

/* NVSHMEM knows its own links, and some of those reach other nodes. */
static char *find_peer(const comms *c, backend *b, nvshmem *n, const peer_memory *m, int rank, const peer_handle *h,
                       int worst_link)
{
    if (n)
        return worst_link == INT_MAX || b->has_link(b, h->place, worst_link) ? nvshmem_address(n, m->own, rank) : NULL;
    return h->valid && is_local(c, rank) && b->has_link(b, h->place, worst_link) ? b->attach(b, h, m->bytes) : NULL;
}

static void drop_peer(backend *b, peer_memory *m, int rank)
{
    if (m->peers[rank] && m->handle.valid)
        b->detach(b, m->peers[rank], m->bytes);
    m->peers[rank] = NULL;
}

static void drop_one_sided_peers(comms *c, backend *b, peer_memory *m)
{
    const size_t row = (size_t)c->size / 8 + 1;
    uint8_t *mine = allocate(1, row), *all = allocate((size_t)c->size, row);
    for (int rank = 0; rank < c->size; rank++)
        mine[rank / 8] |= (uint8_t)((m->peers[rank] != NULL) << rank % 8);
    c->ranks->gather(c->ranks, mine, all, row);
    for (int rank = 0; rank < c->size; rank++)
        if (!(all[(size_t)rank * row + (size_t)c->rank / 8] >> c->rank % 8 & 1))
            drop_peer(b, m, rank);
    free(mine);
    free(all);
}

peer_memory peers_share(comms *c, backend *b, nvshmem *n, char *own, size_t bytes, int worst_link)
{
    peer_memory m = {own, bytes, NEW_ARRAY(char *, (size_t)c->size)};
    if (c->size > 1 && worst_link >= 0) {
        peer_handle *handles = NEW_ARRAY(peer_handle, (size_t)c->size);
        if (!n)
            m.handle = b->share(b, own, bytes);
        memcpy(m.handle.place, b->place, sizeof m.handle.place);
        c->ranks->gather(c->ranks, &m.handle, handles, sizeof *handles);
        for (int rank = 0; rank < c->size && (n || m.handle.valid); rank++)
            m.peers[rank] = rank == c->rank ? NULL : find_peer(c, b, n, &m, rank, &handles[rank], worst_link);
        drop_one_sided_peers(c, b, &m);
        free(handles);
    }
    m.peers[c->rank] = own;
    return m;
}

void peers_unshare(comms *c, backend *b, peer_memory *m)
{
    if (!m->peers)
        return;
    comms_all(c, true); /* Nobody is still writing. */
    for (int rank = 0; rank < c->size; rank++)
        if (rank != c->rank)
            drop_peer(b, m, rank);
    comms_all(c, true); /* Nobody still has this rank's memory. */
    if (m->handle.valid)
        b->unshare(b, m->own, m->bytes, &m->handle);
    free(m->peers);
    *m = (peer_memory){0};
}
