/* With STUCK_CLOSE set, nng_close never returns in faulty-quarkd. The real fault is a race within nng. */
#include <nng/nng.h>
#include <stdlib.h>
#include <unistd.h>

#define WRAP(name)                                \
    int __real_##name(nng_socket);                \
    int __wrap_##name(nng_socket socket)          \
    {                                             \
        const int result = __real_##name(socket); \
        while (getenv("STUCK_CLOSE"))             \
            pause();                              \
        return result;                            \
    }

WRAP(nng_close)
