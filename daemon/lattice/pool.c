#include "lattice/pool.h"

#include "base/heap.h"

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

static char *find_room(pool *p, size_t bytes, bool *refused_here)
{
    for (idle_block **link = &p->blocks; *link; link = &(*link)->next)
        if ((*link)->memory.bytes == bytes)
            return unlink_block(p, link).data;
    const bool allowed = p->used + p->idle + bytes <= p->budget;
    char *data = allowed ? p->backend->allocate(p->backend, p->kind, bytes) : NULL;
    p->allocations += allowed;
    *refused_here = !data;
    if (comms_all(p->comms, data))
        return data;
    if (data)
        p->backend->release(p->backend, p->kind, data);
    return NULL;
}

static quarkd_status refuse(pool *p, size_t bytes, const char *what, bool here, quarkd_error *err)
{
    describe_error(err, QUARKD_NO_MEMORY, "out of %s memory: %s needs %.1f MiB, and %.1f of %.1f MiB are in use",
                   p->kind == DEVICE_MEMORY ? "device" : "pinned host", what, (double)bytes / 0x1p20,
                   (double)p->used / 0x1p20, (double)p->budget / 0x1p20);
    comms_agree(p->comms, here ? QUARKD_NO_MEMORY : QUARKD_OK, err);
    return QUARKD_NO_MEMORY;
}

void pool_init(pool *p, backend *b, comms *c, memory_kind kind, size_t budget)
{
    *p = (pool){b, c, kind, budget >> 20 << 20, (size_t)comms_least(c, (int)(budget >> 20)) << 20};
}

quarkd_status pool_take(pool *p, size_t bytes, const char *what, memory *m, quarkd_error *err)
{
    if (bytes > p->least_budget)
        return refuse(p, bytes, what, bytes > p->budget, err);
    char *data;
    for (bool here = false; !(data = find_room(p, bytes, &here));) {
        if (!release_oldest(p) && !(p->reclaim && p->reclaim(p->reclaim_context))) {
            p->shortages++;
            return refuse(p, bytes, what, here, err);
        }
    }
    p->used += bytes;
    *m = (memory){data, bytes};
    return QUARKD_OK;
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
    *m = (memory){0};
}

void pool_trim(pool *p)
{
    while (p->blocks)
        p->backend->release(p->backend, p->kind, unlink_block(p, &p->blocks).data);
}
