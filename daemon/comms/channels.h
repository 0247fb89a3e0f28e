/* Channels carry messages between the devices of ranks, in the order of a stream and without the host.
 *
 * A channel is a stream with buffers and counters of its own. Every rank queues the same steps on it in the same order,
 * so different channels can run side by side. In a step a rank writes into its partners' buffers, and then *meets*
 * them: it signals to each, and waits for each one's signal. The counts of signals live on the device, so a step can be
 * replayed from a graph. MPI's transports need the host instead, and a sequence that uses them is never a graph. */
#pragma once
#include "comms/peers.h"

typedef enum {
    TRANSPORT_STAGED,  /* through pinned host memory and MPI */
    TRANSPORT_GDR,     /* MPI reads and writes the device's memory */
    TRANSPORT_WRITE,   /* to a peer, by the kernel that makes the data */
    TRANSPORT_NVSHMEM, /* by NVSHMEM's puts */
    TRANSPORTS
} transport;

extern const char *const transport_names[TRANSPORTS];

static inline bool uses_mpi(transport t)
{
    return t == TRANSPORT_STAGED || t == TRANSPORT_GDR;
}

/* The transport to a rank that is a peer, and to one that is not. */
typedef struct {
    transport near, far;
} route;

typedef struct {
    uint64_t exchanges, all_reduces, faces[TRANSPORTS];
} exchange_counters;

enum { CHANNEL_TASKS, CHANNEL_INBOUND, CHANNEL_OUTBOUND, FIRST_BATCH_CHANNEL, CHANNELS = FIRST_BATCH_CHANNEL + 3 };

/* A double buffer has two sets, which its steps use in turn. One lies in a channel's rooms, and each step of a sum has
 * one of its own. */
enum { MAX_SUM_STEPS = 4, ROOM_BUFFERS = MAX_SUM_STEPS, DOUBLE_BUFFERS };

/* Steps with equal patterns have the same partners on every rank. */
typedef struct {
    int sides[4], kind;
    route route;
} step_pattern;

typedef struct {
    stream *stream, *side; /* The second is for the faces and the boundary, beside the interior. */
    size_t room;           /* for the faces of one exchange. It has three: two sets of ghosts, and one to send from. */
    size_t rooms, control; /* where it starts in the exchanger's two memories */
    /* The second of each is for the sequence that is being recorded, whose serial is `recording`. */
    struct double_buffer {
        step_pattern last;
        int turn;
    } buffers[2][DOUBLE_BUFFERS];
    uint64_t recording;
} halo_channel;

enum { DEVICE_ROOMS = 3, HOST_ROOMS = 2 };

/* The pinned memory that kernels share with the host. */
typedef struct {
    unsigned pulse;
    int gave_up;
    long_word waited[CHANNELS];
    double totals[CHANNELS][MAX_WIDTH * MAX_SUMS]; /* for sums by MPI */
} channel_notes;

typedef struct {
    comms *comms;
    backend *backend;
    nvshmem *nvshmem; /* or NULL */
    halo_channel channels[CHANNELS];
    peer_memory control, rooms; /* The first has the counters and the buffers of sums, and never moves. */
    unsigned moves;             /* how often the rooms have moved */
    bool peers_everywhere;      /* Every two ranks are peers. */
    channel_notes *notes;
    long_word waits_counted;
    /* All channels share two pinned rooms: to send from and to receive in. */
    char *host;
    size_t host_room;
    stream *host_user;
    route sum_route;
    exchange_counters counters, recorded;
} exchanger;

/* The control memory of a channel starts with these. The counters and then the sums' buffers follow. */
typedef struct {
    long_word totals[MAX_WIDTH * MAX_SUMS];
    long_word waited, empty_message;
} channel_header;

/* Gives the bytes of control memory, and sets each channel's place in it. */
size_t channels_lay_out(exchanger *, size_t sum_buffer_bytes);
size_t sum_buffers_offset(const exchanger *, const halo_channel *);

/* Gives the channel of this stream, or the first for a sequence that is only recorded. */
halo_channel *channel_of(exchanger *, const stream *);

static inline int channel_number_of(exchanger *x, const stream *s)
{
    return (int)(channel_of(x, s) - x->channels);
}

static inline channel_header *header_of(const exchanger *x, const halo_channel *ch)
{
    return (channel_header *)(x->control.own + ch->control);
}

/* Gives the room that this rank sends from. */
static inline char *outbox(const exchanger *x, const halo_channel *ch)
{
    return x->rooms.own + ch->rooms + 2 * ch->room;
}

bool is_peer(const exchanger *, int rank);
transport transport_to(const exchanger *, route, int rank);

/* Says whether any rank uses MPI on this route to reach any other. */
bool route_needs_host(const exchanger *, route);

/* Gives the counters of what is being queued: the exchanger's own, or those of the sequence that is being recorded. */
exchange_counters *counters_in_use(exchanger *);

/* Says whether the channel's rooms have so many bytes. If not, a recorded sequence cannot become a graph, and any other
 * is a fault. */
bool channel_has_room(exchanger *, const halo_channel *, size_t bytes);

/* One message out and one in. Two pairs of the same ranks in one step differ in their tags, which are 0 or 1. */
typedef struct {
    int to, from, tag;
    transport out, in;
    /* These are for NVSHMEM: the place of the data in the receiver's symmetric memory, and in the sender's. */
    void *target;
    const void *source;
    size_t bytes;
} message_pair;

/* Begins a step with these partners, and gives the set that it uses. A partner's signal in the last step
 * shows that it has finished reading that set. If the last step had another pattern, an empty meeting does. */
int channel_begin_step(exchanger *, halo_channel *, int buffer, const step_pattern *, const message_pair *, int count);

/* Call this after a graph has run on the channel, since its steps have passed the double buffers by. */
void channel_forget_steps(halo_channel *);

/* Queues the puts of the messages that go by NVSHMEM, and the meeting for all that do not go by MPI. `combined` may be
 * NULL. */
void channel_meet(exchanger *, halo_channel *, stream *, const message_pair *, int count, const group_args *combined);

/* Queues a kernel over items that needs no lattice. */
void channel_launch(exchanger *, stream *, kernel_id, const void *args, size_t items);

/* Adds the time that the device has waited for other ranks to the communication's. */
void channels_count_waits(exchanger *);
