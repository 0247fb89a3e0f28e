/* The clover term that the host has loaded. If the host has made it, its couplings are found by a fit. */
#include "interface.h"

#include <complex.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK_REALS = 36, COMPONENTS = 12 };

static struct {
    bool exists, fitted;
    clover_term term;
    content_hash links; /* of a fitted term */
} loaded;

/* The fit's spinors, which stay on the device. The host's term less its diagonal is applied to noise, and so are the
 * planes without t and those with it. The daemon's operators give those together with the hops. */
enum { SPATIAL, TEMPORAL, MISFIT, HOSTS, WITH_SPATIAL, WITH_TEMPORAL, WITHOUT, FIT_SPINORS, NOISE = MISFIT };

static const host_spinors whole = {2, WILSON_SPINORS, .resident = true};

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

static void make_noise(size_t site, double complex *noise)
{
    uint64_t state = (site + 1) * 0x9e3779b97f4a7c15u + (uint64_t)job.rank;
    for (int i = 0; i < COMPONENTS; i++) {
        state = (state ^ state >> 31) * 0xbf58476d1ce4e5b9u;
        noise[i] = 0x1p-32 * (int32_t)(state >> 32) + I * (0x1p-32 * (int32_t)(state >> 8));
    }
}

static quarkd_status send_noise(void)
{
    double complex *room = (double complex *)spinor_room(&whole, NOISE);
    EACH_SITE (site)
        make_noise(site, room + COMPONENTS * site);
    return spinor_write(&whole, NOISE);
}

static quarkd_status send_hosts_product(const void *term, int precision, double diagonal)
{
    double complex *room = (double complex *)spinor_room(&whole, HOSTS);
    EACH_SITE (site) {
        double complex noise[COMPONENTS], product[COMPONENTS] = {0};
        make_noise(site, noise);
        for (size_t half = 0; half < 2; half++) {
            double reals[BLOCK_REALS];
            read_block(term, precision, 2 * job.sites[site].place + half, reals, BLOCK_REALS);
            const double complex *in = noise + 6 * half;
            double complex *out = product + 6 * half;
            for (int column = 0, next = 6; column < 6; column++) {
                out[column] += (reals[column] - diagonal) * in[column];
                for (int row = column + 1; row < 6; row++, next += 2) {
                    const double complex element = reals[next] + I * reals[next + 1];
                    out[row] += element * in[column];
                    out[column] += conj(element) * in[row];
                }
            }
        }
        memcpy(room + COMPONENTS * site, product, sizeof product);
    }
    return spinor_write(&whole, HOSTS);
}

/* The mass keeps the term far from singular on any links. */
static quarkd_status apply_planes(const quarkd_gauge *u, quarkd_spinor *const *v)
{
    for (int i = WITH_SPATIAL; i <= WITHOUT; i++) {
        quarkd_action a = QUARKD_ACTION_INIT;
        a.mass = 2;
        if (i != WITHOUT) {
            a.kind = QUARKD_CLOVER;
            a.csw = i == WITH_SPATIAL;
            a.csw_t = i == WITH_TEMPORAL;
        }
        TRY(quarkd_apply(u, &a, NULL, v[NOISE], v[i], NULL, &job.error));
    }
    static const double complex differences[2][3] = {{1, 0, -1}, {0, 1, -1}};
    return quarkd_combine(NULL, (const double *)differences, 3, v + WITH_SPATIAL, 2, v + SPATIAL, NULL, &job.error);
}

/* Adds to the couplings what best explains the rest, and leaves the new misfit. The ridge makes a coupling 0 if its
 * planes are flat, as on unit links. */
static quarkd_status improve_fit(quarkd_spinor *const *v, quarkd_spinor *rest, double *couplings)
{
    const size_t times = (size_t)job.dims[3];
    double complex *slices = allocate(6 * times * sizeof *slices);
    const quarkd_status status = quarkd_inner_products(
        NULL, 2, v + SPATIAL, 3, (quarkd_spinor *[]){v[SPATIAL], v[TEMPORAL], rest}, (double *)slices, &job.error);
    const double ridge = 1e-20 * (double)count_sites(job.dims);
    double m[2][3] = {{ridge, 0, 0}, {0, ridge, 0}};
    for (size_t n = 0; n < 6 * times; n++)
        m[n / times / 3][n / times % 3] += creal(slices[n]);
    free(slices);
    TRY(status);
    for (int k = 0; k < 2; k++)
        couplings[k] += (m[k][2] * m[1 - k][1 - k] - m[1 - k][2] * m[0][1]) / (m[0][0] * m[1][1] - m[0][1] * m[0][1]);
    const double complex weights[] = {-couplings[0], -couplings[1], 1};
    return quarkd_combine(NULL, (const double *)weights, 3, (quarkd_spinor *[]){v[SPATIAL], v[TEMPORAL], v[HOSTS]}, 1,
                          v + MISFIT, NULL, &job.error);
}

/* The second round takes out the rounding of the first one's sums. */
static quarkd_status fit(const quarkd_gauge *u, quarkd_spinor *const *v, double *couplings)
{
    couplings[0] = couplings[1] = 0;
    TRY(apply_planes(u, v));
    TRY(improve_fit(v, v[HOSTS], couplings));
    return improve_fit(v, v[MISFIT], couplings);
}

static quarkd_status check_misfit(double allowed)
{
    TRY(spinor_read(&whole, MISFIT));
    const double *misfit = spinor_room(&whole, MISFIT);
    double count = 0;
#pragma omp parallel for reduction(+ : count) if (job.site_count > THREADED_SITES)
    for (size_t i = 0; i < COMPONENTS * job.site_count; i++)
        count += !(fabs(misfit[2 * i]) + fabs(misfit[2 * i + 1]) <= allowed);
    ranks_sum(&count, 1);
    return count > 0 ? REFUSE("the host's term is not a clover term of the loaded links") : QUARKD_OK;
}

static quarkd_status find_couplings(const void *term, int precision, double diagonal, double couplings[2])
{
    quarkd_gauge *u;
    quarkd_spinor *v[FIT_SPINORS];
    TRY(loaded_links(&u));
    for (int i = 0; i < FIT_SPINORS; i++)
        TRY(spinor_get(&whole, i, &v[i]));
    TRY(send_noise());
    TRY(send_hosts_product(term, precision, diagonal));
    TRY(ON_FIRST(fit(u, v, couplings)));
    ranks_broadcast(couplings, sizeof(double[2]));
    return check_misfit(fabs(diagonal) * (precision == 1 ? 2e-6 : 1e-13));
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
    const double diagonal = mean_diagonal(term, precision);
    double couplings[2] = {0};
    SERVE_AS(call, precision, find_couplings(term, precision, diagonal, couplings));
    free(staged);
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
