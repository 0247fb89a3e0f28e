/* What both ends of the protocol know besides its messages: limits, addresses, the content hash and errors. */
#pragma once
#include "quarkd_codes.h"
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define QUARKD_VERSION_TEXT "0.2.0"

enum {
    PROTOCOL_VERSION = 1,
    MAX_MESSAGE_BYTES = 1 << 20,
    MAX_EXTENT = 4096,
    MAX_ADDRESS = 128,
    MAX_STAGES = 8,
    SECRET_BYTES = 16,
    MAX_SWEEPS = 100000,
    MAX_CONTRACTED = 64, /* spinors in one contraction */
    MAX_ALGEBRA_MOMENTA = 1024,
    MAX_COEFFICIENTS = 1 << 22, /* complex, in one combination */
    MAX_OVERLAPS = 1 << 26,     /* the same for the result of one job */
    DIQUARK_WEIGHTS = 4096,
    MAX_COLUMNS = 12, /* of a propagator, and so of the spinors that a measurement takes */
    MAX_MOMENTA = 64,
    MAX_VALUES = 1 << 16, /* of a contraction */
    MAX_STEPS = 10000,    /* of smearing or flow */
    MAX_EIGENVECTORS = 2048,
    MAX_LOOPS = 96,
    MAX_LOOP_STEPS = 30,
    MAX_EXPANDED_LOOPS = 4096,
    MAX_FORCE_TERMS = 60,
    MAX_SHIFTS = 32,
    MAX_SPANS = 4000000, /* of a trace */
    MAX_OBSERVED_SECONDS = 3600,
    MAX_SLICES = 64,
    MAX_PRIORITY = 100,
    MAX_NAME = 64, /* of a field or a user, with its NUL */
    MAX_TOKEN = 256,
    MAX_CHUNK_BYTES = 512 << 10,
    SPIN_BYTES = 3 * 16, /* of one spin at a site */
    GAUGE_SITE_BYTES = 4 * 9 * 16
};

#define MAX_SITES 100000000000

/* Fills in *err, which may be NULL, and returns the status. */
__attribute__((format(printf, 3, 4))) void describe_error(quarkd_error *err, quarkd_status status, const char *format,
                                                          ...);
#define fail(err, status, ...) (describe_error(err, status, __VA_ARGS__), (quarkd_status)(status))

/* Returns from the calling function if `call` fails. */
#define TRY(call)                     \
    do {                              \
        quarkd_status tried = (call); \
        if (tried != QUARKD_OK)       \
            return tried;             \
    } while (0)

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

quarkd_status check_dims(const int dims[4], quarkd_error *err);
quarkd_status check_point(const int dims[4], const int site[4], int spin, int colour, quarkd_error *err);
size_t count_sites(const int dims[4]);

/* What a spinor has at each site: 4 spins, or 1 if it is staggered, in one or more slices. */
typedef struct {
    int spins, slices;
} spinor_shape;

quarkd_status check_shape(spinor_shape, quarkd_error *err);
bool is_five_dimensional(quarkd_action_kind);
spinor_shape shape_of_action(quarkd_action_kind, int ls, bool doublet);

static inline int count_channels(quarkd_contraction_kind kind, int spins)
{
    return kind == QUARKD_NUCLEON ? (spins == 4 ? 2 : 1) : spins == 4 ? 16 : 8;
}

static inline size_t shape_bytes(spinor_shape s)
{
    return (size_t)s.spins * (size_t)s.slices * SPIN_BYTES;
}

/* See Observe in quarkd.proto. */
typedef struct {
    double start, seconds;
    uint32_t row;
    uint16_t track, rank;
} trace_span;

typedef struct {
    uint64_t low, high;
} content_hash;

/* The seed of a gauge field's hash, which tells apart the same bytes that mean different links. */
static inline uint64_t links_seed(int sets, quarkd_phases phases)
{
    return sets > 1 ? 1 + (uint64_t)phases : 0;
}

/* Gives a socket in the user's runtime directory. With `for_job` it is the Slurm job's own, if this process is in
 * one. */
void default_address(bool for_job, char address[MAX_ADDRESS]);

/* Under MPI the first daemon on a node listens at the address, and the others at ADDRESS.1 and so on. */
void local_address(const char *node_address, int local_rank, char address[MAX_ADDRESS]);

/* The directory of the default socket. Only its owner may enter it. */
void runtime_directory(char path[MAX_ADDRESS]);

static inline bool lies_in(const char *path, const char *folder)
{
    return strncmp(path, folder, strlen(folder)) == 0 && path[strlen(folder)] == '/';
}

/* That directory may be in /tmp, where another user could have made it first. This refuses a socket in it then. */
quarkd_status check_runtime_directory(const char *socket_path, quarkd_error *);

/* The socket's path, or an error unless the address is ipc:// with a path that leaves room for the side socket's. */
quarkd_status address_path(const char *address, const char **path, quarkd_error *err);

/* Says whether the address is tcp:// or tls+tcp://. */
bool address_is_remote(const char *address);

/* Insists on a host and a port, and on TLS unless the host is this machine's loopback address. */
quarkd_status check_remote_address(const char *address, quarkd_error *err);

/* The side socket, which carries descriptors, has the socket's path with this suffix. */
#define SIDE_SOCKET_SUFFIX ".fd"

/* A descriptor travels on the side socket with one byte. Receiving gives the message's size like recv, and sets the
 * descriptor to -1 if none came with it. */
bool send_descriptor(int socket, int descriptor);
long receive_with_descriptor(int socket, void *data, size_t room, int *descriptor);

/* Creates a memfd whose size nobody can change. It returns -1 with errno set if it fails. */
int create_sealed_memfd(size_t bytes);

double clock_seconds(void);
