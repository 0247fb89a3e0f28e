#include "solvers/batch.h"

#include "base/heap.h"

#include <math.h>

enum { IN_FLIGHT = 2, MAX_BLOCK_ITERATIONS = 8 };

/* A graph serves every width up to its own: the slots beyond the last member have their gates shut. */
static const int graph_widths[] = {1, 2, 4, 6, 8, 12, 16, 24, 32, 48, MAX_WIDTH};

static const double block_seconds = 0.015;
/* Longer iterations hide the host's launches, and gain nothing from a graph. */
static const double launch_bound_seconds = 400e-6;

typedef struct {
    event *done;
    int width;
    member *members[MAX_WIDTH]; /* NULL once one has left */
    slot_report *reports;
} block;

struct batch {
    device *device;
    krylov_problem problem;
    batch_counters *counters;
    stream *stream;
    memory table, reports;
    double slot_seconds; /* roughly, for one iteration of one slot */
    int capacity, width;
    member *members[MAX_WIDTH]; /* in the order of the table */
    member *waiting;
    block blocks[IN_FLIGHT];
    int oldest, in_flight;
    graph *graphs[COUNT(graph_widths)];
    unsigned graph_epoch;
};

typedef struct {
    lane lane;
    const krylov_problem *problem;
    int iterations;
} block_plan;

static void queue_block_plan(void *context)
{
    const block_plan *plan = context;
    krylov_block(&plan->lane, plan->problem, plan->iterations);
}

static lane lane_of(const batch *b, int width)
{
    return (lane){.device = b->device,
                  .stream = b->stream,
                  .lattice = &b->problem.lattice,
                  .slots = (slot *)b->table.data,
                  .width = width,
                  .parity = b->problem.parity};
}

static block_plan plan_block(const batch *b, int width)
{
    double iterations = block_seconds / (width * b->slot_seconds);
    return (block_plan){lane_of(b, width), &b->problem, (int)fmax(1, fmin(iterations, MAX_BLOCK_ITERATIONS))};
}

static void queue_both_widths(void *context)
{
    block_plan *plan = context;
    for (plan->lane.width = 1; plan->lane.width <= 2; plan->lane.width++)
        queue_block_plan(plan);
    lane_write_slot(&plan->lane, 0, plan->lane.model);
    lane_edit_slot(&plan->lane, SLOT_MOVE, 0, 0);
}

bool batch_rehearse(device *d, const krylov_problem *p, const slot *model, rehearsal level)
{
    block_plan plan = {{.device = d, .lattice = &p->lattice, .parity = p->parity, .model = model}, p, 1};
    return d->backend->rehearse(d->backend, level, queue_both_widths, &plan);
}

/* ---- Graphs ---- */

static void forget_graphs(batch *b)
{
    backend *be = b->device->backend;
    for (int i = 0; i < COUNT(graph_widths); i++) {
        if (b->graphs[i])
            be->graph_destroy(be, b->graphs[i]);
        b->graphs[i] = NULL;
    }
    b->graph_epoch = be->epoch;
}

/* NULL if blocks of this width are launched directly. */
static graph *graph_for(batch *b, int width)
{
    backend *be = b->device->backend;
    int i = 0;
    while (graph_widths[i] < width)
        i++;
    if (!be->capture || b->device->comms->sum || graph_widths[i] * b->slot_seconds > launch_bound_seconds)
        return NULL;
    if (b->graph_epoch != be->epoch)
        forget_graphs(b);
    if (!b->graphs[i]) {
        block_plan plan = plan_block(b, graph_widths[i]);
        b->graphs[i] = be->capture(be, b->stream, queue_block_plan, &plan);
    }
    return b->graphs[i];
}

void batch_build_graphs(batch *b)
{
    for (int width = 1; width <= b->capacity; width++)
        graph_for(b, width);
}

/* ---- Members ---- */

void batch_add(batch *b, member *m)
{
    member **end = &b->waiting;
    while (*end)
        end = &(*end)->next;
    m->next = NULL;
    m->ended = m->stopping = false;
    m->report = m->slot.report;
    *end = m;
}

static int place_of(const batch *b, const member *m)
{
    int place = 0;
    while (b->members[place] != m)
        place++;
    return place;
}

void batch_stop(batch *b, member *m)
{
    if (m->stopping || m->ended)
        return;
    m->stopping = true;
    for (member **link = &b->waiting; *link; link = &(*link)->next) {
        if (*link == m) {
            *link = m->next;
            m->report.end = END_LIMIT;
            m->ended = true;
            return;
        }
    }
    lane l = lane_of(b, b->width);
    lane_edit_slot(&l, SLOT_STOP, place_of(b, m), 0);
}

