/* The clover term that the host has loaded. If the host has made it, its couplings are found by a fit. */
#include "interface.h"

#include <complex.h>
#include <stdlib.h>

enum { BLOCK_REALS = 36, COMPONENTS = 12 };

static struct {
    bool exists, fitted;
    clover_term term;
    content_hash links; /* of a fitted term */
} loaded;

typedef double complex site_vector[COMPONENTS];

/* The parts of the site term, each times one vector of noise. The hops are in all three that the daemon gives. */
typedef struct {
    site_vector *noise, *without, *with[2], *hosts;
} products;

static const host_spinors whole = {2, WILSON_SPINORS};

static void read_block(const void *term, int precision, size_t block, double *reals, size_t count)
{
    read_reals(precision, (const char *)term + block * BLOCK_REALS * real_bytes(precision), reals, count, 1);
}

/* The planes add no trace. Differences from one element are summed, which loses no digits. */
static double mean_diagonal(const void *term, int precision)
{
    double first, sum = 0;
    read_block(term, precision, 0, &first, 1);
    ranks_broadcast(&first, sizeof first);
#pragma omp parallel for reduction(+ : sum) if (job.site_count > THREADED_SITES)
    for (size_t block = 0; block < 2 * job.site_count; block++) {
        double reals[6];
        read_block(term, precision, block, reals, 6);
        for (int i = 0; i < 6; i++)
            sum += reals[i] - first;
    }
    ranks_sum(&sum, 1);
    return first + sum / (COMPONENTS * (double)count_sites(job.dims));
}

/* Makes the noise, and multiplies it by the host's term less its diagonal. */
static void apply_hosts(const void *term, int precision, double diagonal, const products *p)
{
    EACH_SITE (site) {
        unsigned short seed[3] = {(unsigned short)site, (unsigned short)(site >> 16), (unsigned short)job.rank};
        for (int i = 0; i < COMPONENTS; i++) {
            const double real = erand48(seed) - 0.5;
            p->noise[site][i] = real + I * (erand48(seed) - 0.5);
        }
        for (size_t half = 0; half < 2; half++) {
            double reals[BLOCK_REALS];
            read_block(term, precision, 2 * site + half, reals, BLOCK_REALS);
            const double complex *in = p->noise[site] + 6 * half;
            double complex *out = p->hosts[site] + 6 * half;
            for (int column = 0, next = 6; column < 6; column++) {
                out[column] += (reals[column] - diagonal) * in[column];
                for (int row = column + 1; row < 6; row++, next += 2) {
                    const double complex element = reals[next] + I * reals[next + 1];
                    out[row] += element * in[column];
                    out[column] += conj(element) * in[row];
                }
            }
        }
    }
}

/* The mass keeps the term far from singular on any links. */
static quarkd_status apply_daemons(const products *p)
{
    quarkd_gauge *u;
    quarkd_spinor *in, *out;
    TRY(loaded_links(&u));
    TRY(spinor_send(&whole, 1, p->noise, &in));
    TRY(spinor_get(&whole, 0, &out));
    for (int i = 0; i < 3; i++) {
        quarkd_action a = QUARKD_ACTION_INIT;
        a.mass = 2;
        if (i < 2) {
            a.kind = QUARKD_CLOVER;
            a.csw = i == 0;
            a.csw_t = i == 1;
        }
        TRY(ON_FIRST(quarkd_apply(u, &a, NULL, in, out, NULL, &job.error)));
        TRY(spinor_fetch(&whole, 0, i < 2 ? p->with[i] : p->without));
    }
    return QUARKD_OK;
}

/* Gives the real part of <a - a0, b - b0>, where b0 may be NULL. */
static double overlap(site_vector *a, site_vector *a0, site_vector *b, site_vector *b0)
{
    long double total = 0;
#pragma omp parallel for reduction(+ : total) if (job.site_count > THREADED_SITES)
    for (size_t site = 0; site < job.site_count; site++) {
        double sum = 0;
        for (int i = 0; i < COMPONENTS; i++)
            sum += creal(conj(a[site][i] - a0[site][i]) * (b[site][i] - (b0 ? b0[site][i] : 0)));
        total += sum;
    }
    double sum = (double)total;
    ranks_sum(&sum, 1);
    return sum;
}

