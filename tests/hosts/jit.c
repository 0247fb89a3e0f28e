#include "jit.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

static void *driver_call(const char *name)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    assert_non_null(driver);
    return dlsym(driver, name);
}

void open_context(void)
{
    void *context = NULL;
    assert_false(((int (*)(unsigned))driver_call("cuInit"))(0));
    assert_false(((int (*)(void **, int))driver_call("cuDevicePrimaryCtxRetain"))(&context, 0));
    assert_false(((int (*)(void *))driver_call("cuCtxSetCurrent"))(context));
}

static void device_copy(void *to, const void *from, size_t bytes)
{
    assert_false(((int (*)(void *, const void *, size_t))driver_call("cuMemcpy"))(to, from, bytes));
}

void device_free(void *array)
{
    assert_false(((int (*)(void *))driver_call("cuMemFree_v2"))(array));
}

/* Row i of the device's array has the real `taken[i]` of each site's `reals`, from a first site on. Those before it
 * stay as they are. A NULL array is allocated. */
static void *move_rows(void *device, char *plain, size_t reals, size_t first, const int *taken, size_t rows, bool up)
{
    const size_t size = 4 * (size_t)precision, bytes = rows * local_sites * size;
    char *all = memset(malloc(bytes), 0xff, bytes);
    if (!device)
        assert_false(((int (*)(void **, size_t))driver_call("cuMemAlloc_v2"))(&device, bytes));
    if (!up)
        device_copy(all, device, bytes);
    for (size_t i = 0; i < rows * local_sites; i++) {
        const size_t site = i % local_sites;
        if (site < first) {
            assert_int_equal(all[i * size], (char)0xff);
            continue;
        }
        char *own = plain + ((site - first) * reals + (size_t)taken[i / local_sites]) * size;
        memcpy(up ? all + i * size : own, up ? own : all + i * size, size);
    }
    if (up)
        device_copy(device, all, bytes);
    free(all);
    return device;
}

void *move_spinor(const QudaInvertParam *p, void *device, void *plain, bool up)
{
    int taken[24], row = 0;
    EACH (part, 2)
        EACH (colour, 3)
            EACH (spin, 4)
                taken[row++] = 6 * spin + 2 * colour + part;
    return move_rows(device, plain, 24, p->solution_type == QUDA_MAT_SOLUTION ? 0 : local_sites / 2, taken, 24, up);
}

void load_jit_links(void **links, QudaGaugeParam *p)
{
    int taken[18];
    void *arrays[4];
    EACH (row, 18)
        taken[row] = row % 9 * 2 + row / 9;
    EACH (d, 4)
        arrays[d] = move_rows(NULL, links[d], 18, 0, taken, 18, true);
    p->gauge_order = QUDA_QDPJIT_GAUGE_ORDER;
    p->location = QUDA_CUDA_FIELD_LOCATION;
    loadGaugeQuda(arrays, p);
    EACH (d, 4)
        device_free(arrays[d]);
}

void load_jit_term(void *term, QudaInvertParam *p)
{
    int below[60], on[12], next = 0;
    EACH (part, 2)
        EACH (row, 6)
            EACH (column, row)
                EACH (block, 2)
                    below[next++] = 36 * block + 6 + column * (11 - column) + 2 * (row - column - 1) + part;
    EACH (i, 12)
        on[i] = 36 * (i % 2) + i / 2;
    void *arrays[] = {move_rows(NULL, term, 72, 0, below, 60, true), move_rows(NULL, term, 72, 0, on, 12, true)};
    p->clover_order = QUDA_QDPJIT_CLOVER_ORDER;
    p->dirac_order = QUDA_QDPJIT_DIRAC_ORDER;
    p->clover_location = p->input_location = p->output_location = QUDA_CUDA_FIELD_LOCATION;
    loadCloverQuda(arrays, arrays, p);
    EACH (i, 2)
        device_free(arrays[i]);
}
