#include "settings/table.h"

#include <errno.h>
#include <grp.h>
#include <stdlib.h>
#include <string.h>

static bool read_integer(const char *text, long lowest, long highest, long *value)
{
    char *end;
    errno = 0;
    *value = strtol(text, &end, 10);
    return !errno && end != text && !*end && *value >= lowest && *value <= highest;
}

#define TEXT_SETTER(name, field, expected)                                      \
    static const char *name(settings *s, const char *value)                     \
    {                                                                           \
        const int length = snprintf(s->field, sizeof s->field, "%s", value);    \
        return length > 0 && length < (int)sizeof s->field ? NULL : (expected); \
    }

TEXT_SETTER(set_address, server.address, "a shorter address")
TEXT_SETTER(set_remote, server.listeners.remote, "a shorter address")
TEXT_SETTER(set_tls_file, server.listeners.tls_file, "a file")
TEXT_SETTER(set_cache, cache_directory, "a directory")
TEXT_SETTER(set_config, config, "a file")

#define CHOICE_SETTER(name, field, names, expected)         \
    static const char *name(settings *s, const char *value) \
    {                                                       \
        for (int i = 0; i < COUNT(names); i++) {            \
            if (strcasecmp(value, (names)[i]) == 0) {       \
                s->field = i;                               \
                return NULL;                                \
            }                                               \
        }                                                   \
        return expected;                                    \
    }

#define INTEGER_SETTER(name, field, type, lowest, highest, expected) \
    static const char *name(settings *s, const char *value)          \
    {                                                                \
        long number;                                                 \
        if (!read_integer(value, lowest, highest, &number))          \
            return expected;                                         \
        s->field = (type)number;                                     \
        return NULL;                                                 \
    }

#define COMMON server.engine.common

INTEGER_SETTER(set_device, server.engine.device, int, 0, 1023, "a GPU's number, from 0")
INTEGER_SETTER(set_tuning, COMMON.tuning, int, 0, 1, "0 or 1")
INTEGER_SETTER(set_tuning_rank, COMMON.tuning_rank, int, 0, INT_MAX, "a rank's number, from 0")
INTEGER_SETTER(set_partition, COMMON.comms.partition, int, 0, 15, "a number from 0 to 15")
INTEGER_SETTER(set_deterministic, COMMON.comms.deterministic, int, 0, 1, "0 or 1")
INTEGER_SETTER(set_patience, COMMON.comms.patience_seconds, int, 1, 86400, "a number of seconds, from 1 to 86400")
INTEGER_SETTER(set_mps, COMMON.mps, int, 0, 1, "0 or 1")
INTEGER_SETTER(set_gdr, COMMON.halo.gdr, int, 0, 1, "0 or 1")
INTEGER_SETTER(set_worst_link, COMMON.halo.worst_link, int, 0, INT_MAX, "a performance rank, from 0")
INTEGER_SETTER(set_memory_patience, COMMON.memory_patience, int, 0, 86400, "a number of seconds, from 0 to 86400")
INTEGER_SETTER(set_drain, server.drain_seconds, int, 0, 1000000, "a number of seconds, from 0 to 1000000")
INTEGER_SETTER(set_sessions, limits->sessions, int, 1, MAX_SESSIONS, "a number from 1 to 1024")
INTEGER_SETTER(set_jobs, limits->jobs, int, 1, MAX_USER_JOBS, "a number from 1 to 65536")
INTEGER_SETTER(set_kernels, limits->terms.kernels_per_hour, int, 0, 1000000, "a number from 0 to 1000000")
INTEGER_SETTER(set_managed, COMMON.gpu.managed, int, 0, 1, "0 or 1")
INTEGER_SETTER(set_prefetch, COMMON.gpu.prefetch, int, 0, 1, "0 or 1")
INTEGER_SETTER(set_reset, COMMON.gpu.reset, int, 0, 1, "0 or 1")
INTEGER_SETTER(set_blocking, COMMON.gpu.blocking, int, 0, 1, "0 or 1")
INTEGER_SETTER(set_probe, probe, bool, 1, 1, "given no value")
INTEGER_SETTER(set_check, check, bool, 1, 1, "given no value")
INTEGER_SETTER(set_verbose, verbose, bool, 0, 1, "0 or 1")
INTEGER_SETTER(set_private, server.stop_with_input, bool, 1, 1, "given no value")
INTEGER_SETTER(set_quiet, quiet, bool, 0, 1, "0 or 1")
INTEGER_SETTER(set_help, help, bool, 1, 1, "given no value")
INTEGER_SETTER(set_version, version, bool, 1, 1, "given no value")

