/* Checks and times every allowed transport between every two neighbours of the grid.
 *
 * A round takes one axis and one transport. Its pairs have no rank in common and run at once, so an axis takes up to
 * three phases. Each rank of a pair writes words that no other exchange has, and checks those that it gets. */
#include "lattice/graphs.h"
#include "ops/common/operation.h"

enum { PHASES = 3, ROUNDS = 4 * PHASES * TRANSPORTS, SHORT_BYTES = 512, CHECKED_EXCHANGES = 4 };

typedef struct {
    int rank, neighbour, axis;
    transport transport;
    int differs, takes_part;
    double latency_seconds, bytes_per_second;
} pair_report;

typedef struct {
    size_t count;
    pair_report pairs[];
} check_result;

typedef struct {
    task task;
    int sides[4];
    check_result *result;
    /* These describe the exchange that is queued next. Its seed is 0 if it is only timed. */
    pair_report now;
    size_t bytes;
    long_word seed;
} check;

static size_t long_bytes(const device *d)
{
    return d->backend->launch_bound ? 16 << 20 : 1 << 18;
}

static quarkd_status decode(decoder *d)
{
    const Qd__CheckTransports *m = d->message->check_transports;
    return decode_dims(d, m->n_dims, m->dims);
}

static void queue_pattern(check *c, void *words, int sender, int *differ)
{
    launch_context *l = &c->task.single.context;
    const pattern_args a = {words, c->seed * (long_word)l->device->comms->size + (long_word)sender, differ};
    launch_over_items(l, KERNEL_words_pattern, &a, c->now.takes_part ? c->bytes / sizeof(long_word) : 0);
}

static void queue_exchange(void *context)
{
    check *c = context;
    const launch_context *l = &c->task.single.context;
    exchanger *x = &l->device->halo.exchanger;
    const face_exchange e = pair_begin(x, l->stream, c->now.takes_part ? c->now.neighbour : NO_RANK, c->now.transport,
                                       c->bytes, c->task.round + 1);
    queue_pattern(c, face_address(&e, 0, false), c->now.rank, NULL);
    faces_send(x, &e, l->stream);
    faces_receive(x, &e, l->stream, 1);
    if (c->seed)
        queue_pattern(c, face_address(&e, 0, true), c->now.neighbour, (int *)c->task.pinned.data);
}

static void compile_pattern(task *t)
{
    launch_over_items(&t->single.context, KERNEL_words_pattern, &(pattern_args){0}, 0);
}

/* Pair i joins the coordinates i and i + 1 of a ring. A ring of one or two has a single pair. */
static bool is_in_phase(int pair, int side, int phase)
{
    return side <= 2 ? !pair && !phase : phase == (side % 2 && pair == side - 1 ? 2 : pair % 2);
}

/* Finds this rank's partner in the round, and says whether this rank is the first of the two. */
static bool find_partner(check *c, int round)
{
    device *d = c->task.single.context.device;
    const comms *ranks = d->comms;
    const int axis = round / TRANSPORTS / PHASES, phase = round / TRANSPORTS % PHASES, side = c->sides[axis];
    const transport t = round % TRANSPORTS;
    int position[4];
    grid_position(ranks->grid.order, c->sides, ranks->rank, position);
    const bool is_first = is_in_phase(position[axis], side, phase);
    const int neighbour = neighbour_across(ranks, c->sides, 2 * axis + !is_first);
    const bool is_paired = is_first || is_in_phase((position[axis] + side - 1) % side, side, phase);
    const bool is_possible = d->partitioned && (side > 1 || ranks->partition >> axis & 1) && halo_allows(&d->halo, t) &&
                             (t != TRANSPORT_WRITE || is_peer(&d->halo.exchanger, neighbour)) &&
                             (t != TRANSPORT_GDR || neighbour != ranks->rank);
    c->now = (pair_report){ranks->rank, neighbour, axis, t, .takes_part = is_paired && is_possible};
    return is_first;
}

static void measure_pair(check *c)
{
    const launch_context *l = &c->task.single.context;
    device *d = l->device;
    c->seed = 0;
    c->bytes = SHORT_BYTES;
    c->now.latency_seconds = device_time_here(d, l->stream, queue_exchange, c, 2e-3);
    c->bytes = long_bytes(d);
    c->now.bytes_per_second = (double)c->bytes / device_time_here(d, l->stream, queue_exchange, c, 4e-3);
    int *differs = memset(c->task.pinned.data, 0, sizeof *differs);
    for (int i = 1; i <= CHECKED_EXCHANGES; i++) {
        c->seed = (long_word)c->task.round * CHECKED_EXCHANGES + (long_word)i;
        c->bytes = i % 2 ? long_bytes(d) : SHORT_BYTES;
        queue_exchange(c);
    }
    d->backend->finish(d->backend, l->stream);
    c->now.differs = *differs;
}

static quarkd_status conclude(task *t, quarkd_error *err)
{
    check *c = (check *)t;
    comms *ranks = t->single.context.device->comms;
    const bool is_first = find_partner(c, t->round);
    t->done = t->round == ROUNDS - 1;
    if (comms_all(ranks, !c->now.takes_part))
        return QUARKD_OK;
    measure_pair(c);
    c->now.takes_part &= is_first;
    pair_report *all = NEW_ARRAY(pair_report, (size_t)ranks->size);
    comms_gather(ranks, &c->now, all, sizeof *all);
    for (const pair_report *p = all; p < all + ranks->size; p++) {
        if (p->takes_part) {
            c->result->pairs[c->result->count] = *p;
            c->result->pairs[c->result->count++].differs |= all[p->neighbour].differs;
        }
    }
    free(all);
    return QUARKD_OK;
}

static void destroy(task *t)
{
    free(((check *)t)->result);
}

static quarkd_status start(job *j)
{
    static const task_type type = {compile_pattern, conclude, destroy, .without_slot = true};
    const geometry g = job_lattice(j);
    device *d = j->context->device;
    TRY(task_create(&type, sizeof(check), d, &g, &j->task, &j->error));
    check *c = (check *)j->task;
    process_grid(&g, c->sides);
    c->result = allocate(1, sizeof *c->result + (size_t)d->comms->size * sizeof(pair_report[4][TRANSPORTS]));
    TRY(pool_take(&d->pinned, sizeof(int), "the check", &c->task.pinned, &j->error));
    return halo_reserve(&d->halo, FOR_TASKS, d->partitioned ? long_bytes(d) : 0, &j->error);
}

static void finish(job *j)
{
    check *c = (check *)j->task;
    if (!j->error.status) {
        j->result = c->result;
        c->result = NULL;
    }
}

static void encode(encoder *e)
{
    const check_result *r = e->job->result;
    e->result->transports = MESSAGE_LIST(e->arena, r->count);
    for (const pair_report *p = r->pairs; p < r->pairs + r->count; p++) {
        Qd__TransportCheck *m = e->result->transports[e->result->n_transports++] = MESSAGE(e->arena, transport_check);
        *m = (Qd__TransportCheck){m->base,
                                  (char *)transport_names[p->transport],
                                  p->rank,
                                  p->neighbour,
                                  p->axis,
                                  !p->differs,
                                  p->latency_seconds,
                                  p->bytes_per_second};
    }
}

const operation check_transports_operation = {
    QD__JOB__KIND_CHECK_TRANSPORTS, "check", 0, decode, needs_nothing, start, .finish = finish, encode};
