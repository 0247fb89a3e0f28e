#include "backend.h"

#define EACH_PRECISION(name, file, domain, arguments) {#name, file, #arguments, domain, true},
#define IN_DOUBLE(name, file, domain, arguments) {#name, file, #arguments, domain, false},
const kernel_info kernel_table[KERNEL_COUNT] = {KERNELS_OF_EACH_PRECISION(EACH_PRECISION) KERNELS_IN_DOUBLE(IN_DOUBLE)};

const char *const precision_names[PRECISIONS] = {"double", "single", "half"};

divisor divisor_of(int value)
{
    unsigned d = (unsigned)value, bits = 0;
    while ((1u << bits) < d)
        bits++;
    unsigned shift = 31 + bits;
    return (divisor){d, (unsigned)(((UINT64_C(1) << shift) + d - 1) / d), shift};
}
