/* Double-precision vectors, one time slice at a time. */
#pragma once
#include "spinor.h"

/* The vectors lie on both parities. An item is one partial sum of one time slice of one vector. */
KERNEL(time_slice_norms, slice_norm_args)
{
    const geometry *g = &f->lattice;
    const unsigned times = (unsigned)g->extent[3], sites = g->half / times;
    const unsigned lane = (unsigned)at.item % a->lanes, row = (unsigned)at.item / a->lanes;
    const void *vector = row < times ? a->vectors[0] : a->vectors[1];
    double sum = 0;
    for (unsigned part = 0; part < 2 * (unsigned)g->slices; part++)
        for (unsigned i = lane; i < sites; i += a->lanes)
            sum += spinor_norm2(spinor_load(vector, part * g->padded + row % times * sites + i));
    a->sums[at.item] = sum;
}

/* out = factor * in, or out += that. The input counts as zero on the time slices that are left out. */
KERNEL(time_slice_axpy, slice_axpy_args)
{
    const int t = at.x[3] + f->lattice.origin[3];
    spinor v = a->adds ? spinor_load(a->out, at.entry) : spinor_zero();
    if (!SLICE_SET_HAS(a->left_out, t))
        v = spinor_axpy(v, a->factor, spinor_load(a->in, at.entry));
    spinor_store(a->out, at.entry, v);
}
