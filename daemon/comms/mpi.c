/* Implements network.h on MPI. */
#include "base/heap.h"
#include "comms/network.h"

#include <dlfcn.h>
#include <mpi.h>
#include <string.h>
#include <unistd.h>

enum { TAG_DATA = NETWORK_SWAPS, TAG_LETTER };

typedef struct letter {
    struct letter *next;
    MPI_Request request;
    char data[];
} letter;

typedef struct {
    network network;
    MPI_Comm comm;
    MPI_Request announcement, swaps[NETWORK_SWAPS][2];
    letter *posted;
} group;

static network *wrap(MPI_Comm comm);

static MPI_Comm comm_of(network *n)
{
    return ((group *)n)->comm;
}

static network *split(network *n, int colour, int key)
{
    MPI_Comm part;
    MPI_Comm_split(comm_of(n), colour, key, &part);
    return wrap(part);
}

static network *split_by_node(network *n)
{
    MPI_Comm part;
    MPI_Comm_split_type(comm_of(n), MPI_COMM_TYPE_SHARED, n->rank, MPI_INFO_NULL, &part);
    return wrap(part);
}

static void broadcast(network *n, int root, void *data, size_t bytes)
{
    MPI_Bcast(data, (int)bytes, MPI_BYTE, root, comm_of(n));
}

static void gather(network *n, const void *mine, void *all, size_t bytes)
{
    MPI_Allgather(mine, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE, comm_of(n));
}

static void sum(network *n, double *values, int count)
{
    MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_DOUBLE, MPI_SUM, comm_of(n));
}

static void merge(network *n, void *data, size_t bytes)
{
    MPI_Allreduce(MPI_IN_PLACE, data, (int)(bytes / 8), MPI_UINT64_T, MPI_BOR, comm_of(n));
}

static int least(network *n, int value)
{
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_MIN, comm_of(n));
    return value;
}

static bool has_ended(MPI_Request *request)
{
    int ended;
    MPI_Test(request, &ended, MPI_STATUS_IGNORE);
    return ended;
}

static bool announce(network *n, void *data, size_t bytes)
{
    group *g = (group *)n;
    if (g->announcement == MPI_REQUEST_NULL)
        MPI_Ibcast(data, (int)bytes, MPI_BYTE, 0, g->comm, &g->announcement);
    return has_ended(&g->announcement);
}

static void send_data(network *n, int to, const void *data, size_t bytes)
{
    MPI_Send(data, (int)bytes, MPI_BYTE, to, TAG_DATA, comm_of(n));
}

static void receive_data(network *n, int from, void *data, size_t bytes)
{
    MPI_Recv(data, (int)bytes, MPI_BYTE, from, TAG_DATA, comm_of(n), MPI_STATUS_IGNORE);
}

static void start_swap(network *n, int number, int to, const void *out, int from, void *in, size_t bytes)
{
    group *g = (group *)n;
    const int words = (int)(bytes / 8);
    MPI_Irecv(in, words, MPI_UINT64_T, from == NO_RANK ? MPI_PROC_NULL : from, number, g->comm, &g->swaps[number][0]);
    MPI_Isend(out, words, MPI_UINT64_T, to == NO_RANK ? MPI_PROC_NULL : to, number, g->comm, &g->swaps[number][1]);
}

static void finish_swap(network *n, int number)
{
    MPI_Status statuses[2];
    MPI_Waitall(2, ((group *)n)->swaps[number], statuses);
}

static void drop_delivered(group *g)
{
    for (letter **link = &g->posted, *l; (l = *link);) {
        if (has_ended(&l->request)) {
            *link = l->next;
            free(l);
        } else {
            link = &l->next;
        }
    }
}

static void post(network *n, int to, const void *data, size_t bytes)
{
    group *g = (group *)n;
    letter *l = allocate(1, sizeof *l + bytes);
    memcpy(l->data, data, bytes);
    MPI_Isend(l->data, (int)bytes, MPI_BYTE, to, TAG_LETTER, g->comm, &l->request);
    l->next = g->posted;
    g->posted = l;
}

static void *collect(network *n, size_t *bytes)
{
    int waiting, size;
    MPI_Status status;
    drop_delivered((group *)n);
    MPI_Iprobe(MPI_ANY_SOURCE, TAG_LETTER, comm_of(n), &waiting, &status);
    if (!waiting)
        return NULL;
    MPI_Get_count(&status, MPI_BYTE, &size);
    void *data = allocate(1, *bytes = (size_t)size);
    MPI_Recv(data, size, MPI_BYTE, status.MPI_SOURCE, TAG_LETTER, comm_of(n), MPI_STATUS_IGNORE);
    return data;
}

/* MPI_Abort needs the launcher, which may be the process that has died. */
__attribute__((noreturn)) static void abort_all(network *n)
{
    alarm(2);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    _Exit(EXIT_FAILURE);
}

static void close_group(network *n)
{
    group *g = (group *)n;
    while (g->posted)
        drop_delivered(g);
    if (g->comm == MPI_COMM_WORLD)
        MPI_Finalize();
    else
        MPI_Comm_free(&g->comm);
    free(g);
}

static network *wrap(MPI_Comm comm)
{
    group *g = NEW(group);
    g->network = (network){.split = split,
                           .split_by_node = split_by_node,
                           .broadcast = broadcast,
                           .gather = gather,
                           .sum = sum,
                           .merge = merge,
                           .least = least,
                           .announce = announce,
                           .send = send_data,
                           .receive = receive_data,
                           .start_swap = start_swap,
                           .finish_swap = finish_swap,
                           .post = post,
                           .collect = collect,
                           .abort = abort_all,
                           .close = close_group};
    g->comm = comm;
    g->announcement = MPI_REQUEST_NULL;
    for (int i = 0; i < NETWORK_SWAPS; i++)
        g->swaps[i][0] = g->swaps[i][1] = MPI_REQUEST_NULL;
    MPI_Comm_rank(comm, &g->network.rank);
    MPI_Comm_size(comm, &g->network.size);
    return &g->network;
}

quarkd_status network_open(network **world, quarkd_error *err)
{
    int provided;
    if (MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &provided) != MPI_SUCCESS)
        return fail(err, QUARKD_UNAVAILABLE, "MPI does not start");
    if (provided < MPI_THREAD_SERIALIZED) {
        MPI_Finalize();
        return fail(err, QUARKD_UNAVAILABLE, "this MPI lacks MPI_THREAD_SERIALIZED; switch it on");
    }
    *world = wrap(MPI_COMM_WORLD);
    return QUARKD_OK;
}

static bool is_switched_on(const char *variable)
{
    const char *value = getenv(variable);
    return value && strcmp(value, "1") == 0;
}

bool network_version(char *text, size_t room)
{
    char version[MPI_MAX_LIBRARY_VERSION_STRING] = "";
    MPI_Get_library_version(version, &(int){0});
    snprintf(text, room, "%.*s", (int)strcspn(version, ",\n"), version);
    return true;
}

/* The standard has no way to ask. Open MPI and MPICH have this function; Cray's MPI and MVAPICH2 have a switch. */
bool network_is_cuda_aware(void)
{
    int (*query)(void);
    void *address = dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support");
    memcpy(&query, &address, sizeof query);
    return query ? query() == 1 : is_switched_on("MPICH_GPU_SUPPORT_ENABLED") || is_switched_on("MV2_USE_CUDA");
}
