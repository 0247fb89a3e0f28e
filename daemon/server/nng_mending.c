/* Two faults of nng by which one client, killed at the wrong moment, would harm all others. */
#include <errno.h>
#include <nng/nng.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Before 1.6, a listener stops accepting for good if a client hangs up during the handshake (nng issue 1518): it takes
 * EPIPE to mean that it has been closed itself. This takes the place of the C library's sendmsg in the daemon, and
 * reports the equally true ECONNRESET instead. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t sendmsg(int socket, const struct msghdr *message, int flags)
{
    const ssize_t sent = syscall(SYS_sendmsg, socket, message, flags);
    if (sent < 0 && errno == EPIPE)
        errno = ECONNRESET;
    return sent;
}

/* A transport moves a message in several transfers. If its connection closes between two, nng 1.x refuses the next with
 * NNG_ECANCELED and no callback. The one thread that frees connections waits for that callback for ever, so no later
 * one is freed or reported closed. These supply it. The caller holds the lock that the callback takes, so the result
 * is still this transfer's. */
#define ALWAYS_CALL_BACK(name)                           \
    void __real_##name(nng_stream *, nng_aio *);         \
    void __wrap_##name(nng_stream *stream, nng_aio *aio) \
    {                                                    \
        __real_##name(stream, aio);                      \
        if (nng_aio_result(aio) == NNG_ECANCELED)        \
            nng_aio_finish(aio, NNG_ECLOSED);            \
    }

ALWAYS_CALL_BACK(nng_stream_recv)
ALWAYS_CALL_BACK(nng_stream_send)
