/* The part of quarkd.h for profiles and traces (docs/observing.md), and for the check of the transports between ranks
 * (docs/multi-gpu.md). The library makes these structs, and may add to the ends of all but the spans. */
#ifndef QUARKD_PROFILE_H
#define QUARKD_PROFILE_H

typedef struct {
    const char *name; /* a timer's is its path, such as batch/iterate/hop */
    quarkd_profile_kind kind;
    double calls, bytes;                       /* means over the ranks; no bytes are known for some kernels */
    double host_seconds[3], device_seconds[3]; /* the least, the mean and the most */
} quarkd_profile_row;

typedef struct {
    double start, seconds;
    uint32_t row;
    uint16_t track; /* 0 for the host's timers, or a stream */
    uint16_t rank;
} quarkd_span;

typedef struct {
    double seconds;
    int ranks;
    size_t row_count, span_count, dropped_spans;
    const quarkd_profile_row *const *rows;
    const quarkd_span *spans;
} quarkd_profile;

/* For an administrator: watches the daemon's work for up to an hour, or until quarkd_interrupt. The first spans are
 * kept, up to 4000000 of them. */
quarkd_status quarkd_profile_take(quarkd_session *, double seconds, size_t spans, quarkd_profile **, quarkd_error *);
void quarkd_profile_free(quarkd_profile *);

typedef struct {
    const char *transport;
    int rank, neighbour, axis;
    int intact;              /* Every word has arrived as it was sent, in both directions. */
    double latency_seconds;  /* for an exchange of 512 bytes, with the kernel that writes them */
    double bytes_per_second; /* in each direction, while both are in use */
} quarkd_transport_check;

typedef struct {
    size_t count;
    const quarkd_transport_check *const *rows;
} quarkd_transport_checks;

/* Checks and times each allowed transport between every two ranks that are neighbours on a lattice of this size. */
quarkd_status quarkd_transports_check(quarkd_session *, const int dims[4], quarkd_transport_checks **, quarkd_error *);
void quarkd_transport_checks_free(quarkd_transport_checks *);

#endif
