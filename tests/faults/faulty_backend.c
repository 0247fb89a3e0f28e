/* Wraps the back ends of faulty-quarkd, which is otherwise the real daemon. */
#include "backend.h"
#include "faults/masses.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static unsigned (*real_launch)(backend *, stream *, const launch *);

static unsigned faulty_launch(backend *b, stream *s, const launch *l)
{
    if (l->precision == PRECISION_HALF && is_hop(l) && getenv("WRONG_HALF_HOPS")) {
        hop_args wrong = *(const hop_args *)l->args;
        launch altered = *l;
        wrong.sign *= 1.01f;
        altered.args = &wrong;
        return real_launch(b, s, &altered);
    }
    const slot_write_args *given = l->kernel == KERNEL_slot_write ? l->args : NULL;
    if (!given || given->value.gates != GATE_UPDATE)
        return real_launch(b, s, l);
    const double mass = given->value.diagonal - 4;
    if (mass == WEDGING_MASS)
        pause();
    if (mass == DEADLY_MASS)
        raise(SIGKILL);
    if (mass != FAULTING_MASS && (mass != UNLUCKY_MASS || unlink(BAD_LUCK_FILE) != 0))
        return real_launch(b, s, l);
    slot_write_args spoilt = *given;
    launch altered = *l;
    altered.args = &spoilt;
    for (int i = 0; b->launch_bound && i < SLOT_VECTORS; i++)
        spoilt.value.vector[i] = (void *)4096;
    if (!b->launch_bound)
        backend_fail(b, "an illegal memory access was simulated");
    return real_launch(b, s, &altered);
}

#define WRAP(create)                                                                                \
    quarkd_status __real_##create(const backend_settings *, backend **, quarkd_error *);            \
    quarkd_status __wrap_##create(const backend_settings *settings, backend **b, quarkd_error *err) \
    {                                                                                               \
        TRY(__real_##create(settings, b, err));                                                     \
        real_launch = (*b)->launch;                                                                 \
        (*b)->launch = faulty_launch;                                                               \
        return QUARKD_OK;                                                                           \
    }

WRAP(cpu_backend_create)
WRAP(cuda_backend_create)
