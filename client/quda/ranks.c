/* What the ranks of an MPI build of the host tell each other. */
#include "job.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef WITH_MPI
#include <mpi.h>

static MPI_Comm own;
#define IN_PARALLEL(...)   \
    do {                   \
        if (job.ranks > 1) \
            __VA_ARGS__;   \
    } while (0)
#else
#define IN_PARALLEL(...) (void)0
#endif

quarkd_status ranks_join(void *communicator)
{
    job.ranks = 1;
#ifdef WITH_MPI
    if (communicator) {
        MPI_Comm_rank(*(MPI_Comm *)communicator, &job.rank);
        MPI_Comm_size(*(MPI_Comm *)communicator, &job.ranks);
        IN_PARALLEL(MPI_Comm_dup(*(MPI_Comm *)communicator, &own));
    }
#else
    if (communicator)
        return fail(&job.error, QUARKD_INVALID, "this library was built without MPI; build it with the host's MPICC");
#endif
    return QUARKD_OK;
}

quarkd_status ranks_join_world(void)
{
#ifdef WITH_MPI
    return ranks_join(&(MPI_Comm){MPI_COMM_WORLD});
#else
    return ranks_join(&job);
#endif
}

bool ranks_are_several(void)
{
    int size = 0;
#ifdef WITH_MPI
    MPI_Initialized(&size);
    if (size)
        MPI_Comm_size(MPI_COMM_WORLD, &size);
#endif
    return size > 1;
}

void ranks_leave(void)
{
#ifdef WITH_MPI
    int finalised = 0;
    IN_PARALLEL(MPI_Finalized(&finalised));
    if (!finalised)
        IN_PARALLEL(MPI_Comm_free(&own));
#endif
}

void ranks_abort(void)
{
    IN_PARALLEL(MPI_Abort(own, 1));
}

/* These are NULL unless the program was linked with QMP. */
__attribute__((weak)) int QMP_logical_topology_is_declared(void);
__attribute__((weak)) int QMP_get_logical_number_of_dimensions(void);
__attribute__((weak)) const int *QMP_get_logical_coordinates(void);
__attribute__((weak)) const int *QMP_get_logical_dimensions(void);

static bool has_rank_map_flag(void)
{
    FILE *words = fopen("/proc/self/cmdline", "re");
    char *word = NULL;
    size_t room = 0;
    bool found = false;
    while (words && getdelim(&word, &room, 0, words) > 0)
        found |= strcmp(word, "-qmp-logic-map") == 0 || strcmp(word, "-qmp-alloc-map") == 0;
    free(word);
    if (words)
        fclose(words);
    return found;
}

quarkd_status qmp_coordinates(const int **coordinates)
{
    const bool visible =
        QMP_logical_topology_is_declared && QMP_get_logical_number_of_dimensions && QMP_get_logical_coordinates;
    *coordinates = NULL;
    /* A program exports a static QMP's functions only to a library that asked for them when it was linked. */
    if (!visible && job.ranks > 1 && has_rank_map_flag())
        return fail(
            &job.error, QUARKD_INVALID,
            "the job has a QMP rank map, but QMP cannot be asked for it; link the program again with this library");
    if (job.ranks == 1 || !visible || !QMP_logical_topology_is_declared())
        return QUARKD_OK;
    if (QMP_get_logical_number_of_dimensions() != 4)
        return fail(&job.error, QUARKD_INVALID, "QMP's grid has %d dimensions; give -qmp-geom four",
                    QMP_get_logical_number_of_dimensions());
    *coordinates = QMP_get_logical_coordinates();
    return QUARKD_OK;
}

const int *qmp_grid(void)
{
    return QMP_get_logical_dimensions ? QMP_get_logical_dimensions() : NULL;
}

quarkd_status ranks_find_neighbours(void)
{
    int(*origins)[4] = allocate((size_t)job.ranks * sizeof *origins), twins = 0;
    memcpy(origins[job.rank], job.origin, sizeof job.origin);
    IN_PARALLEL(MPI_Allgather(job.origin, 4, MPI_INT, origins, 4, MPI_INT, own));
    for (int rank = 0; rank < job.ranks; rank++) {
        const int distance = origins[rank][3] - job.origin[3];
        if (memcmp(origins[rank], job.origin, sizeof(int[3])) != 0)
            continue;
        twins += rank != job.rank && !distance;
        job.earlier_rank = distance == -job.extent[3] ? rank : job.earlier_rank;
        job.later_rank = distance == job.extent[3] ? rank : job.later_rank;
    }
    free(origins);
    return twins ? fail(&job.error, QUARKD_INVALID, "two ranks have the same place in the grid") : QUARKD_OK;
}

quarkd_status agree(quarkd_status status)
{
    int first = status ? job.rank : job.ranks;
    IN_PARALLEL(MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, own));
    if (first == job.ranks)
        return QUARKD_OK;
    job.error.status = status;
    IN_PARALLEL(MPI_Bcast(&job.error, sizeof job.error, MPI_BYTE, first, own));
    return job.error.status;
}

void ranks_broadcast(void *data, size_t bytes)
{
    IN_PARALLEL(MPI_Bcast(data, (int)bytes, MPI_BYTE, 0, own));
}

void ranks_sum(double *values, int count)
{
    IN_PARALLEL(MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_DOUBLE, MPI_SUM, own));
}

void ranks_sum_hash(content_hash *hash)
{
    IN_PARALLEL(MPI_Allreduce(MPI_IN_PLACE, hash, 2, MPI_UINT64_T, MPI_SUM, own));
}

void ranks_send(const double *values, size_t count, int to)
{
    IN_PARALLEL(MPI_Send(values, (int)count, MPI_DOUBLE, to, 0, own));
}

void ranks_receive(double *values, size_t count, int from)
{
    IN_PARALLEL(MPI_Recv(values, (int)count, MPI_DOUBLE, from, 0, own, MPI_STATUS_IGNORE));
}

quarkd_status write_blocks(quarkd_token *token, const double *block)
{
    ranks_broadcast(token, sizeof *token);
    return agree(quarkd_block_write(job.session, token, job.origin, job.extent, block, &job.error));
}

quarkd_status read_blocks(quarkd_token *token, double *block)
{
    ranks_broadcast(token, sizeof *token);
    return agree(quarkd_block_read(job.session, token, job.origin, job.extent, block, &job.error));
}
