#include "comms/comms.h"

#include "base/heap.h"
#include "base/log.h"
#include "comms/stopping.h"
#include "comms/watchdog.h"

#include <sched.h>
#include <string.h>

/* ---- Collective calls ---- */

void comms_check_fault(comms *c)
{
    if (c->size > 1 && c->fault && c->fault->status) {
        log_warning("rank %d ends the service: %s", c->world->rank, c->fault->message);
        c->world->abort(c->world);
    }
}

static bool in_company(comms *c)
{
    comms_check_fault(c);
    return c->size > 1;
}

static quarkd_status agree(network *n, quarkd_status status, quarkd_error *err)
{
    const int first = n->least(n, status ? n->rank : n->size);
    if (first == n->size)
        return QUARKD_OK;
    quarkd_error cause = {.status = status};
    if (status && err)
        cause = *err;
    n->broadcast(n, first, &cause, sizeof cause);
    return fail(err, cause.status, "on rank %d: %s", first, cause.message);
}

quarkd_status comms_agree_everywhere(comms *c, quarkd_status status, quarkd_error *err)
{
    if (c->world && c->world->size > 1)
        status = agree(c->world, status, err);
    c->failed_together = status;
    return status;
}

quarkd_status comms_agree(comms *c, quarkd_status status, quarkd_error *err)
{
    return in_company(c) ? agree(c->ranks, status, err) : status;
}

int comms_least(comms *c, int mine)
{
    return in_company(c) ? c->ranks->least(c->ranks, mine) : mine;
}

double comms_largest(comms *c, double mine)
{
    if (!in_company(c))
        return mine;
    double *all = NEW_ARRAY(double, (size_t)c->size);
    c->ranks->gather(c->ranks, &mine, all, sizeof mine);
    for (int rank = 0; rank < c->size; rank++)
        mine = all[rank] > mine ? all[rank] : mine;
    free(all);
    return mine;
}

bool comms_all(comms *c, bool mine)
{
    return comms_least(c, mine);
}

void comms_broadcast(comms *c, int root, void *data, size_t bytes)
{
    if (in_company(c))
        c->ranks->broadcast(c->ranks, root, data, bytes);
}

void comms_gather(comms *c, const void *mine, void *all, size_t bytes)
{
    if (in_company(c))
        c->ranks->gather(c->ranks, mine, all, bytes);
    else
        memcpy(all, mine, bytes);
}

double comms_clock(comms *c)
{
    double now = clock_seconds();
    comms_broadcast(c, 0, &now, sizeof now);
    return now;
}

/* This adds in the same order as the devices do: see comms/combine.h. */
static void sum_in_order(comms *c, const int sides[4], double *values, int count)
{
    double *all = NEW_ARRAY(double, (size_t)c->size *(size_t)count), *sums = NEW_ARRAY(double, (size_t)c->size);
    c->ranks->gather(c->ranks, values, all, (size_t)count * sizeof *values);
    int *ranks = NEW_ARRAY(int, (size_t)c->size);
    for (int place = 0; place < c->size; place++)
        ranks[place] = grid_rank_at(c->grid.order, sides, place);
    for (int i = 0; i < count; i++) {
        for (int place = 0; place < c->size; place++)
            sums[place] = all[(ptrdiff_t)count * ranks[place] + i];
        for (int left = c->size, members; left > 1; left /= members) {
            members = group_size(left, SUM_GROUP);
            for (int place = 0; place < left; place++)
                sums[place / members] = (place % members ? sums[place / members] : 0) + sums[place];
        }
        values[i] = sums[0];
    }
    free(ranks);
    free(sums);
    free(all);
}

void comms_sum(comms *c, const int sides[4], double *values, int count)
{
    if (!in_company(c))
        return;
    const double start = clock_seconds();
    if (c->deterministic)
        sum_in_order(c, sides, values, count);
    else
        c->ranks->sum(c->ranks, values, count);
    c->seconds += clock_seconds() - start;
}

void comms_merge(comms *c, void *data, size_t bytes)
{
    if (!in_company(c))
        return;
    const double start = clock_seconds();
    c->ranks->merge(c->ranks, data, bytes);
    c->seconds += clock_seconds() - start;
}

/* ---- Start and end ---- */

comms comms_single(int partition)
{
    return (comms){.size = 1,
                   .sub_grid_count = 1,
                   .grid = {1, {1, 1, 1, 1}, {0, 1, 2, 3}},
                   .partition = partition,
                   .local_count = 1,
                   .core_sharers = 1,
                   .patience_seconds = 1};
}

/* Starting MPI without a launcher takes a while and leaves a helper process, so it is not tried. */
static bool was_launched(void)
{
    return getenv("OMPI_COMM_WORLD_SIZE") || getenv("PMIX_RANK") || getenv("PMI_RANK") || getenv("PALS_RANKID");
}

static long long product(const int sides[4])
{
    return sides[0] ? (long long)sides[0] * sides[1] * sides[2] * sides[3] : 0;
}

