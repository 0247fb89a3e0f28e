#include "settings.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Returns NULL, or what the value should have been. */
typedef const char *setter(settings *, const char *value);

static bool read_integer(const char *text, long lowest, long highest, long *value)
{
    char *end;
    errno = 0;
    *value = strtol(text, &end, 10);
    return !errno && end != text && !*end && *value >= lowest && *value <= highest;
}

static const char *set_address(settings *s, const char *value)
{
    return snprintf(s->address, sizeof s->address, "%s", value) < (int)sizeof s->address ? NULL : "a shorter address";
}

#define CHOICE_SETTER(name, field, names, expected)         \
    static const char *name(settings *s, const char *value) \
    {                                                       \
        for (int i = 0; i < COUNT(names); i++) {            \
            if (strcmp(value, (names)[i]) == 0) {           \
                s->field = i;                               \
                return NULL;                                \
            }                                               \
        }                                                   \
        return expected;                                    \
    }

static const char *set_cache(settings *s, const char *value)
{
    int length = snprintf(s->cache_directory, sizeof s->cache_directory, "%s", value);
    return length > 0 && length < (int)sizeof s->cache_directory ? NULL : "a directory";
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
INTEGER_SETTER(set_device_memory, server.engine.device_mebibytes, size_t, 1, 1L << 30, "a number of MiB")
INTEGER_SETTER(set_shared_memory, server.engine.shared_mebibytes, size_t, 1, 1L << 30, "a number of MiB")
INTEGER_SETTER(set_private, server.stop_with_input, bool, 1, 1, "given no value")
INTEGER_SETTER(set_quiet, quiet, bool, 1, 1, "given no value")
INTEGER_SETTER(set_help, help, bool, 1, 1, "given no value")
INTEGER_SETTER(set_version, version, bool, 1, 1, "given no value")

static const char *const backend_names[] = {[BACKEND_AUTO] = "auto", [BACKEND_CUDA] = "cuda", [BACKEND_CPU] = "cpu"};
static const char *const mpi_names[] = {[MPI_IF_LAUNCHED] = "auto", [MPI_NEVER] = "0", [MPI_ALWAYS] = "1"};

CHOICE_SETTER(set_backend, server.engine.backend, backend_names, "auto, cuda or cpu")
CHOICE_SETTER(set_mpi, COMMON.comms.mpi, mpi_names, "auto, 0 or 1")
CHOICE_SETTER(set_overlap, COMMON.halo.overlap, overlap_names, "auto, all, rows or none")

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

/* Each has several spellings, which must not disagree. */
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

static const struct setting {
    const char *flag, *value, *variable;
    setter *set;
    const char *help;
} table[] = {
    {"--server", "ADDRESS", "QUARKD_SERVER", set_address,
     "where to listen, as ipc:///path (default: in the user's runtime directory)"},
    {"--backend", "NAME", "QUARKD_BACKEND", set_backend, "cuda, cpu, or auto: the GPU if there is one (default)"},
    {"--device", "N", "QUARKD_DEVICE", set_device, "the GPU to use (default: by the rank on the node)"},
    {"--resource-path", "DIR", "QUDA_RESOURCE_PATH", set_cache,
     "where tunecache.tsv and compiled kernels are kept (default ~/.cache/quarkd)"},
    {"--tuning", "0|1", "QUDA_ENABLE_TUNING", set_tuning, "0 runs the general kernels on default shapes (default 1)"},
    {"--device-memory", "MIB", "QUARKD_DEVICE_MEMORY", set_device_memory,
     "for fields (default: 95% of the GPU's free memory, or half the host's)"},
    {"--shared-memory", "MIB", "QUARKD_SHARED_MEMORY", set_shared_memory,
     "for buffers shared with clients (default: a third of the host's)"},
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
     "halos within a node: 0 by MPI, 1 by copy engines, 2 by remote writes, 3 by either (default); 4 more forbids MPI"},
    {"--p2p-max-access-rank", "N", "QUDA_ENABLE_P2P_MAX_ACCESS_RANK", set_worst_link,
     "leave out links between GPUs whose performance rank is higher, and so worse (default: none)"},
    {"--overlap", "WHICH", "QUARKD_OVERLAP", set_overlap,
     "the faces that travel during the interior: all, rows (all but x), none, or auto to tune it (default)"},
    {"--tuning-rank", "N", "QUDA_TUNING_RANK", set_tuning_rank, "the rank that tunes kernels for all (default 0)"},
    {"--deterministic-reduce", "0|1", "QUDA_DETERMINISTIC_REDUCE", set_deterministic,
     "1 gives the same bits on a given grid and card; it turns tuning off (default 0)"},
    {"--rank-timeout", "SECONDS", "QUARKD_RANK_TIMEOUT", set_patience,
     "the silence after which a rank counts as lost (default 10)"},
    {"--private", NULL, NULL, set_private,
     "stop when standard input closes, and remove the socket's directory if empty"},
    {"--quiet", NULL, NULL, set_quiet, "log warnings only"},
    {"--version", NULL, NULL, set_version, "print the version"},
    {"--help", NULL, NULL, set_help, "print this"},
};

