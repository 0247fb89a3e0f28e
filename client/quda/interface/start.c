/* How a host starts and ends its job through quda.h, and the calls that have nothing to do. */
#include "interface.h"

#include <string.h>

static struct {
    int grid[4], coordinates[4];
    bool started;
} layout = {{1, 1, 1, 1}};

void refuse_member(const char *call, const char *member, double value)
{
    describe_error(&job.error, QUARKD_INVALID, "%s is %g, which is not served", member, value);
    die(call);
}

static quarkd_status find_place(int dimensions, const int *grid, QudaCommsMap map, void *context)
{
    if (dimensions != 4 || !grid)
        return REFUSE("the grid needs four dimensions");
    if (!map)
        return QUARKD_OK;
    memcpy(layout.grid, grid, sizeof layout.grid);
    const size_t ranks = count_sites(grid);
    TRY(ranks == 1 ? ranks_join(NULL) : ranks_join_world());
    if (ranks != (size_t)job.ranks)
        return REFUSE("the grid has %zu ranks, but the job has %d", ranks, job.ranks);
    for (int number = 0; number < job.ranks; number++) {
        for (int mu = 0, rest = number; mu < 4; rest /= grid[mu++])
            layout.coordinates[mu] = rest % grid[mu];
        if (ranks == 1 || map(layout.coordinates, context) == job.rank)
            return QUARKD_OK;
    }
    return REFUSE("the map gives rank %d no place in the grid", job.rank);
}

void initCommsGridQuda(int dimensions, const int *grid, QudaCommsMap map, void *context)
{
    endQuda();
    if (find_place(dimensions, grid, map, context))
        die(__func__);
}

void initQuda(int device)
{
    if (!job.ranks && (ranks_are_several() ? ranks_join_world() : ranks_join(NULL)))
        die(__func__);
    layout.started = true;
}

void initQudaDevice(int device)
{
    initQuda(device);
}

void initQudaMemory(void)
{
}

/* QMP may have no grid before the first field. Without one, each rank would take its block for a whole lattice. */
static quarkd_status ask_qmp(void)
{
    const int *coordinates;
    TRY(qmp_coordinates(&coordinates));
    if (!coordinates || !qmp_grid())
        return REFUSE("call initCommsGridQuda first, with a map, in a job of several ranks that is not under QMP");
    memcpy(layout.grid, qmp_grid(), sizeof layout.grid);
    memcpy(layout.coordinates, coordinates, sizeof layout.coordinates);
    return QUARKD_OK;
}

void start_on_lattice(const char *call, const QudaGaugeParam *p)
{
    if (!layout.started && REFUSE("call initQuda first"))
        die(call);
    if (job.ranks > 1 && count_sites(layout.grid) == 1 && ask_qmp())
        die(call);
    if (p->X[0] % 2 && REFUSE("each rank has %d sites in x, but needs an even number", p->X[0]))
        die(call);
    int dims[4];
    for (int mu = 0; mu < 4; mu++) {
        INSIST(call, p, X[mu], == (job.session ? job.extent[mu] : p->X[mu]));
        dims[mu] = p->X[mu] * layout.grid[mu];
    }
    INSIST(call, p, cpu_prec, >= QUDA_SINGLE_PRECISION);
    if (!job.session && job_start(dims, layout.grid, layout.coordinates))
        die(call);
}

void endQuda(void)
{
    freeGaugeQuda();
    freeCloverQuda();
    job_end();
    layout = (__typeof__(layout)){{1, 1, 1, 1}};
}

/* A solve has its own verbosity, and nothing else is printed but warnings. */
void setVerbosityQuda(QudaVerbosity verbosity, const char prefix[], FILE *file)
{
}

QudaGaugeParam newQudaGaugeParam(void)
{
    return (QudaGaugeParam){.anisotropy = 1, .return_result_mom = true};
}

QudaInvertParam newQudaInvertParam(void)
{
    return (QudaInvertParam){.residual_type = QUDA_L2_RELATIVE_RESIDUAL,
                             .inv_type_precondition = QUDA_INVALID_INVERTER};
}

QudaMultigridParam newQudaMultigridParam(void)
{
    return (QudaMultigridParam){0};
}

QudaEigParam newQudaEigParam(void)
{
    return (QudaEigParam){0};
}

QudaGaugeSmearParam newQudaGaugeSmearParam(void)
{
    return (QudaGaugeSmearParam){0};
}

QudaGaugeObservableParam newQudaGaugeObservableParam(void)
{
    return (QudaGaugeObservableParam){0};
}

void printQudaInvertParam(QudaInvertParam *p)
{
    tell("dslash_type %d, twist_flavor %d, kappa %.15g, mu %.15g, epsilon %.15g, clover_coeff %.15g, tm_rho %.15g",
         p->dslash_type, p->twist_flavor, p->kappa, p->mu, p->epsilon, p->clover_coeff, p->tm_rho);
    tell("solution_type %d, matpc_type %d, dagger %d, gamma_basis %d, residual_type %d, tol %g, maxiter %d",
         p->solution_type, p->matpc_type, p->dagger, p->gamma_basis, p->residual_type, p->tol, p->maxiter);
}

void printQudaMultigridParam(QudaMultigridParam *p)
{
    tell("the daemon chooses all of multigrid's parameters");
}

void flushChronoQuda(int index)
{
}

void *newMultigridQuda(QudaMultigridParam *p)
{
    return &layout;
}

void updateMultigridQuda(void *handle, QudaMultigridParam *p)
{
}

void destroyMultigridQuda(void *handle)
{
}

__attribute__((noreturn)) static void refuse_call(const char *call)
{
    describe_error(&job.error, QUARKD_INVALID, "this call is not served");
    die(call);
}

void MatQuda(void *out, void *in, QudaInvertParam *p)
{
    refuse_call(__func__);
}

void saveGaugeQuda(void *links, QudaGaugeParam *p)
{
    refuse_call(__func__);
}
