#include "solvers/eigen/spectrum.h"

#include "base/heap.h"
#include "base/lapack.h"

#include <complex.h>
#include <math.h>

enum { PREVIOUS = 0, CURRENT = BLOCK, IMAGE = 2 * BLOCK };
enum { FIRST_LOOK = 32, NODES_BELOW_CUT = 5, MAX_DEGREE_OF_FILTER = 1001 };

/* The filter's value at the lowest eigenvalue. Rounding errors grow with it. */
static const double amplification = 60;

typedef struct {
    int count;
    double nodes[BLOCK][MAX_SURVEY_STEPS], weights[BLOCK][MAX_SURVEY_STEPS];
} quadrature;

static bool find_quadrature(const spectrum *p, quadrature *q)
{
    const int n = q->count = p->steps;
    bool found = true;
    for (int i = 0; i < BLOCK && found; i++) {
        double *t = NEW_ARRAY(double, (size_t)n *(size_t)n);
        for (int j = 0; j < n; j++) {
            t[j * n + j] = p->mirrored ? -p->alpha[i][j] : p->alpha[i][j];
            if (j)
                t[j * n + j - 1] = p->beta[i][j];
        }
        found = symmetric_eigenpairs(n, t, q->nodes[i]);
        for (int j = 0; j < n; j++)
            q->weights[i][j] = t[(ptrdiff_t)j * n] * t[(ptrdiff_t)j * n];
        free(t);
    }
    return found;
}

/* The part of the spectrum below x. A node's weight is spread up to the next node, so this errs on the low side. */
static double part_below(const quadrature *q, double x)
{
    double sum = 0;
    for (int i = 0; i < BLOCK; i++) {
        const double *node = q->nodes[i];
        for (int j = 0; j + 1 < q->count && node[j] < x; j++)
            sum += q->weights[i][j] * (x >= node[j + 1] ? 1 : (x - node[j]) / (node[j + 1] - node[j]));
    }
    return sum / BLOCK;
}

static bool choose_filter(subspace *s)
{
    spectrum *p = (spectrum *)s;
    const double part = p->wanted / operator_dimension(&s->bound.op);
    quadrature *q = NEW(quadrature);
    const bool found = find_quadrature(p, q);
    double bottom = INFINITY, top = -INFINITY;
    for (int i = 0; i < BLOCK; i++) {
        bottom = fmin(bottom, q->nodes[i][0]);
        top = fmax(top, q->nodes[i][q->count - 1]);
    }
    /* The second term keeps the filter finite if all eigenvalues are equal. */
    top += 0.03 * (top - bottom) + 1e-3 * fabs(top);
    double low = bottom, cut = (bottom + top) / 2;
    for (int halvings = 0; halvings < 40; halvings++)
        *(part_below(q, (low + cut) / 2) < part ? &low : &cut) = (low + cut) / 2;
    cut = fmax(cut, bottom + 1e-6 * (top - bottom));

    polynomial f = {(top + cut) / 2, (top - cut) / 2};
    const double degree = acosh(amplification) / acosh((f.centre - bottom) / f.half_width);
    /* If so much of the spectrum is wanted, a polynomial of degree 1 is enough, and it keeps the order of all
     * eigenvalues. */
    f.degree = part > 0.25 ? 1 : 1 + 4 * (int)lround(fmin(degree, MAX_DEGREE_OF_FILTER) / 4 - 0.25);
    p->found.filter = p->mirrored ? (polynomial){-f.centre, -f.half_width, f.degree} : f;
    p->found.top = p->mirrored ? -bottom : top;
    p->found.settled = f.degree == 1 || q->nodes[0][NODES_BELOW_CUT] < cut || p->steps >= 3 * degree;
    free(q);
    return found && p->found.top > 0;
}

static quarkd_status apply_operator(subspace *s, quarkd_error *err);

static quarkd_status judge(subspace *s, quarkd_error *err)
{
    spectrum *p = (spectrum *)s;
    p->judged_at = p->steps;
    return p->found.settled || p->steps == MAX_SURVEY_STEPS ? p->then(s, err) : apply_operator(s, err);
}

static quarkd_status end_step(subspace *s, quarkd_error *err)
{
    spectrum *p = (spectrum *)s;
    if (++p->steps < FIRST_LOOK || p->steps < 2 * p->judged_at)
        return apply_operator(s, err);
    return subspace_run_on_host(s, choose_filter, &p->found, sizeof p->found, judge);
}

/* Each vector of the block has its own recurrence. The current one's norm is measured, and is its beta. */
static quarkd_status advance_recurrences(subspace *s, quarkd_error *err)
{
    spectrum *p = (spectrum *)s;
    const scalar(*o)[ESTIMATE_VECTORS] = (const scalar(*)[ESTIMATE_VECTORS])s->overlaps;
    scalar c[2 * BLOCK][ESTIMATE_VECTORS] = {0};
    for (int i = 0; i < BLOCK; i++) {
        const double beta = sqrt(creal(o[i][CURRENT + i])), unit = beta > 1e-18 ? 1 / beta : 0;
        p->beta[i][p->steps] = beta;
        p->alpha[i][p->steps] = unit ? creal(o[BLOCK + i][CURRENT + i]) * unit * unit : p->alpha[i][0];
        c[i][CURRENT + i] = c[BLOCK + i][IMAGE + i] = unit;
        c[BLOCK + i][CURRENT + i] = -unit * p->alpha[i][p->steps];
        c[BLOCK + i][PREVIOUS + i] = p->steps ? -unit * o[BLOCK + i][PREVIOUS + i] : 0;
    }
    return subspace_transform(s, 0, ESTIMATE_VECTORS, c[0], s->basis, 2 * BLOCK, end_step);
}

static quarkd_status find_overlaps(subspace *s, quarkd_error *err)
{
    return subspace_overlaps(s, 0, ESTIMATE_VECTORS, panel_from(s->basis, CURRENT), 2 * BLOCK, advance_recurrences);
}

static quarkd_status apply_operator(subspace *s, quarkd_error *err)
{
    return subspace_filter(s, CURRENT, panel_from(s->basis, IMAGE), THE_OPERATOR, find_overlaps);
}

static quarkd_status begin(subspace *s, quarkd_error *err)
{
    return subspace_randomise(s, CURRENT, apply_operator);
}

quarkd_status spectrum_estimate(spectrum *p, double wanted, step *then)
{
    p->wanted = wanted;
    p->steps = p->judged_at = 0;
    p->then = then;
    return subspace_randomise(&p->subspace, PREVIOUS, begin);
}
