/* Stands in for mpi.c in a build without MPI. */
#include "comms/network.h"

quarkd_status network_open(network **world, quarkd_error *err)
{
    return fail(err, QUARKD_UNAVAILABLE,
                "this quarkd was built without MPI; install an MPI and build again, or give --mpi 0 to run alone");
}

bool network_version(char *text, size_t room)
{
    return false;
}

bool network_is_cuda_aware(void)
{
    return false;
}
