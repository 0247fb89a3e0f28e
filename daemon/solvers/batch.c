#include "solvers/batch.h"

#include "base/heap.h"
#include "lattice/graphs.h"
#include "solvers/pace.h"

/* The slots of paused members lie in the table too, beyond those that any launch reaches. */
enum { IN_FLIGHT = 2, TABLE_SLOTS = 4 * MAX_WIDTH };

/* Longer iterations hide the host's launches, and gain nothing from a graph. */
static const double launch_bound_seconds = 400e-6;

typedef struct {
    event *done;
    int width;
    member *members[MAX_WIDTH]; /* NULL once one has left */
    slot_report *reports;
    double seen_running;
} block;

struct batch {
    device *device;
    krylov_problem problem;
    batch_counters *counters;
    stream *stream;
    memory table, reports;
    pace pace;
    double last_read; /* when the last block was seen to end, if the next had been queued by then */
    int width;
    int halo_limit; /* the width beyond which the halo has found no room, since the batch was last empty */
    member *members[TABLE_SLOTS]; /* in the order of the table */
    member *waiting;              /* those that are not in the blocks */
    double unbilled;
    block blocks[IN_FLIGHT];
    int oldest, in_flight;
    /* A graph serves every width of its class: the slots beyond the last member have their gates shut.
     * Each block in flight has its own, which publishes to its reports. */
    captured_sequence graphs[IN_FLIGHT * WIDTH_CLASSES];
    bool updates_on_request; /* in the last block: see queue_block */
};

typedef struct {
    launch_context context;
    const krylov_problem *problem;
    int iterations;
    slot_report *reports;
    bool ends_with_update;
} block_plan;

static void timed_iterations(launch_context *l, const krylov_problem *p, int count)
{
    timer_begin(l->device->backend, "iterate");
    krylov_iterate(l, p, count);
    timer_end(l->device->backend);
}

static void timed_update(launch_context *l, const krylov_problem *p)
{
    timer_begin(l->device->backend, "update");
    krylov_update(l, p);
    timer_end(l->device->backend);
}

static void queue_block_plan(void *context)
{
    block_plan *plan = context;
    if (plan->iterations)
        timed_iterations(&plan->context, plan->problem, plan->iterations);
    if (plan->ends_with_update)
        timed_update(&plan->context, plan->problem);
    publish_reports(&plan->context, plan->reports);
}

static launch_context context_of(const batch *b, int width)
{
    return (launch_context){.device = b->device,
                            .stream = b->stream,
                            .lattice = &b->problem.op.lattice,
                            .slots = (slot *)b->table.data,
                            .width = width,
                            .parity = b->problem.op.parity};
}

void batch_queue_every_kernel(void *sample)
{
    const batch_sample *s = sample;
    const linear_operator *op = &s->problem->op;
    block_plan plan = {{s->device, .lattice = &op->lattice, .parity = op->parity, s->model}, s->problem, 1, NULL, true};
    for (plan.context.width = 1; plan.context.width <= 2; plan.context.width++)
        queue_block_plan(&plan);
    slot_table_write(&plan.context, 0, s->model);
    slot_table_edit(&plan.context, SLOT_MOVE, 0, 0);
}

/* ---- Graphs ---- */

static void forget_graphs(batch *b)
{
    for (int i = 0; i < COUNT(b->graphs); i++)
        device_forget(b->device, &b->graphs[i]);
}

static bool wants_graph(const batch *b, int width)
{
    if (b->device->backend->launch_bound)
        return width * b->pace.estimate <= launch_bound_seconds;
    return b->device->partitioned &&
           (b->problem.method->one_cycle_blocks || pace_block_iterations(&b->pace, width) == ROUND_ITERATIONS);
}

/* Gives the graph for this class of width, or NULL if its iterations are launched directly. */
static const captured_sequence *graph_for(batch *b, int size_class, int turn)
{
    captured_sequence *kept = &b->graphs[size_class * IN_FLIGHT + turn];
    block_plan plan = {context_of(b, class_widths[size_class]), &b->problem, ROUND_ITERATIONS, b->blocks[turn].reports,
                       true};
    return wants_graph(b, class_widths[size_class]) &&
                   device_capture(b->device, b->stream, queue_block_plan, &plan, kept)
               ? kept
               : NULL;
}

