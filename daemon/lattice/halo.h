/* The memory for halo exchanges, and the policy by which each kind of hop makes its own. */
#pragma once
#include "comms/exchange.h"
#include "lattice/pool.h"

/* Which faces travel while the interior is computed. The boundary region is thin and slow, most of all across x, where
 * it takes single sites from every row; so on a fast link less overlap can be faster. */
typedef enum { OVERLAP_AUTO, OVERLAP_ALL, OVERLAP_ROWS, OVERLAP_NONE, OVERLAPS } overlap;

extern const char *const overlap_names[OVERLAPS];

/* The bits of QUDA_ENABLE_P2P. */
enum { P2P_COPY = 1, P2P_WRITE = 2, P2P_ONLY = 4 };

typedef struct {
    int gdr, p2p, worst_link;
    overlap overlap;
} halo_settings;

typedef struct {
    route route;
    overlap overlap;
} halo_policy;

/* The hops that share a policy. It is compared as bytes. */
typedef struct {
    geometry lattice;
    int site_bytes, wide;
} halo_kind;

typedef struct {
    halo_settings settings;
    pool *device_pool, *pinned_pool;
    memory device_memory, host_memory;
    exchanger exchanger;
    stream *side; /* for the faces and the boundary, beside the interior */
    struct halo_choice *choices;
    uint64_t tuned;
    halo_policy last;
} halo;

void halo_init(halo *, const halo_settings *, comms *, pool *device_pool, pool *pinned_pool);
void halo_destroy(halo *);

/* Makes room for exchanges of so many bytes in all. It is collective, and the room never shrinks. */
quarkd_status halo_reserve(halo *, stream *main, size_t bytes, quarkd_error *);

/* The directions whose faces are overlapped. */
int overlapped_directions(const geometry *, overlap);

/* Lists the policies that are allowed and that differ on this lattice, and returns how many. It is collective. */
enum { MAX_POLICIES = 18 };
int halo_candidates(halo *, const geometry *, halo_policy *);

/* Returns false if it gives the default, because none has been chosen. */
bool halo_policy_for(const halo *, const halo_kind *, halo_policy *);
halo_policy halo_default(const halo *);
void halo_choose(halo *, const halo_kind *, halo_policy);
