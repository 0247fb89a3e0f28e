/* The kernels as built for the host: cpu_kernels.c is compiled once per precision. */
#pragma once
#include "backend.h"

/* Runs block `block` of one slot. Blocks have a fixed size, so sums do not depend on the number of threads. */
typedef void cpu_kernel(const frame *f, const void *args, slot *s, size_t block);

enum { CPU_BLOCK_SITES = 64, CPU_BLOCK_ITEMS = 4096 };

extern cpu_kernel *const cpu_kernels_0[KERNEL_COUNT], *const cpu_kernels_1[KERNEL_COUNT],
                                                          *const cpu_kernels_2[KERNEL_COUNT];
