/* Ends faulty-quarkd if it asks too much of MPI's threads. It uses MPI's profiling interface. */
#ifdef WITH_MPI
#include <mpi.h>
#include <stdatomic.h>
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
#endif
