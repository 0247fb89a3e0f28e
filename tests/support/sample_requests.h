/* One valid request of each kind, and one Submit for each kind of job, on a 2^4 lattice. */
#pragma once
#include "contract.h"
#include "quarkd.pb-c.h"

/* The first SAMPLE_SET_UP, in order and each finished before the next, make these handles. */
enum {
    SAMPLE_GAUGE = 1,
    SAMPLE_BUFFER,
    SAMPLE_SPINOR,
    SAMPLE_LINKS,
    SAMPLE_OTHER_LINKS,
    SAMPLE_DEVICE_BUFFER,
    SAMPLE_SET_UP = SAMPLE_DEVICE_BUFFER
};

/* The buffer has room for fat and long links, and then for spinors. The last 12 lie beyond a diquark's tensor. */
enum { SAMPLE_SPINOR_BYTES = 16 * 4 * SPIN_BYTES, SAMPLE_SOURCE_AT = 2 * 16 * GAUGE_SITE_BYTES };
enum { SAMPLE_BUFFER_BYTES = SAMPLE_SOURCE_AT + 28 * SAMPLE_SPINOR_BYTES };

extern const int sample_request_count;

/* For qd__request__free_unpacked. It has no session. */
Qd__Request *sample_request(int number);
