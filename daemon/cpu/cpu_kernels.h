/* The kernels as built for the host: cpu_kernels.c is compiled once per precision and number of spins. */
#pragma once
#include "backend.h"

/* Runs block `block` of one slot. Blocks have a fixed size, so sums do not depend on the number of threads. */
typedef void cpu_kernel(const frame *f, const void *args, slot *s, size_t block);

enum { CPU_BLOCK_SITES = 64, CPU_BLOCK_ITEMS = 4096 };

typedef cpu_kernel *const cpu_table[KERNEL_COUNT];
extern cpu_table cpu_kernels_0_4, cpu_kernels_1_4, cpu_kernels_2_4, cpu_kernels_0_1, cpu_kernels_1_1, cpu_kernels_2_1;
