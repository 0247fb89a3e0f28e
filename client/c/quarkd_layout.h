/* The part of quarkd.h for fields as other codes lay them out, on the host or on the device. */
#ifndef QUARKD_LAYOUT_H
#define QUARKD_LAYOUT_H

/* One layout describes both a code's links and its spinors. */
typedef struct {
    size_t size;
    quarkd_site_order link_order;
    quarkd_site_order spinor_order; /* in an even-odd order, a spinor's slices lie within each parity */
    quarkd_sites sites;             /* a spinor's array may hold one parity alone; the other then reads as zero */
    quarkd_precision precision;     /* single or double */
    size_t site_bytes;              /* from a site to the next, if the field is a member of a larger struct; or 0 */
    bool per_direction;             /* the links' pointer is to four pointers, for x, y, z and t */
    bool transposed_links;          /* a matrix is stored by columns */
    bool spin_inside_colour;
    bool sites_fastest; /* [direction or slice][re, im][element][site] */

    /* These signs are taken out of the links, and the action's boundary applies as usual. */
    int boundary[4];
    bool phases_in_links; /* the staggered ones */
    /* The code's phases are 1, (-1)^x, (-1)^(x+y) and (-1)^(x+y+z), and not MILC's. Staggered spinors are converted. */
    bool x_first_phases;

    /* The links in time are 1 before the last slice. That is checked to rounding, and Wilson hops then skip them. */
    bool temporal_gauge;
} quarkd_layout;

typedef enum { QUARKD_NUMPY, QUARKD_MILC, QUARKD_QDP, QUARKD_QDP_JIT, QUARKD_CPS } quarkd_code;

/* The code's layout, with no signs in the links. That of numpy is quarkd's own. */
static inline quarkd_layout quarkd_layout_of(quarkd_code code, quarkd_precision precision)
{
    quarkd_layout l;
    memset(&l, 0, sizeof l);
    l.size = sizeof l;
    l.precision = precision;
    l.boundary[0] = l.boundary[1] = l.boundary[2] = l.boundary[3] = 1;
    l.link_order = code == QUARKD_NUMPY ? QUARKD_LEXICOGRAPHIC : QUARKD_EVEN_ODD;
    l.spinor_order = code == QUARKD_CPS ? QUARKD_ODD_EVEN : l.link_order;
    l.per_direction = code == QUARKD_QDP || code == QUARKD_QDP_JIT;
    l.sites_fastest = l.spin_inside_colour = code == QUARKD_QDP_JIT;
    l.transposed_links = code == QUARKD_CPS;
    return l;
}

#define QUARKD_LAYOUT_INIT quarkd_layout_of(QUARKD_NUMPY, QUARKD_DOUBLE)

/* ---- On the host ---- */

quarkd_status quarkd_gauge_upload_from(quarkd_session *, const int dims[4], const quarkd_layout *, const void *links,
                                       quarkd_gauge **, quarkd_error *);
quarkd_status quarkd_gauge_download_to(const quarkd_gauge *, const quarkd_layout *, void *links, quarkd_error *);

/* Into quarkd's own layout, as quarkd_gauge_upload_fat_long takes each of its two fields. It needs no daemon. */
quarkd_status quarkd_links_convert(const int dims[4], const quarkd_layout *, const void *links, double *own,
                                   quarkd_error *);

/* For a shared or a resident spinor. */
quarkd_status quarkd_spinor_set(quarkd_spinor *, const quarkd_layout *, const void *data, quarkd_error *);
quarkd_status quarkd_spinor_get(const quarkd_spinor *, const quarkd_layout *, void *data, quarkd_error *);

/* Solves for up to 1024 sources as one batch, and waits. It returns the first failure, and writes every solution that
 * there is. `results` is NULL, or has `count` that start from their initialiser. */
quarkd_status quarkd_solve_arrays(const quarkd_gauge *, const quarkd_action *, const quarkd_options *,
                                  const quarkd_layout *, int count, const void *const *sources, void *const *solutions,
                                  quarkd_result *results, quarkd_error *);

/* ---- On the device: for one daemon on this node that has whole lattices ---- */

typedef struct quarkd_device_buffer quarkd_device_buffer;

/* Zeros. Open it with cudaIpcOpenMemHandle, and close it before you destroy it. It does not outlive the daemon. */
quarkd_status quarkd_device_buffer_create(quarkd_session *, size_t bytes, quarkd_device_buffer **, quarkd_error *);

/* The 64 bytes of a cudaIpcMemHandle_t, and the GPU for cudaDeviceGetByPCIBusId. On the CPU back end the handle is the
 * path of a file to map, and the GPU is "". */
const void *quarkd_device_buffer_handle(const quarkd_device_buffer *);
const char *quarkd_device_buffer_gpu(const quarkd_device_buffer *);
void quarkd_device_buffer_destroy(quarkd_device_buffer *);

/* These copy on the device, from or to so many bytes into the buffer. Your own kernels must have finished with that
 * part before the call, and may use it again after it. Spinors are resident ones. With `per_direction` the four
 * directions follow each other. */
quarkd_status quarkd_gauge_import(quarkd_device_buffer *, size_t offset, const int dims[4], const quarkd_layout *,
                                  quarkd_gauge **, quarkd_error *);
quarkd_status quarkd_spinor_import(quarkd_device_buffer *, size_t offset, const quarkd_layout *, quarkd_spinor *,
                                   quarkd_error *);
quarkd_status quarkd_spinor_export(quarkd_device_buffer *, size_t offset, const quarkd_layout *, const quarkd_spinor *,
                                   quarkd_error *);

#endif