/* On a partitioned lattice a graph has to wait until the halo has room for its width. */
void batch_adopt_tuning(batch *b)
{
    forget_graphs(b);
    for (int i = 0; i < COUNT(b->graphs) && !b->device->partitioned; i++)
        graph_for(b, i / IN_FLIGHT, i % IN_FLIGHT);
    b->pace = (pace){b->pace.estimate, b->pace.least_capacity};
}

/* ---- Channels ---- */

static bool reserve_halo(const batch *b, stream *s, int width)
{
    const krylov_problem *p = &b->problem;
    halo *h = &b->device->halo;
    const size_t own = p->op.methods->halo_bytes ? p->op.methods->halo_bytes(&p->op) : 0;
    const size_t bytes = own > p->preconditioner.halo_bytes ? own : p->preconditioner.halo_bytes;
    return !halo_reserve(h, 1 << channel_number_of(&h->exchanger, s), (size_t)width * bytes, NULL);
}

/* A batch that starts to run keeps its channel, unless another is busy there and a channel is free. */
static void choose_channel(batch *b)
{
    device *d = b->device;
    const halo_channel *channels = d->halo.exchanger.channels;
    const int own = channel_number_of(&d->halo.exchanger, b->stream), count = CHANNELS - FIRST_BATCH_CHANNEL;
    for (int step = 0; step < count; step++) {
        const int i = FIRST_BATCH_CHANNEL + (own - FIRST_BATCH_CHANNEL + step) % count;
        const batch *other = d->batch_on[i];
        if ((other && other != b && other->stream == channels[i].stream && (other->width || other->in_flight)) ||
            !reserve_halo(b, channels[i].stream, 1))
            continue;
        if (i != own) {
            d->backend->follow(d->backend, channels[i].stream, b->stream);
            b->stream = channels[i].stream;
            forget_graphs(b);
        }
        d->batch_on[i] = b;
        return;
    }
}

/* ---- Members ---- */

void batch_add(batch *b, member *m)
{
    member **end = &b->waiting;
    while (*end)
        end = &(*end)->next;
    m->next = NULL;
    m->ended = m->stopping = false;
    m->place = -1;
    m->report = m->slot.report;
    *end = m;
}

static void stop_waiting(batch *b, const member *m)
{
    member **link = &b->waiting;
    while (*link != m)
        link = &(*link)->next;
    *link = m->next;
}

void batch_stop(batch *b, member *m)
{
    if (m->stopping || m->ended)
        return;
    m->stopping = true;
    if (m->place < 0) {
        stop_waiting(b, m);
        m->report.end = END_LIMIT;
        m->ended = true;
        return;
    }
    launch_context l = context_of(b, b->width);
    slot_table_edit(&l, SLOT_STOP, m->place, 0);
}

static void move_slot(batch *b, member *m, int place)
{
    launch_context l = context_of(b, b->width);
    slot_table_edit(&l, SLOT_MOVE, m->place, place);
    b->members[m->place] = NULL;
    b->members[m->place = place] = m;
}

static void close_gap(batch *b, int place)
{
    if (place != --b->width)
        move_slot(b, b->members[b->width], place);
}

/* A block still in flight has this member's gates shut, and so leaves it alone. */
static void leave(batch *b, member *m)
{
    b->members[m->place] = NULL;
    if (m->place < MAX_WIDTH)
        close_gap(b, m->place);
    else
        stop_waiting(b, m);
    for (int i = 0; i < IN_FLIGHT; i++)
        for (int j = 0; j < b->blocks[i].width; j++)
            if (b->blocks[i].members[j] == m)
                b->blocks[i].members[j] = NULL;
    m->ended = true;
}

/* Moves the slots of paused members out of the launches' reach. A member keeps running if the table has no free place
 * for it. */
