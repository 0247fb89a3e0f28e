/* quarkctl's options. One table defines them all; a command takes some groups of them, and its help lists those. */
#pragma once
#include <quarkd.h>
#include <stdio.h>

enum {
    GROUP_OUTPUT = 1 << 0,
    GROUP_DAEMON = 1 << 1,
    GROUP_GAUGE = 1 << 2,
    GROUP_ACTION = 1 << 3,
    GROUP_SYSTEM = 1 << 4,
    GROUP_ARRAYS = 1 << 5,
    GROUP_SOLVER = 1 << 6,
    GROUP_GUESS = 1 << 7,
    GROUP_STORAGE = 1 << 8,
    GROUP_PROPAGATOR = 1 << 9,
    GROUP_LATTICE = 1 << 10,
    GROUP_GENERATE = 1 << 11,
    GROUP_WIDTH = 1 << 12,
    GROUP_SERVICE = 1 << 13,
    GROUP_PRECISION = 1 << 14,
    GROUP_FATTEN = 1 << 15,
    GROUP_URGENCY = 1 << 16,
    GROUP_NAME = 1 << 17,
    GROUP_CANCEL = 1 << 18,
    GROUP_TOP = 1 << 19,
    GROUP_CONVERT = 1 << 20,
    GROUP_LINKS = 1 << 21,
    GROUP_BATCH = 1 << 22,
    GROUP_CONTRACT = 1 << 23,
    GROUP_TRANSFORM = 1 << 24,
    /* The keys of a job file, beside those that it shares with the commands. */
    KEYS_OF_JOB = 1 << 30,
    KEYS_OF_FILES = 1 << 25,
    KEYS_OF_ENSEMBLE = 1 << 26,
    KEYS_OF_QUARK = 1 << 27,
    KEYS_OF_SOURCE = 1 << 28,
    KEYS_OF_MEASUREMENT = 1 << 29,
};

enum { MAX_OPTIONS = 112 };

/* The getters leave the first failure in `error` and return a default, so a command can read all and check once. */
typedef struct {
    const char *words[MAX_OPTIONS], *values[MAX_OPTIONS]; /* by the option's place in the table */
    const char *operand;
    double paths[6], first_paths[5]; /* for an action to point at */
    quarkd_error error;
} options;

void options_parse(options *, unsigned groups, bool takes_operand, int count, char **words);
/* For options that come from a file. A switch takes true or false. */
void options_set(options *, unsigned groups, const char *name, const char *value);
bool is_option(const char *name, size_t length);

void options_print_help(unsigned groups, FILE *);

/* Writes the words that gave the options of these groups: at most two for each. */
void options_repeat(const options *, unsigned groups, const char **words);

/* Keeps an earlier failure. Returns the status that stands. */
__attribute__((format(printf, 3, 4))) quarkd_status complain(quarkd_error *, quarkd_status, const char *format, ...);

/* NULL if the option is absent, as it always is for a command that does not take it. */
const char *option_text(const options *, const char *name);
const char *option_required(options *, const char *name);
double option_real(options *, const char *name, double fallback);
/* Up to `room` numbers with commas between them. Returns how many. */
int option_reals(options *, const char *name, double *values, int room);
long long option_integer(options *, const char *name, long long lowest, long long highest, long long fallback);

/* The place of the value in `names`, which ends in NULL. */
int option_choice(options *, const char *name, const char *const *names, int fallback);

/* Reads integers with commas or x between them. Returns how many, or -1 if the text is not up to four of them. */
int parse_integers(const char *text, int values[4]);

/* Reads up to `room` finite numbers with commas between them. Returns how many, and leaves *text after the last. */
int parse_reals(const char **text, double *values, int room);

/* --dims as X,Y,Z,T, or one extent for all four. */
void option_dims(options *, int dims[4]);

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

#define TRY(call)                     \
    do {                              \
        quarkd_status tried = (call); \
        if (tried != QUARKD_OK)       \
            return tried;             \
    } while (0)
