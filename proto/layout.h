/* Where another code keeps each number of a field. The library reorders host memory by it, and the daemon device
 * memory.
 */
#pragma once
#include "contract.h"
#include "quarkd.pb-c.h"

/* A real's place is the sum of its indices times these strides, which count reals. A part is a direction or a slice,
 * and a row is a spin for a spinor. In an even-odd order, `parity` leads to the second parity and `site` runs within
 * one. */
typedef struct {
    size_t part, parity, site, row, column, imaginary;
    size_t real_bytes, bytes;
    bool links, even_odd, link_phases, x_first, temporal;
    int first_parity, only_parity; /* the second is -1 for both */
    int flips;                     /* bit mu is set if the links across that boundary are negated */
    double tolerance;              /* on links that are declared to be 1 */
} field_layout;

/* A NULL shape means links. */
quarkd_status layout_resolve(const Qd__Layout *, const int dims[4], const spinor_shape *, field_layout *,
                             quarkd_error *);

#define NOT_TEMPORAL "the links are not in temporal gauge: one in time before the last slice is not 1"
