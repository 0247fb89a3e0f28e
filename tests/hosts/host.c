#include "host.h"

#include <stdlib.h>
#include <string.h>
#ifdef WITH_MPI
#include <mpi.h>
static MPI_Comm communicator;
#endif

int precision, rank, dims[4] = {6, 2, 8, 6}, grid[4];
size_t local_sites;
static int ranks = 1;

/* With RANK_MAP set, the ranks run fastest in time, as under -qmp-logic-map 3 2 1 0. */
static int owner_of(const int *place)
{
    int owner = 0;
    EACH (i, 4) {
        const int mu = getenv("RANK_MAP") ? i : 3 - i;
        owner = owner * grid[mu] + place[mu];
    }
    return owner;
}

/* The part of QMP that tells a rank its place. */
#define PART_OF_QMP __attribute__((visibility("default")))
PART_OF_QMP int QMP_logical_topology_is_declared(void);
PART_OF_QMP int QMP_get_logical_number_of_dimensions(void);
PART_OF_QMP const int *QMP_get_logical_coordinates(void);
PART_OF_QMP const int *QMP_get_logical_dimensions(void);

int QMP_logical_topology_is_declared(void)
{
    return getenv("RANK_MAP") != NULL;
}

int QMP_get_logical_number_of_dimensions(void)
{
    return 4;
}

const int *QMP_get_logical_coordinates(void)
{
    static int place[4];
    for (int mu = 3, rest = rank; mu >= 0; rest /= grid[mu--])
        place[mu] = rest % grid[mu];
    return place;
}

const int *QMP_get_logical_dimensions(void)
{
    return grid;
}

int host_world_rank(const int *place, void *context)
{
    return ranks - 1 - owner_of(place);
}

void *host_start(int *argc, char ***argv)
{
    precision = (*argv)[1][0] - '0';
    EACH (mu, 4)
        ranks *= grid[mu] = (*argv)[2][mu] - '0';
    local_sites = count_sites(dims) / (size_t)ranks;
#ifdef WITH_MPI
    if (getenv("OMPI_COMM_WORLD_RANK") || getenv("PMI_RANK")) {
        /* Another order than the world's, as after MILC has split that. */
        MPI_Init(argc, argv);
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &communicator);
        MPI_Comm_rank(communicator, &rank);
        return &communicator;
    }
#endif
    return NULL;
}

void host_stop(void)
{
#ifdef WITH_MPI
    if (ranks > 1)
        MPI_Finalize();
#endif
}

static void sum_over_ranks(double *values, size_t count)
{
#ifdef WITH_MPI
    if (ranks > 1)
        MPI_Allreduce(MPI_IN_PLACE, values, (int)count, MPI_DOUBLE, MPI_SUM, communicator);
#endif
}

void host_barrier(void)
{
    sum_over_ranks(&(double){0}, 1);
}

/* Returns false for another rank's site. */
static bool locate(size_t site, size_t *place)
{
    int owner[4], sum = 0, x[4];
    EACH (mu, 4) {
        sum += x[mu] = (int)(site % (size_t)dims[mu]);
        site /= (size_t)dims[mu];
    }
    *place = 0;
    for (int mu = 3; mu >= 0; mu--) {
        const int extent = dims[mu] / grid[mu];
        owner[mu] = x[mu] / extent;
        *place = *place * (size_t)extent + (size_t)(x[mu] % extent);
    }
    *place = (*place + (sum % 2 ? local_sites : 0)) / 2;
    return owner_of(owner) == rank;
}

static void copy(double *whole, size_t reals, char *block, size_t stride, bool inward)
{
    for (size_t site = 0, place; site < count_sites(dims); site++) {
        const bool own = locate(site, &place);
        char *at = block + place * (stride ? stride : reals * 4 * (size_t)precision);
        for (size_t i = 0; i < reals; i++, whole++) {
            if (!inward)
                *whole = !own ? 0 : precision == 1 ? ((float *)at)[i] : ((double *)at)[i];
            else if (own && precision == 1)
                ((float *)at)[i] = (float)*whole;
            else if (own)
                ((double *)at)[i] = *whole;
        }
    }
}

void *to_host(const void *whole, size_t reals, void *block, size_t stride)
{
    block = block ? block : qudaAllocatePinned(local_sites * reals * 4 * (size_t)precision);
    if (whole)
        copy((double *)whole, reals, block, stride, true);
    return block;
}

void from_host(const void *block, size_t reals, void *whole, size_t stride)
{
    copy(whole, reals, (char *)block, stride, false);
    sum_over_ranks(whole, count_sites(dims) * reals);
}

su3 (*with_phases(const lattice *l, su3 (*links)[4], int length))[4]
{
    su3(*out)[4] = calloc(l->sites, sizeof *out);
    for (size_t site = 0; site < l->sites; site++) {
        EACH (mu, 4) {
            const bool crosses = mu == 3 && coordinate(l, site, 3) + length >= dims[3];
            EACH (i, 9)
                out[site][mu].e[i / 3][i % 3] =
                    (crosses ? -1 : 1) * staggered_phase(l, site, mu) * links[site][mu].e[i / 3][i % 3];
        }
    }
    return out;
}

double host_distance(const void *block, size_t reals, const void *whole, size_t stride)
{
    double *got = calloc(count_sites(dims) * reals, sizeof *got), largest = 0;
    from_host(block, reals, got, stride);
    for (size_t i = 0; i < count_sites(dims) * reals; i++)
        largest = isnan(got[i]) ? INFINITY : fmax(largest, fabs(got[i] - ((const double *)whole)[i]));
    free(got);
    return largest;
}