static quarkd_status check_grids(const comms_settings *s, int ranks, quarkd_error *err)
{
    const int *g = s->geom, *p = s->sub_grids;
    if (g[0] && product(g) != ranks)
        return fail(err, QUARKD_INVALID,
                    "the grid %d,%d,%d,%d needs %lld ranks, not %d; start it with mpirun -np %lld, or with an srun "
                    "whose --mpi suits this MPI",
                    g[0], g[1], g[2], g[3], product(g), ranks, product(g));
    if (p[0] && ranks % product(p))
        return fail(err, QUARKD_INVALID, "%d rank%s cannot be divided into the %lld sub-grids of --grid-partition",
                    ranks, ranks == 1 ? "" : "s", product(p));
    for (int mu = 0; mu < 4 && g[0] && p[0]; mu++)
        if (g[mu] % p[mu])
            return fail(err, QUARKD_INVALID, "the grid has %d rank%s in %c, which --grid-partition cannot divide by %d",
                        g[mu], g[mu] == 1 ? "" : "s", "xyzt"[mu], p[mu]);
    return QUARKD_OK;
}

static quarkd_status check_same(network *world, const void *same, size_t bytes, quarkd_error *err)
{
    void *first = memcpy(allocate(1, bytes), same, bytes);
    world->broadcast(world, 0, first, bytes);
    const bool differ = memcmp(first, same, bytes) != 0;
    free(first);
    return differ ? fail(err, QUARKD_INVALID,
                         "the settings for grids, transports, tuning or reductions differ from rank 0's; give every "
                         "rank the same flags and QUDA_ variables")
                  : QUARKD_OK;
}

static void find_sub_grid(comms *c, const comms_settings *s)
{
    const int *parts = s->sub_grids[0] ? s->sub_grids : (const int[]){1, 1, 1, 1};
    c->sub_grid_count = (int)product(parts);
    c->size = c->grid.ranks = c->world->size / c->sub_grid_count;
    c->sub_grid = c->world->rank / c->size;
    memset(c->grid.fixed, 0, sizeof c->grid.fixed);
    if (s->geom[0]) {
        int position[4];
        grid_position(s->order, s->geom, c->world->rank, position);
        for (int mu = 0; mu < 4; mu++) {
            c->grid.fixed[mu] = s->geom[mu] / parts[mu];
            position[mu] /= c->grid.fixed[mu];
        }
        c->sub_grid = grid_rank(s->order, parts, position);
    }
    c->ranks = c->world->split(c->world, c->sub_grid, c->world->rank);
    c->rank = c->ranks->rank;
}

static void meet_locals(comms *c)
{
    network *node = c->node = c->world->split_by_node(c->world);
    c->local_rank = node->rank;
    c->local_count = node->size;
    c->locals = NEW_ARRAY(daemon_place, (size_t)node->size);
    node->gather(node, &(daemon_place){c->sub_grid, c->rank}, c->locals, sizeof *c->locals);

    cpu_set_t mine = {0}, *all = NEW_ARRAY(cpu_set_t, (size_t)node->size);
    sched_getaffinity(0, sizeof mine, &mine);
    node->gather(node, &mine, all, sizeof mine);
    for (int i = 0; i < node->size; i++) {
        CPU_AND(&all[i], &all[i], &mine);
        c->core_sharers += i != node->rank && CPU_COUNT(&all[i]);
    }
    free(all);
}

quarkd_status comms_open(comms *c, const comms_settings *s, const void *same, size_t bytes, quarkd_error *err)
{
    *c = comms_single(s->partition);
    c->deterministic = s->deterministic;
    c->patience_seconds = s->patience_seconds;
    memcpy(c->grid.order, s->order, sizeof s->order);
    if (s->mpi == MPI_NEVER || (s->mpi == MPI_IF_LAUNCHED && !was_launched()))
        return check_grids(s, 1, err);

    TRY(network_open(&c->world, err));
    TRY(comms_agree_everywhere(c, check_same(c->world, same, bytes, err), err));
    if ((c->failed_together = check_grids(s, c->world->size, err)))
        return QUARKD_INVALID;
    find_sub_grid(c, s);
    meet_locals(c);
    if (c->world->size > 1 && !(c->watchdog = watchdog_create(c->world, s->patience_seconds))) {
        log_warning("cannot start the thread that watches for lost ranks");
        c->world->abort(c->world);
    }
    c->stopping = c->watchdog ? stopping_create(c->world) : NULL;
    return QUARKD_OK;
}

void comms_ask_to_stop(comms *c)
{
    if (c->stopping)
        stopping_ask(c->stopping);
}

void comms_set_pulse(comms *c, unsigned *pulse)
{
    if (c->watchdog)
        watchdog_set_pulse(c->watchdog, pulse);
}

const double stop_poll_seconds = 0.05;

void comms_follow_stop(comms *c)
{
    if (c->stopping)
        stopping_follow(c->stopping);
}

void comms_close(comms *c)
{
    if (c->stopping)
        stopping_destroy(c->stopping);
    if (c->watchdog)
        watchdog_destroy(c->watchdog);
    network *groups[] = {c->node, c->ranks, c->world};
    for (int i = 0; i < COUNT(groups); i++)
        if (groups[i])
            groups[i]->close(groups[i]);
    free(c->locals);
}