static void park_paused_members(batch *b)
{
    int aside = MAX_WIDTH;
    for (int place = b->width - 1; place >= 0; place--) {
        member *m = b->members[place];
        if (!m->paused)
            continue;
        while (aside < TABLE_SLOTS && b->members[aside])
            aside++;
        if (aside == TABLE_SLOTS)
            return;
        move_slot(b, m, aside);
        close_gap(b, place);
        m->next = b->waiting;
        b->waiting = m;
    }
}

/* The halo grows by whole classes of width, because growing stops every rank. */
static bool has_halo_room(batch *b)
{
    if (!b->width)
        b->halo_limit = MAX_WIDTH;
    else if (b->width < b->halo_limit && !reserve_halo(b, b->stream, class_widths[width_class(b->width + 1)]))
        b->halo_limit = b->width;
    return b->width < b->halo_limit;
}

bool member_is_ready(const member *m, kernel_state kernels)
{
    return kernels == KERNELS_TUNED || (kernels == KERNELS_GENERAL && !m->wants_tuned);
}

/* Admits either the members that were paused, or those that have not yet begun. */
static void admit_waiting(batch *b, kernel_state kernels, bool begun)
{
    const int first = b->width, capacity = pace_capacity(&b->pace);
    launch_context l = context_of(b, 0);
    for (member **link = &b->waiting; *link && b->width < capacity;) {
        member *m = *link;
        if (m->paused || (m->place >= 0) != begun || !member_is_ready(m, kernels)) {
            link = &m->next;
            continue;
        }
        if (!has_halo_room(b))
            break;
        *link = m->next;
        if (begun)
            move_slot(b, m, b->width);
        else
            slot_table_write(&l, m->place = b->width, &m->slot);
        b->members[b->width++] = m;
    }
    l.slots += first;
    l.width = b->width - first;
    if (l.width && !begun)
        timed_update(&l, &b->problem);
}

/* ---- Blocks ---- */

