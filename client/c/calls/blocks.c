/* Tokens, and the blocks that a parallel job's processes write and read through them. */
#include "calls/fields.h"

#include <string.h>

/* Chooses the daemon that holds the block's first site, if that is on this node. A block that matches the daemons' grid
 * then goes straight to its GPU. */
static quarkd_status choose_link(quarkd_session *s, const token_contents *t, const int origin[4], quarkd_session **link,
                                 quarkd_error *err)
{
    uint32_t owner = 0, candidates = 0;
    for (int mu = 0; mu < 4; mu++)
        owner += (uint32_t)(origin[mu] / t->local_dims[mu]) * (uint32_t)t->rank_strides[mu];
    for (int i = 0; i < s->daemon_count; i++) {
        if (s->daemons[i].sub_grid == t->sub_grid && s->daemons[i].rank == owner)
            return link_to(s, i, link, err);
        candidates += s->daemons[i].sub_grid == t->sub_grid;
    }
    for (uint32_t i = 0, skipped = 0; candidates; i++)
        if (s->daemons[i].sub_grid == t->sub_grid && skipped++ == owner % candidates)
            return link_to(s, (int)i, link, err);
    return fail(err, QUARKD_NOT_FOUND, "the token's field is on sub-grid %u, which has no daemon at %s", t->sub_grid,
                s->destination.address);
}

static quarkd_status check_block(const token_contents *t, const int origin[4], const int extent[4], quarkd_error *err)
{
    for (int mu = 0; mu < 4; mu++) {
        if (t->local_dims[mu] < 1 || t->site_bytes < 1 || t->site_bytes > MAX_SLICES * 4 * SPIN_BYTES)
            return fail(err, QUARKD_INVALID,
                        "that is not a token; get one from quarkd_spinor_token or quarkd_gauge_token");
        if (origin[mu] < 0 || extent[mu] < 1 || extent[mu] > MAX_EXTENT)
            return fail(err, QUARKD_INVALID, "the block has %d sites from %c = %d, which no lattice holds", extent[mu],
                        "xyzt"[mu], origin[mu]);
    }
    return QUARKD_OK;
}

static quarkd_status move_block(quarkd_session *s, const quarkd_token *token, const int origin[4], const int extent[4],
                                double *data, bool read, quarkd_error *err)
{
    token_contents t;
    quarkd_session *link;
    quarkd_spinor *buffer;
    memcpy(&t, token, sizeof t);
    TRY(check_block(&t, origin, extent, err));
    TRY(choose_link(s, &t, origin, &link, err));
    const size_t bytes = count_sites(extent) * t.site_bytes;
    TRY(buffer_create(link, bytes, &buffer, err));
    if (!read)
        memcpy(quarkd_spinor_data(buffer), data, bytes);

    Qd__MoveBlock m = QD__MOVE_BLOCK__INIT;
    m.secret = (ProtobufCBinaryData){sizeof t.secret, t.secret};
    m.n_origin = m.n_extent = 4;
    m.origin = (int32_t *)origin;
    m.extent = (int32_t *)extent;
    m.buffer = read ? OUTPUT(buffer->field.handle) : INPUT(buffer->field.handle);
    m.read = read;
    const quarkd_status status = job_run(link, &JOB(move_block, MOVE_BLOCK, &m), NULL, err);
    if (!status && read)
        memcpy(data, quarkd_spinor_data(buffer), bytes);
    quarkd_spinor_destroy(buffer);
    return status;
}

quarkd_status quarkd_block_write(quarkd_session *s, const quarkd_token *token, const int origin[4], const int extent[4],
                                 const double *data, quarkd_error *err)
{
    MUST_NOT_BE_NULL(s && token && origin && extent && data, err);
    return move_block(s, token, origin, extent, (double *)data, false, err);
}

quarkd_status quarkd_block_read(quarkd_session *s, const quarkd_token *token, const int origin[4], const int extent[4],
                                double *data, quarkd_error *err)
{
    MUST_NOT_BE_NULL(s && token && origin && extent && data, err);
    return move_block(s, token, origin, extent, data, true, err);
}
