/* The interface between the device and everything above it. cuda/ and cpu/ implement it, and only the engine thread
 * calls it.
 *
 * Work is queued on streams and returns no status. The first failure sets `fault`, after which every event reads as
 * done and no result may be trusted. */
#pragma once
#include "contract.h"
#include "kernels/arguments.h"

#define KERNEL_ID(name, file, domain, arguments) KERNEL_##name,
typedef enum { KERNELS(KERNEL_ID) KERNEL_COUNT } kernel_id;
#undef KERNEL_ID

typedef struct {
    const char *name, *file, *arguments;
    int domain;
    bool each_precision;
    int spins; /* 0 if it is built for both */
    size_t argument_bytes;
    int precision; /* of a kernel that is built in only one */
} kernel_info;

extern const kernel_info kernel_table[KERNEL_COUNT];
extern const char *const precision_names[PRECISIONS];

divisor divisor_of(int value);

/* What a kernel that reads its neighbours needs from the other ranks. */
typedef struct {
    int reals, depth; /* The size of a ghost site, and the number of layers. */
} ghost_form;

typedef struct {
    kernel_id kernel;
    int precision;
    frame frame;
    const void *args;
    /* These are for the tuner, which runs the kernel on slots and vectors of its own. */
    const slot *model;                  /* a host copy of a typical slot; NULL for a kernel not worth tuning */
    size_t operand_bytes[MAX_OPERANDS]; /* 0 if unused */
    ghost_form ghosts;                  /* of a hop on a partitioned lattice */
    size_t ghost_bytes;                 /* of one slot */
    bool sparse;                        /* few slots have the gate open at a time */
    /* The profile reads these: the bytes that the kernel must move for each open slot, and once for all slots. Both are
     * 0 if that is not known. */
    double slot_bytes, shared_bytes;
} launch;

/* No launch stores partial sums for fewer sites than this at a time. */
enum { MIN_BLOCK_SITES = 8 };

/* Rounds a size up, so that what follows in an allocation starts on a whole group of chunks. */
static inline size_t aligned(size_t bytes)
{
    return (bytes + 511) / 512 * 512;
}

/* The room that one slot needs for partial sums. */
size_t partials_bytes(const geometry *);

bool is_hop(const launch *);
bool runs_over_items(const launch *);
int launch_spins(const launch *);

int launch_option_of(const launch *, int position);

/* Gives the launch's region, which is REGION_ALL for a kernel that has no regions. */
hop_region launch_region(const launch *);

/* The memory of one slot of a trial: its partial sums, and then its vectors, of which the output is the first. */
size_t trial_slot_bytes(const launch *);
slot trial_slot(const launch *, char *memory);

enum { PLACE_BYTES = 48 };

/* Names some memory of one daemon's device to the others on its node. */
typedef struct {
    bool valid;
    char bus_id[31], place[PLACE_BYTES], memory[64];
} peer_handle;

typedef struct stream stream;
typedef struct event event;
typedef struct graph graph;
typedef struct backend backend;

typedef struct launch_list launch_list;

/* A function that queues work and does nothing else, so that it can be run, timed, or recorded as a launch_list. */
typedef void sequence(void *context);

enum { SHARED_GRAIN = 2 << 20 };

typedef enum { DEVICE_MEMORY, PINNED_MEMORY, PAGED_MEMORY } memory_kind;
/* PREPARE_AHEAD is for kernels that no job waits for yet. They compile after those that a job does wait for. */
typedef enum { PREPARE_AHEAD, PREPARE_COMPILE, PREPARE_TUNE } preparation;

typedef struct {
    uint64_t launches, specialised_launches, compiled, cubins_read, tuned, graphs_built, managed_bytes, prefetches;
} backend_counters;

struct backend {
    const char *name;
    char device_name[256];
    size_t memory;                            /* that fields may take, if no other process does */
    double bandwidth;                         /* roughly, in bytes a second: it only sizes blocks of iterations */
    bool launch_bound;                        /* small launches cost much more than their arithmetic */
    bool slow_products;                       /* It is a GPU without the tensor cores of kernels/tiles.h. */
    bool takes_nvshmem, orders_remote_writes; /* The second is about the writes of a network adapter. */
    const volatile int *gave_up;              /* A kernel sets this when it stops waiting for another rank. */
    backend_counters counters;
    quarkd_error fault;
    quarkd_error uncompiled; /* `prepare` sets this for a kernel that it never will compile. */
    launch_list *recording;  /* while launch_list_record runs */
    uint64_t recordings;
    char place[PLACE_BYTES]; /* the UUID of the GPU, or of its MIG slice; empty for the host */
    uint64_t identity;       /* equal for back ends that compute alike */
    bool serving;            /* a fault is no longer a failure to start */
    struct profile *profile; /* while something watches */

