/* Calls that MILC may link, and that quarkd does not serve. Their arguments do not matter, so the header is left out.
 */
#include <stdio.h>
#include <stdlib.h>

#define UNSERVED(call, setting)                                                                       \
    __attribute__((noreturn)) void call(void)                                                         \
    {                                                                                                 \
        fflush(stdout);                                                                               \
        fputs("quarkd: " #call " is not served; build MILC again with " #setting "=false\n", stderr); \
        exit(EXIT_FAILURE);                                                                           \
    }

UNSERVED(qudaGaugeLoopTracePhased, WANT_GA_GPU)
UNSERVED(qudaGaugeMeasurementsPhased, WANT_GA_GPU)
UNSERVED(qudaGaugeFixingOVR, WANT_GAUGEFIX_OVR_GPU)
UNSERVED(qudaShift, WANT_SHIFT_GPU)
UNSERVED(qudaSpinTaste, WANT_SPIN_TASTE_GPU)
UNSERVED(qudaTwoLinkGaussianSmear, WANT_GSMEAR_GPU)
UNSERVED(qudaFreeTwoLink, WANT_GSMEAR_GPU)
UNSERVED(qudaContractFT, WANT_KS_CONT_GPU)
