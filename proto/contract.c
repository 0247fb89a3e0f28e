#include "contract.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <nng/nng.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { MAX_SOCKET_PATH = 100 };

void describe_error(quarkd_error *err, quarkd_status status, const char *format, ...)
{
    if (!err)
        return;
    /* The arguments may include the message that is being replaced. */
    char message[QUARKD_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    err->status = status;
    memcpy(err->message, message, strlen(message) + 1);
}

quarkd_status check_dims(const int dims[4], quarkd_error *err)
{
    for (int mu = 0; mu < 4; mu++) {
        if (dims[mu] < 2 || dims[mu] > MAX_EXTENT)
            return fail(err, QUARKD_INVALID, "extent %d in %c is outside 2 to %d", dims[mu], "xyzt"[mu], MAX_EXTENT);
        if (dims[mu] % 2)
            return fail(err, QUARKD_INVALID, "extent %d in %c is odd; even-odd solves need even extents", dims[mu],
                        "xyzt"[mu]);
    }
    if (count_sites(dims) > MAX_SITES)
        return fail(err, QUARKD_INVALID, "a %dx%dx%dx%d lattice has more than 10^11 sites", dims[0], dims[1], dims[2],
                    dims[3]);
    return QUARKD_OK;
}

quarkd_status check_point(const int dims[4], const int site[4], int spin, int colour, quarkd_error *err)
{
    for (int mu = 0; mu < 4; mu++)
        if (site[mu] < 0 || site[mu] >= dims[mu])
            return fail(err, QUARKD_INVALID, "the point source has %c = %d, outside 0 to %d", "xyzt"[mu], site[mu],
                        dims[mu] - 1);
    if (spin < 0 || spin > 3 || colour < 0 || colour > 2)
        return fail(err, QUARKD_INVALID, "a point source has a spin of 0 to 3 and a colour of 0 to 2, not %d and %d",
                    spin, colour);
    return QUARKD_OK;
}

quarkd_status check_shape(spinor_shape s, quarkd_error *err)
{
    if ((s.spins != 1 && s.spins != 4) || s.slices < 1 || s.slices > MAX_SLICES)
        return fail(err, QUARKD_INVALID, "a spinor has 1 or 4 spins and 1 to %d slices, not %d and %d", MAX_SLICES,
                    s.spins, s.slices);
    return QUARKD_OK;
}

bool is_five_dimensional(quarkd_action_kind kind)
{
    return kind == QUARKD_DOMAIN_WALL || kind == QUARKD_MOBIUS;
}

spinor_shape shape_of_action(quarkd_action_kind kind, int ls, bool doublet)
{
    return (spinor_shape){kind == QUARKD_STAGGERED || kind == QUARKD_ASQTAD || kind == QUARKD_HISQ ? 1 : 4,
                          is_five_dimensional(kind) ? ls : 1 + doublet};
}

size_t count_sites(const int dims[4])
{
    return (size_t)dims[0] * (size_t)dims[1] * (size_t)dims[2] * (size_t)dims[3];
}

void runtime_directory(char path[MAX_ADDRESS])
{
    const char *runtime = getenv("XDG_RUNTIME_DIR");
    if (runtime && runtime[0] == '/' && strlen(runtime) < 80 && access(runtime, W_OK) == 0)
        snprintf(path, MAX_ADDRESS, "%s/quarkd", runtime);
    else
        snprintf(path, MAX_ADDRESS, "/tmp/quarkd-%u", (unsigned)geteuid());
}

quarkd_status check_runtime_directory(const char *socket_path, quarkd_error *err)
{
    char own[MAX_ADDRESS];
    struct stat about;
    runtime_directory(own);
    if (!lies_in(socket_path, own) || lstat(own, &about) != 0 || (S_ISDIR(about.st_mode) && about.st_uid == geteuid()))
        return QUARKD_OK;
    return fail(err, QUARKD_UNAVAILABLE,
                "%s is not a folder of yours, but was made by user %u, so no daemon there can be trusted; have it "
                "removed, or set XDG_RUNTIME_DIR or QUARKD_SERVER",
                own, (unsigned)about.st_uid);
}

void default_address(bool for_job, char address[MAX_ADDRESS])
{
    const char *slurm = for_job ? getenv("SLURM_JOB_ID") : NULL;
    const unsigned long job = slurm ? strtoul(slurm, NULL, 10) : 0;
    char directory[MAX_ADDRESS];
    runtime_directory(directory);
    snprintf(address, MAX_ADDRESS, job ? "ipc://%.90s/job-%lu" : "ipc://%.90s/socket", directory, job);
}

void local_address(const char *node_address, int local_rank, char address[MAX_ADDRESS])
{
    snprintf(address, MAX_ADDRESS, local_rank ? "%s.%d" : "%s", node_address, local_rank);
}

quarkd_status address_path(const char *address, const char **path, quarkd_error *err)
{
    if (strncmp(address, "ipc://", 6) != 0 || !address[6])
        return fail(err, QUARKD_INVALID, "the address \"%s\" is not of the form ipc:///path/to/socket", address);
    *path = address + 6;
    if (strlen(*path) > MAX_SOCKET_PATH)
        return fail(err, QUARKD_INVALID, "the socket path \"%s\" is longer than %d bytes", *path, MAX_SOCKET_PATH);
    return QUARKD_OK;
}

bool address_is_remote(const char *address)
{
    return strncmp(address, "tcp://", 6) == 0 || strncmp(address, "tls+tcp://", 10) == 0;
}

quarkd_status check_remote_address(const char *address, quarkd_error *err)
{
    nng_url *url;
    if (!address_is_remote(address) || nng_url_parse(&url, address) != 0)
        return fail(err, QUARKD_INVALID, "the address \"%s\" is not of the form tls+tcp://host:port", address);
    struct in_addr four;
    const char *host = url->u_hostname;
    const bool has_port = url->u_port[0], secure = strcmp(url->u_scheme, "tcp") != 0;
    const bool loopback = strcmp(host, "localhost") == 0 || strcmp(host, "::1") == 0 ||
                          (inet_pton(AF_INET, host, &four) == 1 && ntohl(four.s_addr) >> 24 == 127);
    nng_url_free(url);
    if (!has_port)
        return fail(err, QUARKD_INVALID, "the address \"%s\" needs a port", address);
    if (!secure && !loopback)
        return fail(err, QUARKD_INVALID, "plain TCP is for loopback only; use tls+tcp:// in place of \"%s\"", address);
    return QUARKD_OK;
}

/* It has room for one descriptor exactly, so that the kernel closes any more that are sent. */
typedef union {
    struct cmsghdr header;
    char room[CMSG_LEN(sizeof(int))];
} descriptor_message;

bool send_descriptor(int socket, int descriptor)
{
    descriptor_message control = {
        .header = {.cmsg_len = sizeof control.room, .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    memcpy(control.room + CMSG_LEN(0), &descriptor, sizeof descriptor);
    struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control.room};
    return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) == 1;
}

long receive_with_descriptor(int socket, void *data, size_t room, int *descriptor)
{
    descriptor_message control = {.room = {0}};
    struct msghdr message = {.msg_iov = &(struct iovec){data, room},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control.room};
    const long size = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
    *descriptor = -1;
    if (size >= 0 && control.header.cmsg_len == sizeof control.room && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(descriptor, control.room + CMSG_LEN(0), sizeof *descriptor);
    return size;
}

int create_sealed_memfd(size_t bytes)
{
    const int descriptor = memfd_create("quarkd", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (descriptor < 0 || (ftruncate(descriptor, (off_t)bytes) == 0 &&
                           fcntl(descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0))
        return descriptor;
    const int cause = errno;
    close(descriptor);
    errno = cause;
    return -1;
}

double clock_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