static const char *const backend_names[] = {[BACKEND_AUTO] = "auto", [BACKEND_CUDA] = "cuda", [BACKEND_CPU] = "cpu"};
static const char *const mpi_names[] = {[MPI_IF_LAUNCHED] = "auto", [MPI_NEVER] = "0", [MPI_ALWAYS] = "1"};

static const char *const deflation_names[] = {"default", "off", "cached", "auto"};

static const char *const switched_off[] = {"1", "0"}, *const locations[] = {"GPU", "CPU"};

CHOICE_SETTER(set_shared_tuning, COMMON.gpu.no_shared_tuning, switched_off, "0 or 1")
CHOICE_SETTER(set_version_check, COMMON.gpu.any_version, switched_off, "0 or 1")
CHOICE_SETTER(set_numa, COMMON.gpu.no_numa, switched_off, "0 or 1")
CHOICE_SETTER(set_device_pool, COMMON.device.no_device_pool, switched_off, "0 or 1")
CHOICE_SETTER(set_pinned_pool, COMMON.device.no_pinned_pool, switched_off, "0 or 1")
CHOICE_SETTER(set_reorder, COMMON.device.reorder_on_host, locations, "CPU or GPU")
CHOICE_SETTER(set_deflation, COMMON.deflation, deflation_names, "off, cached or auto")
CHOICE_SETTER(set_backend, server.engine.backend, backend_names, "auto, cuda or cpu")
CHOICE_SETTER(set_mpi, COMMON.comms.mpi, mpi_names, "auto, 0 or 1")
CHOICE_SETTER(set_overlap, COMMON.halo.overlap, overlap_names, "auto, all, rows or none")

static const char *set_nvshmem(settings *s, const char *value)
{
    long number;
    if (!read_integer(value, 0, 1, &number))
        return "0 or 1";
    s->COMMON.halo.nvshmem = number ? NVSHMEM_WANTED : NVSHMEM_OFF;
    return NULL;
}

static const char *set_profile_base(settings *s, const char *value)
{
    char *base = s->COMMON.profile_base;
    if (!*value || strlen(value) >= MAX_NAME || strchr(value, '/') || strncmp(value, "tunecache", 9) == 0)
        return "a name of up to 63 bytes without a slash, and not that of the tunecache";
    strncpy(base, value, MAX_NAME - 1); /* with zeros after it, since the ranks compare bytes */
    return NULL;
}

static const char *set_speaking_ranks(settings *s, const char *value)
{
    char *end;
    for (const char *next = value;; next = end + 1) {
        const long rank = strtol(next, &end, 10);
        if (end == next || rank < -1 || (*end && *end != ',') || strlen(value) >= sizeof s->server.speaking_ranks)
            return "ranks with commas between them, or -1 for all";
        if (!*end)
            break;
    }
    snprintf(s->server.speaking_ranks, sizeof s->server.speaking_ranks, "%s", value);
    return NULL;
}

static bool read_size(const char *text, size_t *mebibytes)
{
    static const char *const units[] = {"", "M", "MiB", "G", "GiB"};
    char *end;
    const long number = strtol(text, &end, 10);
    end += *end == ' ';
    for (int i = 0; i < COUNT(units) && number >= 1 && number <= 1L << 30; i++)
        if (strcmp(end, units[i]) == 0)
            return (*mebibytes = (size_t)number << (*end == 'G' ? 10 : 0)) <= 1L << 30;
    return false;
}

#define SIZE_SETTER(name, field)                                                                                    \
    static const char *name(settings *s, const char *value)                                                         \
    {                                                                                                               \
        return read_size(value, &s->server.engine.field) ? NULL : "a whole number of MiB, or a size such as 64GiB"; \
    }

SIZE_SETTER(set_device_memory, device_mebibytes)
SIZE_SETTER(set_pinned_memory, pinned_mebibytes)
SIZE_SETTER(set_shared_memory, shared_mebibytes)
SIZE_SETTER(set_spill_memory, spill_mebibytes)

static const char *read_allowance(const char *text, allowance *a)
{
    char *end;
    const long percent = strtol(text, &end, 10);
    *a = (allowance){.percent = (int)percent};
    if (strcmp(end + (*end == ' '), "%") == 0 ? percent >= 1 && percent <= 100 : read_size(text, &a->mebibytes))
        return NULL;
    return "a whole number of MiB, a size such as 64GiB, or a part such as 50%";
}

