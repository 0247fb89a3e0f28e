/* Ends faulty-quarkd if it asks too much of MPI's threads, and counts its blocking calls. It uses MPI's profiling
 * interface. */
#ifdef WITH_MPI
#include <mpi.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    if (required > MPI_THREAD_SERIALIZED)
        abort();
    return PMPI_Init_thread(argc, argv, required, provided);
}

/* Whoever waits for messages calls this. Only the engine's thread may, and after it the main one. */
int MPI_Iprobe(int source, int tag, MPI_Comm comm, int *flag, MPI_Status *status)
{
    static _Thread_local int own;
    static atomic_int threads;
    if (!own)
        own = ++threads;
    if (own != threads || own > 2)
        abort();
    return PMPI_Iprobe(source, tag, comm, flag, status);
}

/* Each call adds a byte to the file that BLOCKING_CALLS names. */
static void count_call(void)
{
    const char *path = getenv("BLOCKING_CALLS");
    FILE *calls = path ? fopen(path, "a") : NULL;
    if (calls) {
        fputc('.', calls);
        fclose(calls);
    }
}

int MPI_Bcast(void *data, int count, MPI_Datatype type, int root, MPI_Comm comm)
{
    count_call();
    return PMPI_Bcast(data, count, type, root, comm);
}

int MPI_Allreduce(const void *mine, void *all, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
    count_call();
    return PMPI_Allreduce(mine, all, count, type, op, comm);
}

int MPI_Allgather(const void *mine, int count, MPI_Datatype type, void *all, int all_count, MPI_Datatype all_type,
                  MPI_Comm comm)
{
    count_call();
    return PMPI_Allgather(mine, count, type, all, all_count, all_type, comm);
}
#endif
