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

static const char *set_backend(settings *s, const char *value)
{
    static const char *const names[] = {[BACKEND_AUTO] = "auto", [BACKEND_CUDA] = "cuda", [BACKEND_CPU] = "cpu"};
    for (int i = 0; i < COUNT(names); i++) {
        if (strcmp(value, names[i]) == 0) {
            s->server.engine.backend = (backend_choice)i;
            return NULL;
        }
    }
    return "auto, cuda or cpu";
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

INTEGER_SETTER(set_device, server.engine.device.device, int, 0, 1023, "a GPU's number, from 0")
INTEGER_SETTER(set_tuning, server.engine.device.tuning, bool, 0, 1, "0 or 1")
INTEGER_SETTER(set_partition, server.engine.partition, int, 0, 15, "a number from 0 to 15")
INTEGER_SETTER(set_device_memory, server.engine.device_mebibytes, size_t, 1, 1L << 30, "a number of MiB")
INTEGER_SETTER(set_shared_memory, server.engine.shared_mebibytes, size_t, 1, 1L << 30, "a number of MiB")
INTEGER_SETTER(set_private, server.stop_with_input, bool, 1, 1, "given no value")
INTEGER_SETTER(set_quiet, quiet, bool, 1, 1, "given no value")
INTEGER_SETTER(set_help, help, bool, 1, 1, "given no value")
INTEGER_SETTER(set_version, version, bool, 1, 1, "given no value")

static const struct setting {
    const char *flag, *value, *variable;
    setter *set;
    const char *help;
} table[] = {
    {"--server", "ADDRESS", "QUARKD_SERVER", set_address,
     "where to listen, as ipc:///path (default: in the user's runtime directory)"},
    {"--backend", "NAME", "QUARKD_BACKEND", set_backend, "cuda, cpu, or auto: the GPU if there is one (default)"},
    {"--device", "N", "QUARKD_DEVICE", set_device, "the GPU to use (default 0)"},
    {"--resource-path", "DIR", "QUDA_RESOURCE_PATH", set_cache,
     "where tunecache.tsv and compiled kernels are kept (default ~/.cache/quarkd)"},
    {"--tuning", "0|1", "QUDA_ENABLE_TUNING", set_tuning, "0 runs the general kernels on default shapes (default 1)"},
    {"--device-memory", "MIB", "QUARKD_DEVICE_MEMORY", set_device_memory,
     "for fields (default: 95% of the GPU's free memory, or half the host's)"},
    {"--shared-memory", "MIB", "QUARKD_SHARED_MEMORY", set_shared_memory,
     "for buffers shared with clients (default: a third of the host's)"},
    {"--partition", "MASK", "QUARKD_PARTITION", set_partition,
     "bits 0 to 3 treat x, y, z, t as split, for testing (default 0)"},
    {"--private", NULL, NULL, set_private,
     "stop when standard input closes, and remove the socket's directory if empty"},
    {"--quiet", NULL, NULL, set_quiet, "log warnings only"},
    {"--version", NULL, NULL, set_version, "print the version"},
    {"--help", NULL, NULL, set_help, "print this"},
};

static void set_defaults(settings *s)
{
    *s = (settings){.server.engine.device.tuning = true};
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
        const size_t length = strcspn(argv[i], "=");
        int row = 0;
        while (row < COUNT(table) && (strncmp(table[row].flag, argv[i], length) != 0 || table[row].flag[length]))
            row++;
        if (row == COUNT(table))
            return fail(err, QUARKD_INVALID, "there is no option \"%s\"; see quarkd --help", argv[i]);
        const char *value = argv[i][length] ? argv[i] + length + 1 : table[row].value ? argv[++i] : "1";
        if (!value)
            return fail(err, QUARKD_INVALID, "%s needs a value", table[row].flag);
        TRY(set(s, &table[row], table[row].flag, value, err));
        flagged[row] = true;
    }
    for (int row = 0; row < COUNT(table); row++) {
        const char *value = table[row].variable && !flagged[row] ? getenv(table[row].variable) : NULL;
        if (value && *value)
            TRY(set(s, &table[row], table[row].variable, value, err));
    }
    s->server.address = s->address;
    s->server.engine.device.cache_directory = s->cache_directory[0] ? s->cache_directory : NULL;
    return QUARKD_OK;
}

void settings_print_help(FILE *out)
{
    fputs("Usage: quarkd [OPTION...]\n\nSolves the Dirac equations of lattice QCD on one GPU, for any number of "
          "clients.\n"
          "It runs until SIGTERM or SIGINT. A flag overrides its environment variable.\n\n",
          out);
    for (int i = 0; i < COUNT(table); i++) {
        const struct setting *row = &table[i];
        fprintf(out, "  %s%s%s%s%s\n      %s\n", row->flag, row->value ? " " : "", row->value ? row->value : "",
                row->variable ? ", or " : "", row->variable ? row->variable : "", row->help);
    }
}
