/* Before 1.6, an nng listener stops accepting for good if a client hangs up during the handshake (nng issue 1518): it
 * takes EPIPE to mean that it has been closed itself. So one client killed at that moment would shut out all others.
 *
 * This takes the place of the C library's sendmsg in the daemon, and reports the equally true ECONNRESET instead. */
#include <errno.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t sendmsg(int socket, const struct msghdr *message, int flags)
{
    const ssize_t sent = syscall(SYS_sendmsg, socket, message, flags);
    if (sent < 0 && errno == EPIPE)
        errno = ECONNRESET;
    return sent;
}
