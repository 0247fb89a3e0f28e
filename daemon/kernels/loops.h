/* Sums over a table of paths. */
#pragma once
#include "link_paths.h"

INLINE matrix path_product(const paths_args *a, const int *x, int n)
{
    int y[4] = {x[0], x[1], x[2], x[3]};
    unsigned long long steps = a->paths[n].steps;
    matrix m = walk(&a->links, y, (int)steps & 7);
    ROLLED
    while (steps >>= STEP_BITS)
        m = m_mul(m, walk(&a->links, y, (int)steps & 7));
    return a->tail.data ? m_mul(m, link_at(&a->tail, y, a->tail_mu)) : m;
}

KERNEL(paths_sum, paths_args)
{
    matrix sum = a->accumulate ? link_at(&a->out, at.x, a->mu) : m_diagonal(0);
    ROLLED
    for (int n = 0; n < a->count; n++)
        sum = m_axpy(sum, a->paths[n].coefficient, path_product(a, at.x, n));
    link_put(&a->out, at.x, a->mu, sum);
}

KERNEL(loops_trace, paths_args)
{
    ROLLED
    for (int n = 0; n < a->count; n++)
        sums[0] += a->paths[n].coefficient * (1 - m_real_trace(path_product(a, at.x, n)) / 3);
}
