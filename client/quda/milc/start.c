/* How MILC starts and ends its job, and takes memory. */
#include "milc.h"

#include <stdlib.h>
#include <string.h>

struct link_reals milc_link_reals;
static void *communicator;

static quarkd_status read_link_reals(const char *variable, int *reals)
{
    const char *text = getenv(variable);
    *reals = !text || !*text || !strcmp(text, "18") ? 18 : !strcmp(text, "13") ? 13 : !strcmp(text, "9") ? 9 : 0;
    return *reals ? QUARKD_OK
                  : fail(&job.error, QUARKD_INVALID, "%s is \"%.40s\"; it must be 9, 13 or 18", variable, text);
}

static quarkd_status start(const QudaInitArgs_t *args)
{
    const QudaLayout_t *layout = &args->layout;
    const int *coordinates = NULL;
    TRY(ranks_join(communicator));
    TRY(agree(layout->latsize ? qmp_coordinates(&coordinates) : REFUSE("the layout has no lattice")));
    TRY(agree(read_link_reals("QUDA_MILC_HISQ_RECONSTRUCT", &milc_link_reals.precise)));
    TRY(agree(read_link_reals("QUDA_MILC_HISQ_RECONSTRUCT_SLOPPY", &milc_link_reals.sloppy)));
    job.verbose = args->verbosity >= QUDA_VERBOSE;
    job.forget_fields = fattening_forget;
    return job_start(layout->latsize, layout->machsize ? layout->machsize : (int[]){1, 1, 1, 1}, coordinates);
}

void qudaSetMPICommHandle(void *handle)
{
    communicator = handle;
}

void qudaInit(QudaInitArgs_t args)
{
    qudaFinalize();
    if (start(&args))
        die(__func__);
}

void qudaFinalize(void)
{
    job_end();
}

void *qudaAllocatePinned(size_t bytes)
{
    return allocate(bytes);
}

void qudaFreePinned(void *memory)
{
    free(memory);
}

void *qudaAllocateManaged(size_t bytes) __attribute__((alias("qudaAllocatePinned")));
void qudaFreeManaged(void *memory) __attribute__((alias("qudaFreePinned")));
