#include "lattice/pool.h"

#include "base/heap.h"

#include <string.h>

typedef struct idle_block {
    struct idle_block *next;
    memory memory;
} idle_block;

static memory unlink_block(pool *p, idle_block **link)
{
    idle_block *block = *link;
    memory m = block->memory;
    *link = block->next;
    free(block);
    p->idle -= m.bytes;
    return m;
}

static bool release_oldest(pool *p)
{
    if (!p->blocks)
        return false;
    idle_block **link = &p->blocks;
    while ((*link)->next)
        link = &(*link)->next;
    p->backend->release(p->backend, p->kind, unlink_block(p, link).data);
    return true;
}

/* Prefers an idle allocation of the payer's own, since that need not be cleared. */
static idle_block **find_idle(pool *p, size_t bytes)
{
    idle_block **found = NULL;
    for (idle_block **link = &p->blocks; *link; link = &(*link)->next) {
        if ((*link)->memory.bytes == bytes && (*link)->memory.payer == p->payer)
            return link;
        found = (*link)->memory.bytes == bytes ? link : found;
    }
    return found;
}

static memory find_room(pool *p, size_t bytes, bool *refused_here)
{
    idle_block **idle = find_idle(p, bytes);
    if (idle)
        return unlink_block(p, idle);
    const bool allowed = p->used + p->idle + bytes <= p->budget;
    char *data = allowed ? p->backend->allocate(p->backend, p->kind, bytes) : NULL;
    p->allocations += allowed;
    *refused_here = !data;
    if (comms_all(p->comms, data))
        return (memory){data, bytes};
    if (data)
        p->backend->release(p->backend, p->kind, data);
    return (memory){0};
}

static const char *const kind_names[] = {
    [DEVICE_MEMORY] = "device", [PINNED_MEMORY] = "pinned host", [PAGED_MEMORY] = "host"};

static quarkd_status refuse(pool *p, size_t bytes, const char *what, shortage cause, bool here, quarkd_error *err)
{
    p->shortage = cause;
    p->refused_total = p->used + bytes;
    describe_error(err, QUARKD_NO_MEMORY, "out of %s memory: %s needs %.1f MiB, and %.1f of %.1f MiB are in use%s",
                   kind_names[p->kind], what, mebibytes(bytes), mebibytes(p->used), mebibytes(p->budget),
                   cause == SHORT_OUTSIDE ? "; other processes hold the rest" : "");
    comms_agree(p->comms, here ? QUARKD_NO_MEMORY : QUARKD_OK, err);
    return QUARKD_NO_MEMORY;
}

static quarkd_status refuse_payer(pool *p, size_t bytes, const char *what, shortage cause, quarkd_error *err)
{
    p->shortage = cause;
    p->refused_total = p->used + bytes;
    return fail(err, QUARKD_NO_MEMORY,
                "out of %s memory: %s needs %.1f MiB, and you use %.1f of your limit of %.1f MiB", kind_names[p->kind],
                what, mebibytes(bytes), mebibytes(p->payer->used), mebibytes(p->payer->limit));
}

static bool reclaim(pool *p, const quota *payer)
{
    return p->reclaim && p->reclaim(p->reclaim_context, payer);
}

static void clear(pool *p, memory m)
{
    if (p->kind == PINNED_MEMORY) {
        memset(m.data, 0, m.bytes);
    } else if (p->kind == DEVICE_MEMORY) {
        p->backend->fill(p->backend, p->stream, m.data, 0, m.bytes);
        p->backend->finish(p->backend, p->stream);
    }
}

void pool_init(pool *p, backend *b, comms *c, stream *s, memory_kind kind, size_t budget)
{
    *p = (pool){b, c, kind, s, budget >> 20 << 20, (size_t)comms_least(c, (int)(budget >> 20)) << 20};
}

quarkd_status pool_admit(pool *p, size_t bytes, const char *what, quarkd_error *err)
{
    if (bytes > p->least_budget)
        return refuse(p, bytes, what, SHORT_FOR_GOOD, bytes > p->budget, err);
    return p->payer && bytes > p->payer->limit ? refuse_payer(p, bytes, what, SHORT_FOR_GOOD, err) : QUARKD_OK;
}

quarkd_status pool_take(pool *p, size_t bytes, const char *what, memory *m, quarkd_error *err)
{
    TRY(pool_admit(p, bytes, what, err));
    while (p->payer && p->payer->used + bytes > p->payer->limit && p->payer->limit < p->least_budget)
        if (!reclaim(p, p->payer))
            return refuse_payer(p, bytes, what, SHORT_OF_QUOTA, err);
    memory found;
    for (bool here = false; !(found = find_room(p, bytes, &here)).data;)
        if (!release_oldest(p) && !reclaim(p, NULL))
            return refuse(p, bytes, what, p->used + bytes > p->least_budget ? SHORT_OF_BUDGET : SHORT_OUTSIDE, here,
                          err);
    if (p->payer && found.payer != p->payer)
        clear(p, found);
    p->used += bytes;
    *m = (memory){found.data, bytes};
    memory_charge(m, p->payer);
    return QUARKD_OK;
}

quarkd_status pool_take_unpaid(pool *p, size_t bytes, const char *what, memory *m, quarkd_error *err)
{
    quota *payer = p->payer;
    p->payer = NULL;
    const quarkd_status status = pool_take(p, bytes, what, m, err);
    p->payer = payer;
    return status;
}

void memory_charge(memory *m, quota *payer)
{
    if (m->payer)
        m->payer->used -= m->bytes;
    if ((m->payer = payer))
        payer->used += m->bytes;
}

void pool_give(pool *p, memory *m)
{
    if (!m->data)
        return;
    idle_block *block = NEW(idle_block);
    *block = (idle_block){p->blocks, *m};
    p->blocks = block;
    p->used -= m->bytes;
    p->idle += m->bytes;
    memory_charge(m, NULL);
    *m = (memory){0};
    if (p->bypassed)
        pool_trim(p);
}

void pool_discard(pool *p, memory *m)
{
    pool_give(p, m);
    if (!p->bypassed)
        p->backend->release(p->backend, p->kind, unlink_block(p, &p->blocks).data);
}

void pool_lend(pool *p, memory *m)
{
    p->backend->release(p->backend, p->kind, m->data);
    m->data = NULL;
}

void pool_end_loan(pool *p, memory *m)
{
    p->used -= m->bytes;
    *m = (memory){0};
}

size_t pool_allowance(const pool *p)
{
    return p->payer && p->payer->limit < p->least_budget ? p->payer->limit : p->least_budget;
}

void pool_trim(pool *p)
{
    while (p->blocks)
        p->backend->release(p->backend, p->kind, unlink_block(p, &p->blocks).data);
}
