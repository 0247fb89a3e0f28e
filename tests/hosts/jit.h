/* Arrays as QDP-JIT has them, in the memory of NVIDIA's driver or of the tests' idle one. */
#pragma once
#include "host.h"

void open_context(void);
void device_free(void *);

/* Copies a plain array up to the device's, or back. A NULL array on the device is allocated. */
void *move_spinor(const QudaInvertParam *, void *device, void *plain, bool up);

/* These load plain arrays by way of the device, and set the members that say so. */
void load_jit_links(void **links, QudaGaugeParam *);
void load_jit_term(void *term, QudaInvertParam *);
