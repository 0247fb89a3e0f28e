#include "precond/automatic.h"

#include "base/heap.h"

typedef struct {
    preconditioner base;
    preconditioner *usual, *multigrid; /* The second is NULL until it is wanted. */
    preconditioner *active;
    multigrid_records *records;
    prospect_entry entry;
    solve_fields *fields;
    enum { WATCHING, STOPPING, CHANGING, SETTLED } state;
    int cycles;
} automatic;

static void want_multigrid(automatic *a)
{
    a->active = a->multigrid = multigrid_create(a->records, a->entry.gauge, &a->entry.request);
}

/* Goes back to the usual way if multigrid could not be had. */
static bool has_multigrid(automatic *a)
{
    if (a->active == a->multigrid && a->multigrid->failure.status) {
        prospects_note_failure(&a->entry, a->multigrid->failure.status);
        a->active = a->usual;
    }
    return a->active == a->multigrid;
}

static quarkd_solver choose_solver(preconditioner *p, solve_fields *fields)
{
    automatic *a = (automatic *)p;
    a->fields = fields;
    has_multigrid(a);
    const quarkd_solver solver = ASK(a->active, choose_solver, QUARKD_SOLVER_AUTO, fields);
    p->inverse = a->active->inverse;
    return solver;
}

static bool set_up(preconditioner *p, bool stop)
{
    automatic *a = (automatic *)p;
    if (p->needs_room && !stop && !ASK(a->active, is_working, false) && prospects_await_room(&a->entry))
        return false;
    return ASK(a->active, set_up, true, stop);
}

static void begin(preconditioner *p, double source_norm2)
{
    automatic *a = (automatic *)p;
    prospects_begin_stage(&a->entry);
    ASK(a->active, begin, (void)0, source_norm2);
}

static bool before_stage(preconditioner *p, quarkd_solver *solver, bool stop)
{
    automatic *a = (automatic *)p;
    if (a->state != CHANGING)
        return ASK(a->active, before_stage, true, solver, stop);
    if (!ASK(a->multigrid, set_up, true, stop))
        return false;
    a->state = SETTLED;
    if (!stop && has_multigrid(a))
        *solver = choose_solver(p, a->fields);
    return true;
}

static void enter(const preconditioner *p, slot *s)
{
    ASK(((const automatic *)p)->active, enter, (void)0, s);
}

/* A solve that a space deflates stays with that. One of M^+ M in a single pass has no room for a second. */
static bool watch(preconditioner *p, const slot_report *r, const slot *entered)
{
    automatic *a = (automatic *)p;
    const linear_system *system = &a->entry.request.system;
    if (a->state != WATCHING || a->usual->vectors || r->end != END_NONE ||
        (system->matrix == QUARKD_NORMAL && count_passes(system) == 1) ||
        !prospects_favour_change(&a->entry, r->iterations, r->residual, entered->krylov.target))
        return false;
    a->state = STOPPING;
    return true;
}

static bool end_stage(preconditioner *p, slot_report *r, int done, int left)
{
    automatic *a = (automatic *)p;
    if (a->state == STOPPING && r->end == END_LIMIT && left > 0) {
        a->state = CHANGING;
        want_multigrid(a);
        return true;
    }
    a->state = a->state == STOPPING ? SETTLED : a->state;
    p->vectors = a->usual->vectors;
    a->cycles += a->active == a->multigrid ? r->iterations : 0;
    const bool goes_on = ASK(a->active, end_stage, false, r, done, left);
    p->inverse = a->active->inverse;
    return goes_on;
}

static bool after_stage(preconditioner *p, bool stop)
{
    automatic *a = (automatic *)p;
    return ASK(a->active, after_stage, true, stop);
}

static bool is_working(const preconditioner *p)
{
    return ASK(((const automatic *)p)->active, is_working, false);
}

static bool is_sole_holder(const preconditioner *p)
{
    return ASK(((const automatic *)p)->active, is_sole_holder, false);
}

static void release(preconditioner *p)
{
    automatic *a = (automatic *)p;
    ASK(a->active, release, (void)0);
    a->active = a->usual;
    a->state = SETTLED;
    p->inverse = a->active->inverse;
}

static void end(preconditioner *p, int iterations)
{
    automatic *a = (automatic *)p;
    const bool tells = iterations > 0 && !a->usual->vectors;
    prospects_leave(&a->entry, tells ? iterations - a->cycles : 0, tells ? a->cycles : 0);
    ASK(a->usual, release, (void)0);
    ASK(a->usual, end, (void)0, a->multigrid ? -1 : iterations);
    free(a->usual);
    free(a->multigrid);
}

preconditioner *automatic_create(prospects *all, multigrid_records *records, gauge_field *u, solve_request *r,
                                 queued_solves queued, preconditioner *usual)
{
    static const preconditioner_type type = {choose_solver, set_up,      begin,      before_stage,   enter,   watch,
                                             end_stage,     after_stage, is_working, is_sole_holder, release, end};
    automatic *a = NEW(automatic);
    *a = (automatic){{&type}, usual, .active = usual, records};
    prospects_enter(all, u, r, queued, &a->entry);
    if (prospects_favour_start(&a->entry)) {
        want_multigrid(a);
        a->state = SETTLED;
        a->base.needs_room = a->multigrid->needs_room;
        r->system.by_factors = true;
    }
    return &a->base;
}
