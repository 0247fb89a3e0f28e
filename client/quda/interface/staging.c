/* Copies arrays that are on a GPU, or in QDP-JIT's order, to and from the plain order in the host's memory. */
#include "interface.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

int link_row(int real)
{
    return real % 2 * 9 + real / 2;
}

int spinor_row(int real)
{
    return (real % 2 * 3 + real / 2 % 3) * 4 + real / 6;
}

int diagonal_row(int real)
{
    return real % 36 < 6 ? real % 36 * 2 + real / 36 : -1;
}

/* The plain order has the lower triangle by columns, and QDP-JIT has it by rows. */
int off_diagonal_row(int real)
{
    if (real % 36 < 6)
        return -1;
    int column = 0, row = 1 + (real % 36 - 6) / 2;
    while (row > 5)
        row -= 5 - ++column;
    return (real % 2 * 15 + row * (row - 1) / 2 + column) * 2 + real / 36;
}

/* The driver is opened at run time, so a host without a GPU needs none. The host's own kernels may still be running. */
static quarkd_status copy_by_driver(void *to, const void *from, size_t bytes)
{
    static void *driver;
    if (!driver && !(driver = dlopen("libcuda.so.1", RTLD_NOW)))
        return REFUSE("an array is said to be on a GPU, but NVIDIA's driver does not load: %s", dlerror());
    int (*synchronise)(void) = dlsym(driver, "cuCtxSynchronize");
    int (*copy)(uintptr_t, uintptr_t, size_t) = dlsym(driver, "cuMemcpy");
    int result = synchronise();
    if (result || (result = copy((uintptr_t)to, (uintptr_t)from, bytes)) || (result = synchronise()))
        return REFUSE("an array is said to be on a GPU, but copying it fails with CUDA's error %d", result);
    return QUARKD_OK;
}

static void copy(const char *call, const foreign_array *a, char *theirs, char *ours, size_t bytes, bool inward)
{
    if (a->location == QUDA_CPU_FIELD_LOCATION)
        memcpy(inward ? ours : theirs, inward ? theirs : ours, bytes);
    else if (copy_by_driver(inward ? ours : theirs, inward ? theirs : ours, bytes))
        die(call);
}

static void transpose(const foreign_array *a, char *rows, char *plain, bool inward)
{
    int row_of[72];
    for (size_t real = 0; real < a->reals; real++)
        row_of[real] = a->row_of((int)real);
#pragma omp parallel for if (a->sites > THREADED_SITES)
    for (size_t site = 0; site < a->sites; site++) {
        for (size_t real = 0; real < a->reals; real++) {
            char *ours = plain + (site * a->reals + real) * a->real_bytes;
            char *theirs = rows + (real * a->sites + site) * a->real_bytes;
            if (row_of[real] >= 0)
                memcpy(inward ? ours : theirs, inward ? theirs : ours, a->real_bytes == 4 ? 4 : 8);
        }
    }
}

static void stage(const char *call, const foreign_array *a, char *theirs, char *plain, bool inward)
{
    if (!theirs && REFUSE("the pointer to an array is NULL"))
        die(call);
    if (!a->row_of) {
        copy(call, a, theirs, plain, plain_bytes(a), inward);
        return;
    }
    const size_t row_bytes = a->sites * a->real_bytes;
    char *rows = allocate(plain_bytes(a));
    if (!inward)
        transpose(a, rows, plain, false);
    for (size_t real = 0; real < a->reals; real++) {
        const int row = a->row_of((int)real);
        if (row >= 0)
            copy(call, a, theirs + ((size_t)row * job.site_count + a->first_site) * a->real_bytes,
                 rows + real * row_bytes, row_bytes, inward);
    }
    if (inward)
        transpose(a, rows, plain, true);
    free(rows);
}

void stage_in(const char *call, const foreign_array *a, const void *theirs, void *plain)
{
    stage(call, a, (char *)theirs, plain, true);
}

void stage_out(const char *call, const foreign_array *a, void *theirs, void *plain)
{
    stage(call, a, theirs, plain, false);
}