/* The ridge makes a coupling 0 if its planes are flat, as on unit links. */
static void fit(const products *p, double *couplings)
{
    const double ridge = 1e-20 * (double)count_sites(job.dims);
    const double mixed = overlap(p->with[0], p->without, p->with[1], p->without);
    double squares[2], targets[2];
    for (int k = 0; k < 2; k++) {
        squares[k] = ridge + overlap(p->with[k], p->without, p->with[k], p->without);
        targets[k] = overlap(p->with[k], p->without, p->hosts, NULL);
    }
    for (int k = 0; k < 2; k++)
        couplings[k] =
            (targets[k] * squares[1 - k] - targets[1 - k] * mixed) / (squares[0] * squares[1] - mixed * mixed);
}

static double count_misfits(const products *p, const double *couplings, double allowed)
{
    double count = 0;
#pragma omp parallel for reduction(+ : count) if (job.site_count > THREADED_SITES)
    for (size_t site = 0; site < job.site_count; site++) {
        bool fits = true;
        for (int i = 0; i < COMPONENTS; i++) {
            double complex rest = p->hosts[site][i];
            for (int k = 0; k < 2; k++)
                rest -= couplings[k] * (p->with[k][site][i] - p->without[site][i]);
            fits &= fabs(creal(rest)) + fabs(cimag(rest)) <= allowed;
        }
        count += !fits;
    }
    ranks_sum(&count, 1);
    return count;
}

/* Gives a copy of the term in the plain order, for free(), or NULL if the host's own array is so. */
static void *staged_term(const char *call, const void *term, const QudaInvertParam *p)
{
    foreign_array given = {p->clover_location, p->clover_cpu_prec, 2 * (size_t)BLOCK_REALS, 0, job.site_count};
    given.row_of = p->clover_order == QUDA_QDPJIT_CLOVER_ORDER ? off_diagonal_row : NULL;
    if (is_plain(&given))
        return NULL;
    void *plain = allocate(plain_bytes(&given)), *const *two_arrays = term;
    stage_in(call, &given, given.row_of ? two_arrays[0] : term, plain);
    if (given.row_of) {
        given.row_of = diagonal_row;
        stage_in(call, &given, two_arrays[1], plain);
    }
    return plain;
}

static clover_term fitted_term(const char *call, const void *term, const QudaInvertParam *p)
{
    INSIST(call, p, clover_order, <= QUDA_QDPJIT_CLOVER_ORDER);
    INSIST(call, p, clover_cpu_prec, >= QUDA_SINGLE_PRECISION);
    const int precision = host_precision(p->clover_cpu_prec);
    check_call(call, precision);
    void *staged = staged_term(call, term, p);
    term = staged ? staged : term;
    const size_t n = job.site_count;
    site_vector *room = allocate(5 * n * sizeof *room);
    const products made = {room, room + n, {room + 2 * n, room + 3 * n}, room + 4 * n};
    const double diagonal = mean_diagonal(term, precision);
    double couplings[2];
    apply_hosts(term, precision, diagonal, &made);
    free(staged);
    SERVE_AS(call, precision, apply_daemons(&made));
    fit(&made, couplings);
    const double misfits = count_misfits(&made, couplings, fabs(diagonal) * (precision == 1 ? 2e-6 : 1e-13));
    free(room);
    if (misfits > 0 && REFUSE("the host's term is not a clover term of the loaded links"))
        die(call);
    return (clover_term){diagonal, {couplings[0] / 2, couplings[1] / 2}};
}

void loadCloverQuda(void *term, void *inverse, QudaInvertParam *p)
{
    INSIST(__func__, p, return_clover, == 0);
    INSIST(__func__, p, return_clover_inverse, == 0);
    if (!term && inverse && REFUSE("the inverse of a clover term is not served without the term"))
        die(__func__);
    if (term)
        INSIST(__func__, p, compute_clover, == 0);
    else
        INSIST(__func__, p, clover_coeff, != 0);
    loaded.term = term ? fitted_term(__func__, term, p) : (clover_term){1, {p->clover_coeff, p->clover_coeff}};
    loaded.exists = true;
    loaded.fitted = term;
    loaded.links = loaded_field()->hash;
}

void freeCloverQuda(void)
{
    loaded.exists = false;
}

static quarkd_status check_term(void)
{
    if (!loaded.exists)
        return REFUSE("no clover term is loaded; call loadCloverQuda first");
    if (loaded.fitted && !same_hash(loaded.links, loaded_field()->hash))
        return REFUSE("the host's clover term is that of other links; call loadCloverQuda again");
    if (!loaded.fitted && loaded_field()->anisotropy != 1)
        return REFUSE("with anisotropic links, the host must make the clover term");
    return QUARKD_OK;
}

clover_term loaded_clover(const char *call)
{
    if (check_term())
        die(call);
    return loaded.term;
}
