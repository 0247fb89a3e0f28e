/* Vector algebra on plain vectors. */
#pragma once
#include "plain_vectors.h"

/* Sums (term j, vector), for up to four terms. The launch's sites only count the threads that share the work. */
KERNEL(plain_dots, plain_terms_args)
{
    const cplx *v = plain_vector(s, a->vector), *terms = plain_vector(s, a->first);
    for (size_t i = at.index; i < a->stride; i += f->sites) {
        UNROLL
        for (int j = 0; j < MAX_SUMS / 2; j++) {
            const cplx term = j < a->count ? terms[(size_t)j * a->stride + i] : c_make(0, 0);
            sums[2 * j] += term.re * v[i].re + term.im * v[i].im;
            sums[2 * j + 1] += term.re * v[i].im - term.im * v[i].re;
        }
    }
}

/* Turns the sums of plain_dots into coefficients. With `norms`, it divides them by those; a norm of 0 gives 0. */
SLOT_KERNEL(plain_coefficients, plain_scalar_args)
{
    float *room = (float *)s->vector[SPARE_VECTOR];
    for (int i = 0; i < f->sums; i++) {
        const double norm = a->norms == NO_PLAIN_VECTOR ? 1 : room[2 * (a->norms + (size_t)i / 2)];
        room[2 * a->coefficients + (size_t)i] = norm > 0 ? (float)(sums[i] / norm) : 0;
    }
}

/* An item is a number of the vector, and a slot. Without coefficients each is 1. */
KERNEL(plain_combine, plain_terms_args)
{
    const size_t length = f->items / (size_t)f->width, i = at.item % length;
    const slot *own = f->slots + at.item / length;
    if (!(own->gates & f->gate))
        return;
    cplx *v = plain_vector(own, a->vector) + i, sum = c_make(0, 0);
    for (int j = 0; j < a->count; j++)
        sum = c_madd(sum, a->coefficients == NO_PLAIN_VECTOR ? c_make(1, 0) : plain_vector(own, a->coefficients)[j],
                     plain_vector(own, a->first + (size_t)j * a->stride)[i]);
    *v = c_axpy(a->keep != 0 ? c_scale(a->keep, *v) : c_make(0, 0), a->sign, sum);
}

KERNEL(plain_unit, plain_array_args)
{
    const long long number = (long long)(at.item / a->length), i = (long long)(at.item % a->length);
    plain_vector(f->slots + number, a->vector)[i] = c_make(i == a->first + number, 0);
}

KERNEL(plain_keep, plain_array_args)
{
    const size_t number = at.item / a->length, i = at.item % a->length;
    const slot *own = f->slots + number;
    ((cplx *)a->array)[at.item] = own->gates & f->gate ? plain_vector(own, a->vector)[i] : c_make(0, 0);
}

KERNEL(plain_fetch, plain_array_args)
{
    const size_t number = at.item / a->length, i = at.item % a->length;
    const slot *own = f->slots + number;
    if (own->gates & f->gate)
        plain_vector(own, a->vector)[i] = ((const cplx *)a->array)[at.item];
}
