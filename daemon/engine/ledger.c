#include "engine/ledger.h"

#include "base/heap.h"

#include <math.h>
#include <xxhash.h>

enum { MAX_ROWS = 1024, MEASURING_SOLVES = 12, FEWEST_VECTORS = 16 };

struct ledger_row {
    ledger_row *next;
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
static double root_condition(const ledger_row *r)
{
    return pow(operator_dimension(&r->normal) / (3 * r->normal.lattice.spins * r->planned.count), 0.25);
}

static double deflated_iterations(const ledger_row *r, double tolerance)
{
    return 1.5 * root_condition(r) * log(2 / tolerance);
}

static double building_iterations(const ledger_row *r)
{
    return 20 * root_condition(r) * (r->planned.count + 64);
}

static lanczos_request plan_space(const normal_operator *n, const solve_request *request, const pool *p)
{
    lanczos_request r = {(int)fmin(request->space_limit, operator_dimension(n) / 16), PRECISION_HALF, 0,
                         USUAL_RESTARTS};
    while (r.count >= FEWEST_VECTORS && 2 * lanczos_bytes(n, &r) > pool_allowance(p))
        r.count = r.count * 3 / 4;
    r.count = r.count >= FEWEST_VECTORS ? r.count : 0;
    return r;
}

void ledger_enter(ledger *l, gauge_field *u, const solve_request *request, ledger_entry *e)
{
    const normal_operator n = normal_operator_of(u, &request->system);
    const uint64_t key = XXH3_64bits_withSeed(&n.key, sizeof n.key, u->checksum + request->owner);
    ledger_row *row = NULL;
    int kept = 0;
    for (ledger_row **link = &l->rows, *r; (r = *link);) {
        const bool same = r->key == key && r->owner == request->owner && geometry_equal(&r->normal.lattice, &n.lattice);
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
        *(row = NEW(ledger_row)) = (ledger_row){.key = key, request->owner, n};
    row->next = l->rows;
    l->rows = row;
    row->planned = plan_space(&n, request, &u->device->memory);
    row->entries++;
    row->waiting++;
    *e = (ledger_entry){row, true};
}

static bool will_pay(const ledger_row *r, int queued)
{
    return r->counted &&
           r->saving / r->counted * (r->counted + r->entries + queued) >= building_iterations(r) + r->spent;
}

static bool has_space(const ledger_row *r, gauge_field *u)
{
    space *s = space_find(u, &r->normal.key, r->owner);
    const bool enough = s && 2 * s->count > r->planned.count;
    space_release(s);
    return enough;
}

bool ledger_holds(const ledger_entry *e, gauge_field *u)
{
    const ledger_row *r = e->row;
    return r->building ||
           (!r->measured && r->entries - r->waiting >= MEASURING_SOLVES && r->planned.count && !has_space(r, u));
}

bool ledger_builds(ledger_entry *e, gauge_field *u, int queued)
{
    ledger_row *r = e->row;
    if (!r->planned.count || !will_pay(r, queued) || has_space(r, u))
        return false;
    r->building = true;
    if (lanczos_create(u, &r->normal, &r->planned, r->owner, &e->building, NULL))
        ledger_end_building(e, false);
    return r->building;
}

void ledger_let_go(ledger_entry *e)
{
    e->row->waiting--;
    e->waiting = false;
}

/* A space that has failed, or is evicted, must earn more before it is built again. */
void ledger_end_building(ledger_entry *e, bool interrupted)
{
    ledger_row *r = e->row;
    task_destroy(e->building);
    e->building = NULL;
    r->building = false;
    if (interrupted)
        return;
    r->spent += building_iterations(r);
    r->saving = r->counted = 0;
}

void ledger_leave(ledger_entry *e, const solve_request *request, const solve_result *result)
{
    ledger_row *r = e->row;
    r->measured = true;
    r->entries--;
    if (!result || result->deflated || !r->planned.count)
        return;
    r->saving +=
        fmax(0, result->iterations -
                    deflated_iterations(r, request->tolerance ? request->tolerance : request->heavy_quark_tolerance));
    r->counted++;
}

void ledger_destroy(ledger *l)
{
    for (ledger_row *r = l->rows, *next; r; r = next) {
        next = r->next;
        free(r);
    }
}
