#include "base/log.h"
#include "settings/file.h"
#include "settings/table.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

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
    *s = (settings){
        .server = {.listeners.group = NO_GROUP, .drain_seconds = 30, .speaking_ranks = "0", .engine.device = -1}};
    s->server.policy = (policy){.administrators = NO_GROUP, .everybody = {{1, .kernels_per_hour = 5000}, 256, 4096}};
    s->limits = &s->server.policy.everybody;
    s->server.engine.common = (common_settings){.memory_patience = 60,
                                                .comms = {.order = {0, 1, 2, 3}, .patience_seconds = 10},
                                                .halo = {.p2p = P2P_ALLOWED, .worst_link = INT_MAX},
                                                .tuning = true};
#ifdef HOST_DEBUG
    s->server.engine.common.gpu.blocking = true;
#endif
    default_address(true, s->server.address);
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (cache && *cache)
        snprintf(s->cache_directory, sizeof s->cache_directory, "%s/quarkd", cache);
    else if (home && *home)
        snprintf(s->cache_directory, sizeof s->cache_directory, "%s/.cache/quarkd", home);
}

typedef struct {
    settings *settings;
    bool given[MAX_SETTINGS];
} reading;

static int find_row(const char *name, size_t length)
{
    for (int row = 0; row < setting_count; row++)
        if (strlen(setting_table[row].flag + 2) == length && strncmp(setting_table[row].flag + 2, name, length) == 0)
            return row;
    return -1;
}

static quarkd_status set(settings *s, int row, const char *name, const char *value, quarkd_error *err)
{
    const char *expected = setting_table[row].set(s, value);
    return expected ? fail(err, QUARKD_INVALID, "%s is \"%.200s\"; it must be %s", name, value, expected) : QUARKD_OK;
}

static quarkd_status read_flags(reading *r, int argc, char **argv, quarkd_error *err)
{
    for (int i = 1; i < argc; i++) {
        const char *word = argv[i], *flag = flag_for(word);
        const size_t length = strcspn(flag, "=");
        const int row = strncmp(flag, "--", 2) == 0 ? find_row(flag + 2, length - 2) : -1;
        if (row < 0 || setting_table[row].scope == ONE_USER)
            return fail(err, QUARKD_INVALID, "there is no option \"%s\"; see quarkd --help", word);
        const char *value = flag[length] ? flag + length + 1 : setting_table[row].value ? argv[++i] : "1";
        if (!value)
            return fail(err, QUARKD_INVALID, "%s needs a value", word);
        char four[256];
        if (flag != word && i + 3 < argc && !strchr(value, ',')) {
            snprintf(four, sizeof four, "%s %s %s %s", value, argv[i + 1], argv[i + 2], argv[i + 3]);
            value = four;
            i += 3;
        }
        TRY(set(r->settings, row, flag != word ? word : setting_table[row].flag, value, err));
        r->given[row] = true;
    }
    return QUARKD_OK;
}

static quarkd_status read_environment(reading *r, quarkd_error *err)
{
    for (int row = 0; row < setting_count; row++) {
        const char *name = setting_table[row].variable, *value = name && !r->given[row] ? getenv(name) : NULL;
        if (value && *value) {
            TRY(set(r->settings, row, name, value, err));
            r->given[row] = true;
        }
    }
    return QUARKD_OK;
}

/* ---- The file ---- */

static const char *switch_as_digit(const setting *row, const char *value)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};
    for (int i = 0; i < COUNT(words) && (!row->value || strstr(row->value, "0|1")); i++)
        if (strcasecmp(value, words[i]) == 0)
            return i % 2 ? "1" : "0";
    return value;
}

static quarkd_status set_from_file(void *context, bool of_user, const char *key, const char *value, quarkd_error *err)
{
    reading *r = context;
    const int row = find_row(key, strlen(key));
    if (row < 0 || setting_table[row].scope == NOT_IN_FILE)
        return fail(err, QUARKD_INVALID, "there is no key \"%.100s\"; the keys are the flags of quarkd --help", key);
    const setting_scope scope = setting_table[row].scope;
    if (of_user ? scope == WHOLE_DAEMON : scope == ONE_USER)
        return fail(err, QUARKD_INVALID, of_user ? "%s cannot differ between users" : "%s belongs under a user", key);
    /* A value that a flag overrides is still checked. */
    settings scratch = {.limits = &scratch.server.policy.everybody};
    return set(!of_user && r->given[row] ? &scratch : r->settings, row, key,
               switch_as_digit(&setting_table[row], value), err);
}