    void *(*allocate)(backend *, memory_kind, size_t bytes); /* NULL if there is no room */
    void (*release)(backend *, memory_kind, void *);
    bool (*pin)(backend *, void *, size_t bytes);
    void (*unpin)(backend *, void *);

    /* Says whether this device has a link to the one at that place, of this performance rank or a better one. */
    bool (*has_link)(backend *, const char *place, int worst_link);
    /* These share a whole allocation, whose size is a multiple of SHARED_GRAIN. `attach` may give NULL. */
    peer_handle (*share)(backend *, void *, size_t bytes);
    void (*unshare)(backend *, void *, size_t bytes, const peer_handle *);
    void *(*attach)(backend *, const peer_handle *, size_t bytes);
    void (*detach)(backend *, void *, size_t bytes);

    /* The thread blocks of an urgent stream run before those of other streams. */
    stream *(*stream_create)(backend *, bool urgent);
    /* What is queued on the first stream from now on waits for what the second has now. */
    void (*follow)(backend *, stream *, stream *leader);
    void (*stream_destroy)(backend *, stream *);
    void (*finish)(backend *, stream *);
    void (*finish_all)(backend *);
    void (*copy)(backend *, stream *, void *to, const void *from, size_t bytes);
    void (*fill)(backend *, stream *, void *, unsigned char value, size_t bytes);
    /* Queues a kernel. It returns the number of thread blocks that store partial sums, for each slot. */
    unsigned (*launch)(backend *, stream *, const launch *);
    /* Returns the same number without launching. */
    unsigned (*count_blocks)(backend *, const launch *);
    /* Runs a step of a sequence in which the host takes part, such as an exchange with other ranks. */
    void (*run_on_host)(backend *, sequence *step, void *context);

    /* Marks the work queued so far. Once `reached` has returned true, the event is gone. */
    event *(*mark)(backend *, stream *);
    bool (*reached)(backend *, event *);

    /* A stamp is an event with a time. `read_stamps` frees both stamps when it returns true, and gives `start` on the
     * scale of clock_seconds. */
    event *(*stamp)(backend *, stream *);
    bool (*read_stamps)(backend *, event *first, event *last, bool wait, double *start, double *seconds);

    /* Turns a complete list into a graph, and may take its steps. Other streams must have been followed by this one at
     * its end. It is NULL while graphs are not to be used. */
    graph *(*capture)(backend *, stream *, launch_list *);
    void (*replay)(backend *, stream *, graph *);
    void (*graph_destroy)(backend *, graph *);

    /* Starts or continues compiling or tuning the list's kernels. Tuning takes some milliseconds a call. It returns
     * true once nothing is left to do. */
    bool (*prepare)(backend *, preparation, const launch_list *);

    /* Gives the seconds for one run of the sequence, from repeats that take about `duration` in all. */
    double (*time)(backend *, stream *, sequence *, void *context, double duration);

    /* The first gives the tuner's choices since the last call, as text that the caller frees, or NULL. The second
     * adopts them on another rank. */
    char *(*tuning_news)(backend *);
    void (*adopt_tuning)(backend *, const char *news);

    void (*destroy)(backend *);
};

/* Both back ends take this as their `run_on_host`. */
void run_at_once(backend *, sequence *step, void *context);

/* Sets the fault unless there is one already, and logs it with the current request. */
__attribute__((format(printf, 2, 3))) void backend_fail(backend *, const char *format, ...);

/* QUDA's switches for the GPU: see docs/quda.md. Zeros are the defaults. */
typedef struct {
    int no_shared_tuning, any_version, managed, prefetch, no_numa, reset, blocking;
} gpu_switches;

typedef enum { TUNING_OFF, TUNING_HERE, TUNING_ELSEWHERE } tuning_role;

typedef struct {
    int device; /* or -1 to take GPUs in turn by `local_rank` */
    int local_rank, core_sharers;
    const char *cache_directory; /* NULL to keep nothing on disk */
    tuning_role tuning;
    bool one_variant; /* a kernel runs alike for one slot and for many */
    gpu_switches switches;
} backend_settings;

/* It runs a kernel on the card before it succeeds. QUARKD_BUSY means that another process has the card to itself. */
quarkd_status cuda_backend_create(const backend_settings *, backend **, quarkd_error *);
/* These check the driver, the compiler, and both together on the card. The message describes what they have found,
 * after a success too. */
quarkd_status cuda_probe_driver(quarkd_error *);
quarkd_status cuda_probe_compiler(quarkd_error *);
quarkd_status cuda_probe_card(int device, quarkd_error *);

quarkd_status cpu_backend_create(const backend_settings *, backend **, quarkd_error *);
