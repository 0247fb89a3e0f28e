#include "precond/deflation/savings.h"

#include "base/heap.h"

#include <math.h>
#include <xxhash.h>

enum { MAX_ROWS = 1024, MEASURING_SOLVES = 12, FEWEST_VECTORS = 16 };

struct savings_row {
    savings_row *next;
    uint64_t key;
    uid_t owner;
    normal_operator normal;
    lanczos_request planned; /* with no vectors if there is no room */
    int entries, waiting;
    bool measured; /* a solve has ended */
    int counted;   /* the solves that have converged without deflation */
    double saving; /* on those, in iterations */
    double spent;  /* on earlier builds */
    bool building;
};

/* Up to a factor, the square root of the condition number that deflation leaves: the eigenvalues of a second-order
 * operator in four dimensions grow as the root of their number. The factors fit the table in docs/performance.md. */
static double root_condition(const savings_row *r)
{
    return pow(operator_dimension(&r->normal.op) / (3 * r->normal.op.lattice.spins * r->planned.count), 0.25);
}

static double deflated_iterations(const savings_row *r, double tolerance)
{
    return 1.5 * root_condition(r) * log(2 / tolerance);
}

static double building_iterations(const savings_row *r)
{
    return 20 * root_condition(r) * (r->planned.count + 64);
}

static lanczos_request plan_space(const normal_operator *n, const solve_request *request, const pool *p)
{
    lanczos_request r = {(int)fmin(request->space_limit, operator_dimension(&n->op) / 16), PRECISION_HALF, 0,
                         USUAL_RESTARTS};
    while (r.count >= FEWEST_VECTORS && 2 * lanczos_bytes(&n->op, &r) > pool_allowance(p))
        r.count = r.count * 3 / 4;
    r.count = r.count >= FEWEST_VECTORS ? r.count : 0;
    return r;
}

void savings_enter(savings *l, gauge_field *u, const solve_request *request, savings_entry *e)
{
    const normal_operator n = normal_operator_of(u, &request->system);
    const uint64_t key = XXH3_64bits_withSeed(&n.key, sizeof n.key, u->checksum + request->owner);
    savings_row *row = NULL;
    int kept = 0;
    for (savings_row **link = &l->rows, *r; (r = *link);) {
        const bool same =
            r->key == key && r->owner == request->owner && geometry_equal(&r->normal.op.lattice, &n.op.lattice);
        if (!same && (r->entries || ++kept < MAX_ROWS)) {
            link = &r->next;
            continue;
        }
        *link = r->next;
        if ((row = same ? r : NULL))
            break;
        free(r);
    }
    if (!row)
        *(row = NEW(savings_row)) = (savings_row){.key = key, request->owner, n};
    row->next = l->rows;
    l->rows = row;
    row->planned = plan_space(&n, request, &u->device->memory);
    row->entries++;
    row->waiting++;
    *e = (savings_entry){row, true};
}

static bool will_pay(const savings_row *r, int queued)
{
    return r->counted &&
           r->saving / r->counted * (r->counted + r->entries + queued) >= building_iterations(r) + r->spent;
}

static bool has_space(const savings_row *r, gauge_field *u)
{
    space *s = space_find(u, &r->normal, r->owner);
    const bool enough = s && 2 * s->kept.quality > r->planned.count;
    space_release(s);
    return enough;
}

bool savings_must_wait(const savings_entry *e, gauge_field *u)
{
    const savings_row *r = e->row;
    return r->building ||
           (!r->measured && r->entries - r->waiting >= MEASURING_SOLVES && r->planned.count && !has_space(r, u));
}

bool savings_start_building(savings_entry *e, gauge_field *u, int queued)
{
    savings_row *r = e->row;
    if (!r->planned.count || !will_pay(r, queued) || has_space(r, u))
        return false;
    r->building = true;
    if (space_build(u, &r->normal, r->planned, r->owner, true, &e->building, &(const space *){NULL}, NULL))
        savings_end_building(e, false);
    return r->building;
}

void savings_stop_waiting(savings_entry *e)
{
    e->row->waiting--;
    e->waiting = false;
}

/* After a space has failed or been evicted, the savings must grow further before it is built again. */
void savings_end_building(savings_entry *e, bool interrupted)
{
    savings_row *r = e->row;
    if (e->building)
        task_destroy(e->building);
    e->building = NULL;
    r->building = false;
    if (interrupted)
        return;
    r->spent += building_iterations(r);
    r->saving = r->counted = 0;
}

void savings_leave(savings_entry *e, const solve_request *request, int iterations)
{
    savings_row *r = e->row;
    r->measured |= !e->waiting;
    r->waiting -= e->waiting;
    r->entries--;
    if (iterations < 0 || !r->planned.count)
        return;
    r->saving += fmax(0, iterations - deflated_iterations(r, request->tolerance ? request->tolerance
                                                                                : request->heavy_quark_tolerance));
    r->counted++;
}

void savings_destroy(savings *l)
{
    for (savings_row *r = l->rows, *next; r; r = next) {
        next = r->next;
        free(r);
    }
}