#define ALLOWANCE_SETTER(name, field)                          \
    static const char *name(settings *s, const char *value)    \
    {                                                          \
        return read_allowance(value, &s->limits->terms.field); \
    }

ALLOWANCE_SETTER(set_user_device, device)
ALLOWANCE_SETTER(set_user_shared, shared)
ALLOWANCE_SETTER(set_user_spill, spill)

static const char *set_weight(settings *s, const char *value)
{
    char *end;
    const double weight = s->limits->terms.weight = strtod(value, &end);
    return !*end && weight >= 0.01 && weight <= 100 ? NULL : "a number from 0.01 to 100";
}

static const char *set_token(settings *s, const char *value)
{
    if (strlen(value) != (size_t)2 * DIGEST_BYTES || value[strspn(value, "0123456789abcdefABCDEF")])
        return "the 64 hexadecimal digits of a SHA-256 sum";
    for (size_t i = 0; i < DIGEST_BYTES; i++)
        s->limits->token_digest[i] = (uint8_t)strtol((char[3]){value[2 * i], value[2 * i + 1]}, NULL, 16);
    s->limits->has_token = true;
    return NULL;
}

static const char *read_group(const char *text, gid_t *gid)
{
    long number;
    const struct group *named = getgrnam(text);
    if (!named && !read_integer(text, 0, UINT32_MAX - 1, &number))
        return "a group that exists";
    *gid = named ? named->gr_gid : (gid_t)number;
    return NULL;
}

static const char *set_socket_group(settings *s, const char *value)
{
    return read_group(value, &s->server.listeners.group);
}

static const char *set_admin_group(settings *s, const char *value)
{
    return read_group(value, &s->server.policy.administrators);
}

/* QUDA takes a minus sign to mean one direction at a time, which makes no difference here. */
static const char *set_p2p(settings *s, const char *value)
{
    long number;
    if (!read_integer(value, -3, 7, &number) || number == P2P_ONLY)
        return "0, 1, 2 or 3, or 5, 6 or 7";
    s->COMMON.halo.p2p = (int)labs(number);
    return NULL;
}

static bool read_four(const char *text, long lowest, long highest, int values[4])
{
    for (int i = 0; i < 4; i++) {
        char *end;
        const long value = strtol(text, &end, 10);
        if (end == text || value < lowest || value > highest || (i < 3 ? !*end || !strchr(", x", *end) : *end))
            return false;
        values[i] = (int)value;
        text = end + 1;
    }
    return true;
}

/* Each of these settings has several spellings, which must not disagree. */
static const char *set_four(int *field, bool *given, const int values[4])
{
    if (*given && memcmp(field, values, sizeof(int[4])) != 0)
        return "the same as was given before it";
    *given = true;
    memcpy(field, values, sizeof(int[4]));
    return NULL;
}

static const char *set_geom(settings *s, const char *value)
{
    int sides[4];
    if (!read_four(value, 1, MAX_EXTENT / 2, sides))
        return "four numbers of ranks, such as 1,1,2,2";
    return set_four(s->COMMON.comms.geom, &s->has_geom, sides);
}

static const char *set_order(settings *s, const char *value)
{
    int axes[4];
    if (!read_four(value, 0, 3, axes) || (1 << axes[0] | 1 << axes[1] | 1 << axes[2] | 1 << axes[3]) != 15)
        return "the axes 0, 1, 2 and 3 in some order";
    return set_four(s->COMMON.comms.order, &s->has_order, axes);
}

static const char *set_sub_grids(settings *s, const char *value)
{
    return read_four(value, 1, MAX_EXTENT / 2, s->COMMON.comms.sub_grids) ? NULL : "four numbers, such as 1,1,1,4";
}