/* The last slot moves into the gap. A block still in flight has this member's gates shut, and so leaves it alone. */
static void leave(batch *b, member *m)
{
    const int place = place_of(b, m), last = --b->width;
    lane l = lane_of(b, b->width);
    if (place != last)
        lane_edit_slot(&l, SLOT_MOVE, last, place);
    b->members[place] = b->members[last];
    for (int i = 0; i < IN_FLIGHT; i++)
        for (int j = 0; j < b->blocks[i].width; j++)
            if (b->blocks[i].members[j] == m)
                b->blocks[i].members[j] = NULL;
    m->ended = true;
}

static void admit_waiting(batch *b)
{
    const int first = b->width;
    lane l = lane_of(b, 0);
    for (; b->waiting && b->width < b->capacity; b->waiting = b->waiting->next) {
        lane_write_slot(&l, b->width, &b->waiting->slot);
        b->members[b->width++] = b->waiting;
    }
    l.slots += first;
    l.width = b->width - first;
    if (l.width)
        krylov_update(&l, &b->problem);
}

/* ---- Blocks ---- */

static void queue_block(batch *b)
{
    backend *be = b->device->backend;
    block *next = &b->blocks[(b->oldest + b->in_flight++) % IN_FLIGHT];
    block_plan plan = plan_block(b, b->width);
    graph *captured = graph_for(b, b->width);
    if (captured)
        be->replay(be, b->stream, captured);
    else
        queue_block_plan(&plan);
    lane_publish(&plan.lane, next->reports);
    next->done = be->mark(be, b->stream);

    next->width = b->width;
    for (int i = 0; i < b->width; i++) {
        next->members[i] = b->members[i];
        if (b->members[i]->widest < b->width)
            b->members[i]->widest = b->width;
    }
    b->counters->blocks++;
    b->counters->slot_blocks += (uint64_t)b->width;
    if (b->counters->widest < b->width)
        b->counters->widest = b->width;
}

static void read_block(batch *b, block *finished)
{
    for (int i = finished->width - 1; i >= 0; i--) {
        member *m = finished->members[i];
        if (!m)
            continue;
        m->report = finished->reports[i];
        if (m->report.end != END_NONE || b->device->backend->fault.status)
            leave(b, m);
    }
}

bool batch_step(batch *b, bool admit)
{
    backend *be = b->device->backend;
    bool happened = false;
    while (b->in_flight && be->reached(be, b->blocks[b->oldest].done)) {
        read_block(b, &b->blocks[b->oldest]);
        b->oldest = (b->oldest + 1) % IN_FLIGHT;
        b->in_flight--;
        happened = true;
    }
    if (b->in_flight == IN_FLIGHT)
        return happened;
    if (admit)
        admit_waiting(b);
    if (b->width)
        queue_block(b);
    return happened || b->width;
}

bool batch_busy(const batch *b)
{
    return b->width || b->waiting || b->in_flight;
}

const krylov_problem *batch_problem(const batch *b)
{
    return &b->problem;
}

quarkd_status batch_create(device *d, const krylov_problem *p, batch_counters *counters, batch **created,
                           quarkd_error *err)
{
    memory table, reports;
    TRY(pool_take(&d->memory, MAX_WIDTH * sizeof(slot), "a slot table", &table, err));
    quarkd_status status =
        pool_take(&d->pinned, sizeof(slot_report[IN_FLIGHT][MAX_WIDTH]), "a slot table", &reports, err);
    if (status) {
        pool_give(&d->memory, &table);
        return status;
    }
    backend *be = d->backend;
    batch *b = NEW(batch);
    *b = (batch){.device = d,
                 .problem = *p,
                 .counters = counters,
                 .stream = be->stream_create(be),
                 .table = table,
                 .reports = reports};
    for (int i = 0; i < IN_FLIGHT; i++)
        b->blocks[i].reports = (slot_report *)reports.data + (ptrdiff_t)i * MAX_WIDTH;
    be->zero(be, b->stream, table.data, table.bytes);

    /* An iteration takes as long as some 36 passes over a vector. Once a lattice fills the device, sixteen slots share
     * the links about as well as any more would. */
    b->slot_seconds = 36 * (double)vector_bytes(&p->lattice, p->parity, p->op.precision[SLOPPY]) / be->bandwidth;
    const int worthwhile = p->lattice.half >= 1 << 17 ? 16 : MAX_WIDTH;
    b->capacity = (int)fmax(1, fmin(block_seconds / b->slot_seconds, worthwhile));
    *created = b;
    return QUARKD_OK;
}

void batch_destroy(batch *b)
{
    backend *be = b->device->backend;
    be->finish(be, b->stream);
    forget_graphs(b);
    be->stream_destroy(be, b->stream);
    pool_give(&b->device->memory, &b->table);
    pool_give(&b->device->pinned, &b->reports);
    free(b);
}