static void note_members(batch *b, block *next)
{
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

/* Queues a reliable update for the range of slots whose last reports ask for one. It says whether they all do. */
static bool update_on_request(batch *b)
{
    int first = b->width, end = 0, count = 0;
    for (int i = 0; i < b->width; i++) {
        if (b->members[i]->report.gates & GATE_UPDATE) {
            first = count++ ? first : i;
            end = i + 1;
        }
    }
    launch_context l = context_of(b, end - first);
    l.slots += first;
    if (count)
        timed_update(&l, &b->problem);
    return count == b->width;
}

/* An update is usually for no slot at all. Where its faces would cross the network all the same, in double precision,
 * a long block leaves it to the start of the next, once the host has seen who wants it. */
static void queue_block(batch *b)
{
    device *d = b->device;
    const int turn = (b->oldest + b->in_flight++) % IN_FLIGHT;
    block *next = &b->blocks[turn];
    const captured_sequence *captured = graph_for(b, width_class(b->width), turn);
    b->updates_on_request = !captured && !b->problem.method->one_cycle_blocks && halo_moves_idle_faces(&d->halo);
    if (captured) {
        timer_begin(d->backend, "iterate");
        device_replay(d, b->stream, captured);
        timer_end(d->backend);
    } else {
        const bool only_updates = b->updates_on_request && update_on_request(b);
        const int iterations = only_updates ? 0 : pace_block_iterations(&b->pace, b->width);
        queue_block_plan(
            &(block_plan){context_of(b, b->width), &b->problem, iterations, next->reports, !b->updates_on_request});
    }
    if (b->updates_on_request && b->in_flight == 1)
        b->last_read = device_clock(d);
    next->done = device_mark(d, b->stream);
    note_members(b, next);
}

/* Reads the reports of a finished block of iterations, and returns the iterations that it did. */
static int read_block(batch *b, block *finished)
{
    int iterations = 0, sharers = 0;
    for (int i = 0; i < finished->width; i++)
        sharers += finished->members[i] != NULL;
    const double each = sharers ? b->unbilled / sharers : 0;
    b->unbilled = 0;
    for (int i = finished->width - 1; i >= 0; i--) {
        member *m = finished->members[i];
        if (!m)
            continue;
        iterations += finished->reports[i].iterations - m->report.iterations;
        m->report = finished->reports[i];
        m->seconds += each;
        if (m->report.end != END_NONE || b->device->backend->fault.status)
            leave(b, m);
    }
    return iterations;
}

/* A block's time is known only if the host saw both it and the one before while they ran, and then saw them end. */
bool batch_read(batch *b)
{
    const int queued = b->in_flight;
    /* The clock is read before the poll. Otherwise a pause of this thread after the poll would count as time in which
     * the block still ran. */
    const double polled = device_clock(b->device);
    while (b->in_flight && device_reached(b->device, b->blocks[b->oldest].done)) {
        block *finished = &b->blocks[b->oldest];
        const int iterations = read_block(b, finished);
        const double now = device_clock(b->device);
        const bool timely = now - finished->seen_running < finished->width * b->pace.estimate / 4 + 2e-5;
        if (b->last_read && timely && iterations > 0)
            pace_record(&b->pace, finished->width, iterations, now - b->last_read);
        b->oldest = (b->oldest + 1) % IN_FLIGHT;
        b->last_read = --b->in_flight && timely ? now : 0;
    }
    if (b->in_flight)
        b->blocks[b->oldest].seen_running = polled;
    return b->in_flight < queued;
}

/* A block that is queued behind another hides the host's delay, but makes new members wait for both. The rest of the
 * batch then waits for those at the end, which costs much where a block is a large part of a solve. */
static int most_in_flight(const batch *b)
{
    const bool alone_and_short = b->width == 1 && b->pace.estimate <= launch_bound_seconds;
    return b->updates_on_request || (b->problem.method->one_cycle_blocks && !alone_and_short) ? 1 : IN_FLIGHT;
}

bool batch_queue(batch *b, kernel_state kernels)
{
    if (b->in_flight >= most_in_flight(b))
        return false;
    const double start = clock_seconds();
    if (b->device->partitioned && !b->width && !b->in_flight)
        choose_channel(b);
    park_paused_members(b);
    admit_waiting(b, kernels, true);
    admit_waiting(b, kernels, false);
    if (!b->width)
        return false;
    queue_block(b);
    b->unbilled += clock_seconds() - start;
    return true;
}

void batch_bill(batch *b, double seconds)
{
    b->unbilled += seconds;
}

int batch_capacity(const batch *b)
{
    return pace_capacity(&b->pace);
}

bool batch_in_flight(const batch *b)
{
    return b->in_flight;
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
    TRY(pool_take(&d->tables, TABLE_SLOTS * sizeof(slot), "a slot table", &table, err));
    quarkd_status status =
        pool_take_unpaid(&d->pinned, sizeof(slot_report[IN_FLIGHT][MAX_WIDTH]), "a slot table", &reports, err);
    if (status) {
        pool_give(&d->tables, &table);
        return status;
    }
    backend *be = d->backend;
    batch *b = NEW(batch);
    *b = (batch){.device = d,
                 .problem = *p,
                 .counters = counters,
                 .stream =
                     d->partitioned ? d->halo.exchanger.channels[FIRST_BATCH_CHANNEL].stream : device_take_stream(d),
                 .table = table,
                 .reports = reports};
    for (int i = 0; i < IN_FLIGHT; i++)
        b->blocks[i].reports = (slot_report *)reports.data + (ptrdiff_t)i * MAX_WIDTH;
    be->fill(be, b->stream, table.data, 0, table.bytes);

    b->pace.estimate = (double)(p->op.passes + p->preconditioner.passes) *
                       (double)vector_bytes(&p->op.lattice, p->op.parity, p->op.precision) / be->bandwidth;
    b->pace.least_capacity = be->launch_bound ? (int)p->preconditioner.sharers : 0;
    *created = b;
    return QUARKD_OK;
}

void batch_destroy(batch *b)
{
    backend *be = b->device->backend;
    be->finish(be, b->stream);
    forget_graphs(b);
    for (int i = 0; i < CHANNELS; i++)
        b->device->batch_on[i] = b->device->batch_on[i] == b ? NULL : b->device->batch_on[i];
    device_give_stream(b->device, b->stream);
    pool_give(&b->device->tables, &b->table);
    pool_give(&b->device->pinned, &b->reports);
    free(b);
}