/* An account that has been closed must not keep the daemon from starting. */
static quarkd_status begin_user(void *context, const char *name, quarkd_error *err)
{
    settings *s = ((reading *)context)->settings;
    uid_t uid;
    if (!user_named(name, &uid)) {
        log_warning("%s: there is no user \"%s\" on this machine, so that entry has no effect", s->config, name);
        s->limits = &s->unused_limits;
        return QUARKD_OK;
    }
    if (!(s->limits = policy_add_user(&s->server.policy, uid)))
        return fail(err, QUARKD_INVALID, "the user %.100s has an entry already", name);
    return QUARKD_OK;
}

static quarkd_status read_all(settings *s, int argc, char **argv, quarkd_error *err)
{
    reading r = {s};
    TRY(read_flags(&r, argc, argv, err));
    TRY(read_environment(&r, err));
    if (s->config[0])
        TRY(config_file_read(s->config, &(config_visitor){set_from_file, begin_user, &r}, err));
    const common_settings *common = &s->server.engine.common;
    if (common->profile_base[0] && !s->cache_directory[0])
        return fail(err, QUARKD_INVALID, "QUDA_PROFILE_OUTPUT_BASE needs a folder; set QUDA_RESOURCE_PATH");
    TRY(policy_check(&s->server.policy, err));
    return listeners_check(&s->server.listeners, err);
}

quarkd_status settings_read(settings *s, int argc, char **argv, quarkd_error *err)
{
    set_defaults(s);
    const quarkd_status status = read_all(s, argc, argv, err);
    if (status)
        policy_free(&s->server.policy);
    /* A private daemon inherits the environment of its client, which may be a rank of some other job. */
    if (s->server.stop_with_input && s->server.engine.common.comms.mpi == MPI_IF_LAUNCHED)
        s->server.engine.common.comms.mpi = MPI_NEVER;
    if (s->server.stop_with_input)
        s->server.listeners = (listeners){.group = NO_GROUP};
    policy_complete(&s->server.policy, s->server.listeners.group != NO_GROUP || s->server.listeners.remote[0]);
    s->server.engine.cache_directory = s->cache_directory[0] ? s->cache_directory : NULL;
    return status;
}

/* The variables of the library for MILC and of the tests are read elsewhere. */
static bool is_known_variable(const char *name, size_t length)
{
    static const char *const elsewhere[] = {"QUDA_MILC_HISQ_RECONSTRUCT", "QUDA_MILC_HISQ_RECONSTRUCT_SLOPPY",
                                            "QUDA_TEST_GRID_SIZE", "QUDA_TEST_GRID_PARTITION"};
    for (int i = 0; i < setting_count + COUNT(elsewhere); i++) {
        const char *known = i < setting_count ? setting_table[i].variable : elsewhere[i - setting_count];
        if (known && strlen(known) == length && strncmp(known, name, length) == 0)
            return true;
    }
    return false;
}

void settings_note_unused(void)
{
    for (char **entry = environ; *entry; entry++) {
        const size_t length = strcspn(*entry, "=");
        if (strncmp(*entry, "QUDA_", 5) == 0 && !is_known_variable(*entry, length))
            log_warning("%.*s has no effect in quarkd", (int)length, *entry);
    }
}

void settings_print_help(FILE *out)
{
    fputs("Usage: quarkd [OPTION...]\n\nSolves the Dirac equations of lattice QCD on one GPU, for any number of "
          "clients.\nUnder mpirun the daemons are one service. SIGTERM drains it, SIGINT stops it at once, and SIGHUP\n"
          "reloads the users' limits. A flag overrides its environment variable, and that the file.\n\n",
          out);
    for (const setting *row = setting_table; row < setting_table + setting_count; row++)
        if (row->help)
            fprintf(out, "  %s%s%s%s%s\n      %s\n", row->flag, row->value ? " " : "", row->value ? row->value : "",
                    row->variable ? ", or " : "", row->variable ? row->variable : "", row->help);
}
