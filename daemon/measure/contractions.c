#include "measure/contractions.h"

#include "base/heap.h"
#include "measure/gammas.h"
#include "measure/products.h"

#include <math.h>
#include <string.h>

static size_t count_correlators(const contraction_request *r)
{
    return (size_t)count_channels(r->kind, r->first.shape.spins) * (size_t)r->momentum_count;
}

static bool is_rotated(const contraction_request *r)
{
    return r->twist_angles[0] != 0 || r->twist_angles[1] != 0;
}

quarkd_status contraction_check(const contraction_request *r, const int dims[4], quarkd_error *err)
{
    const int spins = r->first.shape.spins, count = r->first.count;
    if ((unsigned)r->kind > QUARKD_LOOPS)
        return fail(err, QUARKD_INVALID, "this daemon has no contraction number %d", (int)r->kind);
    if (r->first.shape.slices > 1)
        return fail(err, QUARKD_INVALID,
                    "a contraction takes spinors of one slice: no doublet, and in five dimensions the four-dimensional "
                    "propagator");
    if (r->kind == QUARKD_NUCLEON && count != 3 * spins)
        return fail(err, QUARKD_INVALID, "the nucleon takes whole propagators of %d spinors, not %d", 3 * spins, count);
    if (r->kind == QUARKD_MESONS && count % spins)
        return fail(err, QUARKD_INVALID, "mesons take 4, 8 or 12 spinors, as many for each spin of the source, not %d",
                    count);
    if (r->source_gamma != EVERY && (r->kind != QUARKD_MESONS || spins == 1 || r->source_gamma >= GAMMAS))
        return fail(err, QUARKD_INVALID, "only mesons of four spins take a gamma for the source, from 0 to 15");
    if (!(fabs(r->twist_angles[0]) <= M_PI && fabs(r->twist_angles[1]) <= M_PI))
        return fail(err, QUARKD_INVALID, "a twist angle is in radians, from -pi to pi");
    if (is_rotated(r) && (spins == 1 || r->kind == QUARKD_LOOPS))
        return fail(err, QUARKD_INVALID, "only mesons and the nucleon of four spins take twist angles");
    if (2 * count_correlators(r) * (size_t)dims[3] > MAX_VALUES)
        return fail(err, QUARKD_INVALID, "one contraction gives at most %d complex numbers; ask for fewer momenta",
                    MAX_VALUES / 2);
    return check_point(dims, r->origin, 0, 0, err);
}

/* ---- Weights. A propagator's row is 4 times the spin at its source, plus that at its sink. ---- */

typedef struct {
    double complex weights[GAMMAS * 256], tensor[16 * 256];
} matrices;

static double complex power_of_i(int n)
{
    static const double complex powers[] = {1, I, -1, -I};
    return powers[n & 3];
}

/* The factor that R S R, with R = exp(i angle g5 / 2), puts on the element with these spins. g5 is diag(1, 1, -1, -1).
 */
static double complex twist_phase(double angle, int spin, int source_spin)
{
    return spin / 2 != source_spin / 2 ? 1 : cexp(I * (spin / 2 ? -angle : angle));
}

/* A meson is -tr[Gamma S1 (g_t Gamma'^+ g_t) g5 S2^+ g5]. S2 is the first list of the inner products. */
static void weigh_mesons(const contraction_request *r, double complex weights[GAMMAS][16][16])
{
    const spin_matrix g5 = gamma_matrix(GAMMA_5), gt = gamma_matrix(GAMMA_T);
    for (int n = 0; n < GAMMAS; n++) {
        const spin_matrix given = gamma_matrix(r->source_gamma == EVERY ? n : r->source_gamma);
        const spin_matrix sink = spin_product(g5, gamma_matrix(n)),
                          source = spin_product(spin_product(spin_product(gt, spin_adjoint(given)), gt), g5);
        for (int row = 0; row < 16; row++) {
            const int spin = row % 4 ^ sink.mask, from = row / 4 ^ source.mask;
            weights[n][row][4 * from + spin] = -power_of_i(sink.power[row % 4] + source.power[from]) *
                                               twist_phase(r->twist_angles[0], spin, from) *
                                               conj(twist_phase(r->twist_angles[1], row % 4, row / 4));
        }
    }
}

static void weigh_loops(double complex weights[GAMMAS][4][4])
{
    for (int n = 0; n < 4 * GAMMAS; n++) {
        const spin_matrix gamma = gamma_matrix(n / 4);
        weights[n / 4][n % 4][n % 4 ^ gamma.mask] = power_of_i(gamma.power[n % 4]);
    }
}

/* The diquark Q[x, y] is the sum over p of u[p, x] (C g5 d C g5)[p, y]. C g5 swaps spins 0 and 1, and 2 and 3, with a
 * sign for the odd ones. The nucleon's element [r, r'] is then the sum over q of Q[q, q] u[r, r'] + Q[r', q] u[r, q].
 * The channels are the four elements of its trace, and the four of its trace with g_t. */