/* QMP's spellings, each followed by four words. */
static const struct {
    const char *word, *flag;
} qmp_spellings[] = {{"-geom", "--geom"},
                     {"-qmp-geom", "--geom"},
                     {"-qmp-logic-map", "--rank-order"},
                     {"-qmp-alloc-map", "--rank-order"}};

static const char *flag_for(const char *word)
{
    for (int i = 0; i < COUNT(qmp_spellings); i++)
        if (strcmp(word, qmp_spellings[i].word) == 0)
            return qmp_spellings[i].flag;
    return word;
}

static void set_defaults(settings *s)
{
    *s = (settings){.server.engine.device = -1,
                    .COMMON = {.comms = {.order = {0, 1, 2, 3}, .patience_seconds = 10},
                               .halo = {.p2p = P2P_COPY | P2P_WRITE, .worst_link = INT_MAX},
                               .tuning = true}};
    default_address(s->address);
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (cache && *cache)
        snprintf(s->cache_directory, sizeof s->cache_directory, "%s/quarkd", cache);
    else if (home && *home)
        snprintf(s->cache_directory, sizeof s->cache_directory, "%s/.cache/quarkd", home);
}

static quarkd_status set(settings *s, const struct setting *row, const char *name, const char *value, quarkd_error *err)
{
    const char *expected = row->set(s, value);
    return expected ? fail(err, QUARKD_INVALID, "%s is \"%s\"; it must be %s", name, value, expected) : QUARKD_OK;
}

quarkd_status settings_read(settings *s, int argc, char **argv, quarkd_error *err)
{
    set_defaults(s);
    bool flagged[COUNT(table)] = {false};
    for (int i = 1; i < argc; i++) {
        const char *word = argv[i], *flag = flag_for(word);
        const size_t length = strcspn(flag, "=");
        int row = 0;
        while (row < COUNT(table) && (strncmp(table[row].flag, flag, length) != 0 || table[row].flag[length]))
            row++;
        if (row == COUNT(table))
            return fail(err, QUARKD_INVALID, "there is no option \"%s\"; see quarkd --help", word);
        const char *value = flag[length] ? flag + length + 1 : table[row].value ? argv[++i] : "1";
        if (!value)
            return fail(err, QUARKD_INVALID, "%s needs a value", word);
        char four[256];
        if (flag != word && i + 3 < argc && !strchr(value, ',')) {
            snprintf(four, sizeof four, "%s %s %s %s", value, argv[i + 1], argv[i + 2], argv[i + 3]);
            value = four;
            i += 3;
        }
        TRY(set(s, &table[row], flag != word ? word : table[row].flag, value, err));
        flagged[row] = true;
    }
    for (int row = 0; row < COUNT(table); row++) {
        const char *value = table[row].variable && !flagged[row] ? getenv(table[row].variable) : NULL;
        if (value && *value)
            TRY(set(s, &table[row], table[row].variable, value, err));
    }
    s->server.address = s->address;
    /* A private daemon inherits the environment of its client, which may be a rank of some other job. */
    if (s->server.stop_with_input && s->COMMON.comms.mpi == MPI_IF_LAUNCHED)
        s->COMMON.comms.mpi = MPI_NEVER;
    s->server.engine.cache_directory = s->cache_directory[0] ? s->cache_directory : NULL;
    return QUARKD_OK;
}

void settings_print_help(FILE *out)
{
    fputs("Usage: quarkd [OPTION...]\n\nSolves the Dirac equations of lattice QCD on one GPU, for any number of "
          "clients.\nUnder mpirun the daemons are one service. "
          "It runs until SIGTERM or SIGINT.\nA flag overrides its environment variable.\n\n",
          out);
    for (int i = 0; i < COUNT(table); i++) {
        const struct setting *row = &table[i];
        fprintf(out, "  %s%s%s%s%s\n      %s\n", row->flag, row->value ? " " : "", row->value ? row->value : "",
                row->variable ? ", or " : "", row->variable ? row->variable : "", row->help);
    }
}
