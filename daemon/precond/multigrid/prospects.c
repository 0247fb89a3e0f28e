#include "precond/multigrid/prospects.h"

#include "base/heap.h"
#include "precond/multigrid/hierarchy.h"
#include "precond/multigrid/keeping.h"
#include "systems/strategy.h"

#include <math.h>
#include <xxhash.h>

enum { MAX_ROWS = 256, FIRST_LOOK = 32, WIDEST = 16 };

/* The model is rough, so multigrid must promise to be this many times faster. It is better fitted to a GPU. */
static const double margin = 1.5, margin_on_a_gpu = 1.25;

/* A Krylov solver may rest on a plateau, so a forecast goes no further than so many times the iterations done. */
static const double longest_forecast = 3;

/* A look at the compiler's progress takes some milliseconds, so there is at most one in so many seconds. */
static const double compiler_look_seconds = 0.03;

/* In seconds. A batch of w solves takes each + shared / w for each of them. */
typedef struct {
    double each, shared;
} cost;

struct prospect {
    prospect *next;
    uint64_t key;
    cost iteration, cycle;
    double prices[MULTIGRID_TO_BUILD + 1];
    double iterations, cycles; /* for each factor of e; the first is 0 until it is known */
    double saved, spent;       /* since the last build from noise, and on those builds */
    double next_compiler_look;
    int entries, began_without, wanting; /* These count the solves that are running. */
    uint64_t wanted_on;                  /* the checksum of the field that was last chosen for */
    int choices;                         /* to make a hierarchy */
    bool lacked_room;                    /* beside the solves that began without */
};

/* Gives the usual number of cycles for each factor of e in the residual. */
static double usual_cycles(const gauge_field *u, const solve_request *r)
{
    const bool is_small = u->device->backend->launch_bound && count_sites(u->lattice.global) <= 1 << 16;
    return (r->system.action.doublet ? 1.5 : 1) * (is_small ? 0.48 : 0.6);
}

/* The unit is an iteration of a Krylov solver in a wide batch. On a GPU a cycle takes about 5 of those for each solve,
 * and reading the coarse levels 11 for the batch; the CPU shares nothing. The launches of an iteration take about 20
 * microseconds. The GPU's numbers are fitted to an H100, on 8^4, 16^4 and 32^4. */
static void model_costs(prospect *r, const gauge_field *u, const solve_request *request)
{
    const backend *b = u->device->backend;
    const geometry g = operator_lattice(u, &request->system.action);
    const hierarchy h = with_flavours(hierarchy_choose(b, &g, request->multigrid), g.slices);
    const int precision = first_approach(u->device, &g, &request->system, request->solver, request->sloppy).precision;
    const double unit = (b->launch_bound ? 1.35 : 1) * action_of(request->system.action.kind)->iteration_passes *
                        (double)vector_bytes(&g, EVEN, precision) / b->bandwidth;
    const double launches = b->launch_bound ? 20e-6 : 0;
    r->iteration = (cost){unit, b->launch_bound ? 0.3 * unit + launches : 0};
    r->cycle = b->launch_bound ? (cost){5 * unit, 11 * unit + (14 * h.count - 9) * launches} : (cost){14 * unit};
    const double build = 1500 * unit + 3000 * launches;
    const double inverses =
        (b->launch_bound ? 0.6 : 2) * pow((double)dense_size(&h), 3) / b->bandwidth + 100 * launches;
    r->prices[MULTIGRID_TO_INVERT] = inverses;
    r->prices[MULTIGRID_TO_CARRY] = 0.1 * build + inverses;
    r->prices[MULTIGRID_TO_REFRESH] = 0.4 * build + inverses;
    r->prices[MULTIGRID_TO_BUILD] = build + inverses;
}

static uint64_t key_of(const gauge_field *u, const solve_request *r)
{
    const action_parameters *a = &r->system.action;
    const int *dims = u->lattice.global;
    const double numbers[] = {
        r->owner,          a->kind,
        roughly(a->mass),  roughly(a->csw),
        roughly(a->csw_t), fabs(twist_on(a, EVEN) + twist_on(a, ODD)),
        a->epsilon,        a->doublet,
        a->anisotropy,     a->flips,
        a->boundary_shift, dims[0],
        dims[1],           dims[2],
        dims[3],           r->system.matrix == QUARKD_NORMAL ? 1 + (r->system.sites == QUARKD_ALL_SITES) : 0};
    return XXH3_64bits_withSeed(numbers, sizeof numbers, u->kin);
}

/* Takes the row out of the list, and drops idle ones from the end of that. */
static prospect *take_row(prospects *l, uint64_t key)
{
    int kept = 0;
    for (prospect **link = &l->rows, *r; (r = *link);) {
        if (r->key != key && (r->entries || ++kept < MAX_ROWS)) {
            link = &r->next;
            continue;
        }
        *link = r->next;
        if (r->key == key)
            return r;
        free(r);
    }
    return NULL;
}

void prospects_enter(prospects *l, gauge_field *u, const solve_request *request, queued_solves queued,
                     prospect_entry *e)
{
    const uint64_t key = key_of(u, request);
    prospect *r = take_row(l, key);
    if (!r) {
        *(r = NEW(prospect)) = (prospect){.key = key, .cycles = usual_cycles(u, request)};
        model_costs(r, u, request);
    }
    r->next = l->rows;
    l->rows = r;
    r->entries++;
    *e = (prospect_entry){r, u, *request, queued, .choices_seen = r->choices};
}

/* Counts the factors of e by which a whole solve's residual falls. */
static double count_folds(const prospect_entry *e)
{
    return -log(e->request.tolerance);
}

static int count_factors(const prospect_entry *e)
{
    return e->request.system.matrix == QUARKD_NORMAL ? 2 : 1;
}

