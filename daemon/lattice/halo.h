/* The memory of the channels, and the policy by which each kind of hop makes its exchanges. */
#pragma once
#include "comms/combine.h"
#include "lattice/pool.h"

/* Which faces travel while the interior is computed. The boundary region is thin and slow, most of all across x, where
 * it takes single sites from every row; so on a fast link less overlap can be faster. */
typedef enum { OVERLAP_AUTO, OVERLAP_ALL, OVERLAP_ROWS, OVERLAP_NONE, OVERLAPS } overlap;

extern const char *const overlap_names[OVERLAPS];

/* The bits of QUDA_ENABLE_P2P. Either of its two ways between peers selects TRANSPORT_WRITE. */
enum { P2P_ALLOWED = 3, P2P_ONLY = 4 };

typedef enum { NVSHMEM_IF_FOUND, NVSHMEM_OFF, NVSHMEM_WANTED } nvshmem_choice;

typedef struct {
    int gdr, p2p, worst_link;
    overlap overlap;
    nvshmem_choice nvshmem;
    int shares_device; /* Some ranks take turns on one GPU, where a kernel that waits keeps the other rank out. */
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
    pool *device_pool, *pinned_pool, *control_pool;
    memory rooms, control, host_rooms, notes;
    exchanger exchanger;
    struct halo_choice *choices;
    uint64_t tuned;
    halo_policy last;
} halo;

/* Opens the channels, of which the first has this stream. Both are collective, and the second follows a failure too. A
 * halo that was never opened is zeroed. */
quarkd_status halo_open(halo *, stream *, quarkd_error *);
void halo_close(halo *);

/* These are masks of channels. A solve may run on any of the second, and the other channels are optional. */
enum { FOR_TASKS = 1 << CHANNEL_TASKS, FOR_SOLVES = (2 << FIRST_BATCH_CHANNEL) - 1 };

/* Makes room in some channels for exchanges of so many bytes in all. It is collective, and a room never shrinks. */
quarkd_status halo_reserve(halo *, int channels, size_t bytes, quarkd_error *);

/* The directions whose faces are overlapped. */
int overlapped_directions(const geometry *, overlap);

/* Says whether the settings allow this transport at all. */
bool halo_allows(const halo *, transport);

/* Lists the policies that are allowed and that differ on this lattice, and returns how many. It is collective. */
enum { MAX_POLICIES = 18 };
int halo_candidates(halo *, const geometry *, halo_policy *);

/* Returns false if it gives the default, because none has been chosen. */
bool halo_policy_for(const halo *, const halo_kind *, halo_policy *);
halo_policy halo_default(const halo *);
void halo_choose(halo *, const halo_kind *, halo_policy);

/* Says whether the default route moves the faces of slots whose gates are shut, as all but a kernel's own writes do. */
bool halo_moves_idle_faces(const halo *);