enum { NUCLEON_ELEMENTS = 8 };

static void weigh_nucleon(const contraction_request *r, double complex weights[NUCLEON_ELEMENTS][16][16],
                          double complex tensor[16][16][16])
{
    const double up = r->twist_angles[0], down = r->twist_angles[1];
    for (int n = 0; n < 64; n++) {
        const int x = n / 16, y = n / 4 % 4, p = n % 4;
        tensor[4 * x + y][4 * p + x][4 * (p ^ 1) + (y ^ 1)] =
            power_of_i(2 * (p + y)) * twist_phase(up, p, x) * twist_phase(down, p ^ 1, y ^ 1);
    }
    for (int n = 0; n < 4 * NUCLEON_ELEMENTS; n++) {
        const int channel = n / 4, sink = channel % 4, source = sink ^ channel / 4 * 2, q = n % 4;
        weights[channel][4 * q + q][4 * source + sink] += twist_phase(up, sink, source);
        weights[channel][4 * q + source][4 * q + sink] += twist_phase(up, sink, q);
    }
}

/* A staggered sign is a momentum of half the extent. The nucleon is a determinant. */
static void plan_staggered(const geometry *g, contraction_request *r, matrices *m, products_plan *p)
{
    for (int n = r->momentum_count; n < CORNERS * r->momentum_count; n++)
        for (int mu = 0; mu < 3; mu++)
            r->momenta[n][mu] =
                (short)(r->momenta[n % r->momentum_count][mu] + (n / r->momentum_count >> mu & 1) * g->global[mu] / 2);
    p->momentum_count *= CORNERS;
    p->partner = r->kind == QUARKD_NUCLEON ? &r->first : NULL;
    m->weights[0] = p->partner ? 1.0 / 6 : 1;
    m->tensor[0] = 1;
    p->weights.rows = p->weights.columns = p->tensor.rows = p->tensor.columns = 1;
}

/* ---- Results ---- */

/* Gives what a sum with a corner's signs adds to a correlator. The mean over all signs keeps the origin's corner of
 * each cube. */
static double part_in(const contraction_request *r, size_t channel, size_t corner, size_t sum)
{
    if (r->kind != QUARKD_NUCLEON)
        return channel == (r->first.shape.spins == 1 ? corner : sum);
    return r->first.shape.spins == 1 ? 1.0 / CORNERS : channel && sum >= 4 ? -0.5 : 0.5;
}

static void gather_channels(task *t, const void *request)
{
    const contraction_request *r = request;
    const size_t length = (size_t)t->lattice.global[3], momenta = (size_t)r->momentum_count;
    const size_t corners = t->lattice.spins == 1 ? CORNERS : 1,
                 sums = t->value_count / (2 * length * momenta * corners);
    const double complex *found = (double complex *)t->values;
    double complex *values = NEW_ARRAY(double complex, count_correlators(r) * length);
    for (size_t row = 0; row < count_correlators(r); row++) {
        for (size_t n = 0; n < corners * sums; n++) {
            const double part = part_in(r, row / momenta, n / sums, n % sums);
            const double complex *sum = found + ((n / sums * momenta + row % momenta) * sums + n % sums) * length;
            /* Three quarks cross the boundary, so the nucleon changes sign there. */
            for (size_t time = 0; time < length && part != 0; time++) {
                const bool crosses = r->kind == QUARKD_NUCLEON && !r->periodic && time + (size_t)r->origin[3] >= length;
                values[row * length + time] += (crosses ? -part : part) * sum[time];
            }
        }
    }
    free(t->values);
    t->values = (double *)values;
    t->value_count = 2 * count_correlators(r) * length;
}

quarkd_status contraction_create(device *d, const geometry *g, contraction_request *r, task **created,
                                 quarkd_error *err)
{
    const bool of_mesons = r->kind == QUARKD_MESONS, of_loops = r->kind == QUARKD_LOOPS;
    matrices *m = NEW(matrices);
    products_plan p = {of_mesons ? &r->second : &r->first,
                       of_mesons ? &r->first : &r->second,
                       true,
                       r->first.count / (of_loops ? 1 : g->spins),
                       r->origin,
                       r->momentum_count,
                       r->momenta,
                       {m->weights, 1, GAMMAS, of_loops ? 16 : 256, 1},
                       .tensor = {m->tensor, 1, 16, 256, 1},
                       .keeps_values = true,
                       gather_channels,
                       r};
    if (g->spins == 1) {
        plan_staggered(g, r, m, &p);
    } else if (of_mesons) {
        weigh_mesons(r, (void *)m->weights);
    } else if (of_loops) {
        weigh_loops((void *)m->weights);
    } else {
        weigh_nucleon(r, (void *)m->weights, (void *)m->tensor);
        p.partner = &r->second;
        p.second = &r->first;
        p.weights.rows = NUCLEON_ELEMENTS;
    }
    const quarkd_status status = products_create(d, g, &p, created, err);
    free(m);
    return status;
}