/* Gives the time that multigrid saves on a solve, or 0 if it is not clearly faster. */
static double saving(const prospect_entry *e, double iterations, double folds)
{
    const prospect *r = e->row;
    const double width = fmin(r->entries, WIDEST);
    const double without = iterations * (r->iteration.each + r->iteration.shared / width);
    const double with = r->cycles * folds * (r->cycle.each + r->cycle.shared / width);
    return without > (e->gauge->device->backend->launch_bound ? margin_on_a_gpu : margin) * with ? without - with : 0;
}

static double whole_saving(const prospect_entry *e)
{
    return saving(e, e->row->iterations * count_folds(e), count_factors(e) * count_folds(e));
}

/* With an empty cache the kernels of a set-up take seconds to compile, in which a Krylov solver can go on. */
static bool would_wait_for_compiler(const prospect_entry *e)
{
    const double now = device_clock(e->gauge->device);
    if (e->request.patient)
        return false;
    if (now < e->row->next_compiler_look)
        return true;
    if (multigrid_is_compiled(e->gauge, &e->request))
        return false;
    e->row->next_compiler_look = now + compiler_look_seconds;
    return true;
}

/* `each` is saved on every solve that is running, and `past` has been missed. A field of molecular dynamics has few
 * solves, so what is carried to it must pay from those alone. */
static bool pays(const prospect_entry *e, double each, double past)
{
    prospect *r = e->row;
    if (each <= 0)
        return false;
    const bool is_wanted = r->wanting && r->wanted_on == e->gauge->checksum, moves = e->gauge->clock > 0;
    const multigrid_distance distance = is_wanted ? MULTIGRID_AT_HAND : multigrid_distance_for(e->gauge, &e->request);
    if (distance == MULTIGRID_AT_HAND)
        return true;
    const double ahead = each * r->entries + whole_saving(e) * e->queued.count(e->queued.context);
    if (moves && ahead < fmin(r->prices[distance], r->prices[MULTIGRID_TO_REFRESH]))
        return false;
    if (distance == MULTIGRID_TO_INVERT && past + ahead < r->prices[distance])
        return false;
    if (distance == MULTIGRID_TO_BUILD) {
        /* After a hierarchy has failed or been evicted, the savings must grow further before it is built again. */
        if (past + ahead < r->prices[distance] + (moves ? 0 : r->spent) || would_wait_for_compiler(e))
            return false;
        r->spent += r->prices[distance];
        r->saved = 0;
    }
    r->choices++;
    return true;
}

static bool set_wants(prospect_entry *e, bool wants)
{
    e->row->wanting += wants - e->wants;
    e->row->wanted_on = wants ? e->gauge->checksum : e->row->wanted_on;
    return e->wants = wants;
}

bool prospects_favour_start(prospect_entry *e)
{
    e->began_without = !set_wants(e, e->row->lacked_room || pays(e, whole_saving(e), e->row->saved));
    e->row->began_without += e->began_without;
    return e->wants;
}

bool prospects_await_room(const prospect_entry *e)
{
    return e->row->lacked_room && e->row->began_without;
}

void prospects_begin_stage(prospect_entry *e)
{
    e->older = e->newer = (struct mark){0};
    e->best = INFINITY;
    e->seen = 0;
    e->next_look = FIRST_LOOK;
}

/* The forecast carries on at the rate of the last half or more of the stage, since the start is faster than the rest.
 * What has been spent on the running solves is gone either way, so only their remainder counts. */
bool prospects_favour_change(prospect_entry *e, int iterations, double residual, double target)
{
    prospect *r = e->row;
    if (iterations && iterations != e->seen) {
        e->seen = iterations;
        e->best = fmin(e->best, log(residual) / 2);
        if (iterations >= 2 * e->newer.iterations) {
            e->older = e->newer;
            e->newer = (struct mark){iterations, e->best};
        }
    }
    const bool looks = iterations >= e->next_look && e->older.iterations;
    if ((!looks && e->choices_seen == r->choices) || r->lacked_room)
        return false;
    e->choices_seen = r->choices;
    if (iterations < FIRST_LOOK || !e->older.iterations)
        return set_wants(e, pays(e, whole_saving(e), 0));
    e->next_look = iterations + iterations / 4;
    const double folds = fmax(0, e->best - log(target) / 2);
    const double slope = (e->older.level - e->best) / (iterations - e->older.iterations);
    const double left = fmin(folds / slope, longest_forecast * iterations);
    r->iterations = fmax(r->iterations, count_passes(&e->request.system) * (iterations + left) / count_folds(e));
    return set_wants(e, pays(e, saving(e, left, folds), 0));
}

void prospects_note_failure(prospect_entry *e, quarkd_status status)
{
    e->row->lacked_room = status == QUARKD_NO_MEMORY && e->began_without;
    set_wants(e, false);
}

void prospects_leave(prospect_entry *e, int krylov_iterations, int cycles)
{
    prospect *r = e->row;
    if (krylov_iterations && !cycles) {
        r->iterations = krylov_iterations / count_folds(e);
        r->saved += whole_saving(e);
        /* One bad field does not rule multigrid out for the rest of its kin. */
        r->cycles += e->gauge->clock > 0 ? (usual_cycles(e->gauge, &e->request) - r->cycles) / 16 : 0;
    } else if (cycles && !e->began_without) {
        r->cycles = cycles / (count_factors(e) * count_folds(e));
        r->lacked_room = false;
    }
    set_wants(e, false);
    r->began_without -= e->began_without;
    r->entries--;
}

void prospects_destroy(prospects *l)
{
    for (prospect *r = l->rows, *next; r; r = next) {
        next = r->next;
        free(r);
    }
}