const setting setting_table[] = {
    {"--config", "FILE", "QUARKD_CONFIG", set_config, "a YAML file whose keys are these flags without their dashes",
     NOT_IN_FILE},
    {"--server", "ADDRESS", "QUARKD_SERVER", set_address,
     "where to listen, as ipc:///path (default: in the user's runtime directory)"},
    {"--socket-group", "GROUP", "QUARKD_SOCKET_GROUP", set_socket_group,
     "whose members may connect (default: only the daemon's user)"},
    {"--admin-group", "GROUP", "QUARKD_ADMIN_GROUP", set_admin_group,
     "administrators besides root and the daemon's user (default: none)"},
    {"--remote", "ADDRESS", "QUARKD_REMOTE", set_remote,
     "also listen at tls+tcp://host:port, or at tcp://127.0.0.1:port for anybody on this machine (default: neither)"},
    {"--tls-file", "FILE", "QUARKD_TLS_FILE", set_tls_file, "the certificate chain and its private key, in PEM"},
    {"--backend", "NAME", "QUARKD_BACKEND", set_backend, "cuda, cpu, or auto: the GPU if there is one (default)"},
    {"--device", "N", "QUARKD_DEVICE", set_device, "the GPU to use (default: by the rank on the node)"},
    {"--resource-path", "DIR", "QUDA_RESOURCE_PATH", set_cache,
     "where tunecache.tsv and compiled kernels are kept (default ~/.cache/quarkd)"},
    {"--tuning", "0|1", "QUDA_ENABLE_TUNING", set_tuning, "0 runs the general kernels on default shapes (default 1)"},
    {"--tuning-shared", "0|1", "QUDA_ENABLE_TUNING_SHARED", set_shared_tuning,
     "0 leaves shared memory out of the tuning (default 1)"},
    {"--tune-version-check", "0|1", "QUDA_TUNE_VERSION_CHECK", set_version_check,
     "0 accepts another version's tuning for this card, where it is still valid (default 1)"},
    {"--deflation", "MODE", "QUARKD_DEFLATION", set_deflation,
     "of solves that do not say: off, cached to use a space that is there and multigrid when it pays (default), or "
     "auto to "
     "build spaces too"},
    {"--device-memory", "MIB", "QUARKD_DEVICE_MEMORY", set_device_memory,
     "for fields (default: 95% of the GPU's memory, or half the host's)"},
    {"--shared-memory", "MIB", "QUARKD_SHARED_MEMORY", set_shared_memory,
     "for buffers shared with clients (default: a third of the host's)"},
    {"--pinned-memory", "MIB", "QUARKD_PINNED_MEMORY", set_pinned_memory,
     "for the daemon's own transfers and halos (default 8GiB, or a sixth of the host's if that is less)"},
    {"--spill-memory", "MIB", "QUARKD_SPILL_MEMORY", set_spill_memory,
     "for idle fields that leave a full device (default: a quarter of the host's, or on the CPU a sixteenth)"},
    {"--memory-patience", "SECONDS", "QUARKD_MEMORY_PATIENCE", set_memory_patience,
     "the wait for memory that other clients or processes hold (default 60)"},
    {"--drain-timeout", "SECONDS", "QUARKD_DRAIN_TIMEOUT", set_drain,
     "the time that SIGTERM leaves for the jobs already taken (default 30)"},
    {"--weight", "W", "QUARKD_WEIGHT", set_weight, "a user's share of the device's time (default 1)", PER_USER},
    {"--user-device-memory", "MIB|N%", "QUARKD_USER_DEVICE_MEMORY", set_user_device,
     "a user's limit on each GPU (default 75% with --socket-group or --remote, and else 100%)", PER_USER},
    {"--user-shared-memory", "MIB|N%", "QUARKD_USER_SHARED_MEMORY", set_user_shared,
     "a user's limit (default 50% in the same case, and else 100%)", PER_USER},
    {"--user-spill-memory", "MIB|N%", "QUARKD_USER_SPILL_MEMORY", set_user_spill,
     "a user's limit (default 50% in the same case, and else 100%)", PER_USER},
    {"--user-sessions", "N", "QUARKD_USER_SESSIONS", set_sessions, "a user's limit (default 256)", PER_USER},
    {"--user-jobs", "N", "QUARKD_USER_JOBS", set_jobs,
     "a user's unfinished jobs, beyond which a submission waits (default 4096)", PER_USER},
    {"--user-kernels", "N", "QUARKD_USER_KERNELS", set_kernels,
     "combinations of lattice, action and solver, new to the daemon, that a user may bring in an hour (default 5000)",
     PER_USER},
    {"--token-sha256", "SUM", NULL, set_token, NULL, ONE_USER},
    {"--partition", "MASK", "QUARKD_PARTITION", set_partition,
     "bits 0 to 3 send x, y, z, t through the halo path even if they are not split (default 0)"},
    {"--mpi", "auto|0|1", "QUARKD_MPI", set_mpi, "join the other ranks; auto does so under mpirun or srun (default)"},
    {"--geom", "X,Y,Z,T", "QUARKD_GEOM", set_geom,
     "ranks in each direction (default: the least surface, for each lattice); also -geom or -qmp-geom X Y Z T"},
    {"--rank-order", "A,B,C,D", "QUARKD_RANK_ORDER", set_order,
     "axes, fastest in rank number first (default 0,1,2,3); also -qmp-logic-map or -qmp-alloc-map A B C D"},
    {"--grid-partition", "X,Y,Z,T", "QUARKD_GRID_PARTITION", set_sub_grids,
     "divide the grid into so many sub-grids, which take whole solves (default 1,1,1,1)"},
    {"--mps", "0|1", "QUDA_ENABLE_MPS", set_mps, "1 lets several ranks share a GPU (default 0)"},
    {"--gdr", "0|1", "QUDA_ENABLE_GDR", set_gdr, "1 allows halos through CUDA-aware MPI (default 0)"},
    {"--p2p", "N", "QUDA_ENABLE_P2P", set_p2p,
     "halos within a node: 0 as between nodes, and 1 to 3 also by remote writes (default 3); 5 to 7 only so"},
    {"--p2p-max-access-rank", "N", "QUDA_ENABLE_P2P_MAX_ACCESS_RANK", set_worst_link,
     "leave out links between GPUs whose performance rank is higher, and so worse (default: none)"},
    {"--overlap", "WHICH", "QUARKD_OVERLAP", set_overlap,
     "the faces that travel during the interior: all, rows (all but x), none, or auto to tune it (default)"},
    {"--tuning-rank", "N", "QUDA_TUNING_RANK", set_tuning_rank, "the rank that tunes kernels for all (default 0)"},
    {"--deterministic-reduce", "0|1", "QUDA_DETERMINISTIC_REDUCE", set_deterministic,
     "1 gives the same bits on a given grid and card; it turns tuning off (default 0)"},
    {"--rank-timeout", "SECONDS", "QUARKD_RANK_TIMEOUT", set_patience,
     "the silence after which a rank counts as lost (default 10)"},
    {"--profile-output-base", "NAME", "QUDA_PROFILE_OUTPUT_BASE", set_profile_base,
     "time every kernel, and write NAME.tsv and NAME_async.tsv under the resource path (default: neither)"},
    {"--reorder-location", "CPU|GPU", "QUDA_REORDER_LOCATION", set_reorder,
     "where clients' fields are put in the daemon's order (default GPU)"},
    {"--rank-verbosity", "N,...", "QUDA_RANK_VERBOSITY", set_speaking_ranks,
     "the ranks that log more than warnings, or -1 for all (default 0)"},
    {"--device-memory-pool", "0|1", "QUDA_ENABLE_DEVICE_MEMORY_POOL", set_device_pool,
     "0 gives device memory back as soon as it is free (default 1)"},
    {"--pinned-memory-pool", "0|1", "QUDA_ENABLE_PINNED_MEMORY_POOL", set_pinned_pool,
     "the same for pinned memory (default 1)"},
    {"--managed-memory", "0|1", "QUDA_ENABLE_MANAGED_MEMORY", set_managed,
     "1 takes managed memory, up to what the card has free (default 0)"},
    {"--managed-prefetch", "0|1", "QUDA_ENABLE_MANAGED_PREFETCH", set_prefetch,
     "1 moves that to the GPU at once (default 0)"},
    {"--numa", "0|1", "QUDA_ENABLE_NUMA", set_numa, "0 does not bind threads and buffers near the GPU (default 1)"},
    {"--device-reset", "0|1", "QUDA_DEVICE_RESET", set_reset,
     "1 resets the daemon's CUDA context at the end, for profilers (default 0)"},
    {"--nvshmem", "0|1", "QUDA_ENABLE_NVSHMEM", set_nvshmem,
     "0 leaves NVSHMEM out, and 1 warns if it is missing (default: use it if it loads)"},
    {"--launch-blocking", "0|1", "CUDA_LAUNCH_BLOCKING", set_blocking,
     "1 waits for each kernel and uses no graphs, so that an error names its kernel (default 0)"},
    {"--private", NULL, NULL, set_private,
     "stop when standard input closes, and remove the socket's directory if empty", NOT_IN_FILE},
    {"--quiet", NULL, NULL, set_quiet, "log warnings only"},
    {"--verbose", NULL, NULL, set_verbose, "log each session too"},
    {"--check", NULL, NULL, set_check, "check the settings, print the users' limits, and stop", NOT_IN_FILE},
    {"--probe", NULL, NULL, set_probe, "try the driver, NVRTC, MPI and the cache for quarkctl doctor, and stop",
     NOT_IN_FILE},
    {"--version", NULL, NULL, set_version, "print the version", NOT_IN_FILE},
    {"--help", NULL, NULL, set_help, "print this", NOT_IN_FILE},
};

const int setting_count = COUNT(setting_table);
_Static_assert(COUNT(setting_table) <= MAX_SETTINGS, "there is room to note each");
