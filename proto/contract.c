#include "contract.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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
        return fail(err, QUARKD_INVALID, "a %dx%dx%dx%d lattice has more than the 10^8 sites that one daemon takes",
                    dims[0], dims[1], dims[2], dims[3]);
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

void default_address(char address[MAX_ADDRESS])
{
    const char *given = getenv("QUARKD_SERVER");
    char directory[MAX_ADDRESS];
    runtime_directory(directory);
    if (given && *given)
        snprintf(address, MAX_ADDRESS, "%s", given);
    else
        snprintf(address, MAX_ADDRESS, "ipc://%.100s/socket", directory);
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

double clock_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
