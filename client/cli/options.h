/* quarkctl's options. One table defines them all; a command takes some groups of them, and its help lists those. */
#pragma once
#include <quarkd.h>
#include <stdio.h>

typedef uint64_t option_groups;

#define GROUP_OUTPUT (1ULL << 0)
#define GROUP_DAEMON (1ULL << 1)
#define GROUP_GAUGE (1ULL << 2)
#define GROUP_ACTION (1ULL << 3)
#define GROUP_SYSTEM (1ULL << 4)
#define GROUP_ARRAYS (1ULL << 5)
#define GROUP_SOLVER (1ULL << 6)
#define GROUP_GUESS (1ULL << 7)
#define GROUP_STORAGE (1ULL << 8)
#define GROUP_PROPAGATOR (1ULL << 9)
#define GROUP_LATTICE (1ULL << 10)
#define GROUP_GENERATE (1ULL << 11)
#define GROUP_WIDTH (1ULL << 12)
#define GROUP_SERVICE (1ULL << 13)
#define GROUP_PRECISION (1ULL << 14)
#define GROUP_FATTEN (1ULL << 15)
#define GROUP_URGENCY (1ULL << 16)
#define GROUP_NAME (1ULL << 17)
#define GROUP_CANCEL (1ULL << 18)
#define GROUP_TOP (1ULL << 19)
#define GROUP_GAUGE_OUTPUT (1ULL << 20)
#define GROUP_LINKS (1ULL << 21)
#define GROUP_BATCH (1ULL << 22)
#define GROUP_CONTRACT (1ULL << 23)
#define GROUP_GAUGE_FILE (1ULL << 24)
#define GROUP_EIGEN (1ULL << 25)
#define GROUP_FORCE (1ULL << 26)
#define GROUP_UPDATE (1ULL << 27)
#define GROUP_TERMS (1ULL << 28)
#define GROUP_PROFILE (1ULL << 29)
#define GROUP_TRACE (1ULL << 30)
#define GROUP_SELFTEST (1ULL << 31)
/* The keys of a job file, beside those that it shares with the commands. */
#define KEYS_OF_JOB (1ULL << 48)
#define KEYS_OF_FILES (1ULL << 49)
#define KEYS_OF_ENSEMBLE (1ULL << 50)
#define KEYS_OF_QUARK (1ULL << 51)
#define KEYS_OF_SOURCE (1ULL << 52)
#define KEYS_OF_MEASUREMENT (1ULL << 53)

enum { MAX_OPTIONS = 192 };

/* The getters leave the first failure in `error` and return a default, so a command can read all and check once. */
typedef struct {
    const char *words[MAX_OPTIONS], *values[MAX_OPTIONS]; /* by the option's place in the table */
    const char *operand;
    double paths[6], first_paths[5]; /* for an action to point at */
    quarkd_error error;
} options;

void options_parse(options *, option_groups groups, bool takes_operand, int count, char **words);
/* Sets an option that comes from a file. A switch takes true or false. */
void options_set(options *, option_groups groups, const char *name, const char *value);
bool is_option(const char *name, size_t length);

void options_print_help(option_groups groups, FILE *);

/* Writes the words that gave the options of these groups: at most two for each. */
void options_repeat(const options *, option_groups groups, const char **words);

/* Records a failure unless there is an earlier one, and returns the status that is recorded. */
__attribute__((format(printf, 3, 4))) quarkd_status complain(quarkd_error *, quarkd_status, const char *format, ...);

/* Gives NULL if the option is absent, as it always is for a command that does not take it. */
const char *option_text(const options *, const char *name);
const char *option_required(options *, const char *name);
double option_real(options *, const char *name, double fallback);
/* Reads up to `room` numbers with commas between them, and returns how many. */
int option_reals(options *, const char *name, double *values, int room);
long long option_integer(options *, const char *name, long long lowest, long long highest, long long fallback);

/* Gives the index of the value in `names`, which ends in NULL. */
int option_choice(options *, const char *name, const char *const *names, int fallback);

/* Reads integers with commas, blanks or x between them, where 4^3 stands for 4,4,4. Returns how many, or -1 if the text
 * is not up to four of them. */
int parse_integers(const char *text, int values[4]);

/* Reads up to `room` finite numbers with commas or blanks between them. Returns how many, and leaves *text after the
 * last. */
int parse_reals(const char **text, double *values, int room);

/* Reads --dims as X,Y,Z,T, or as one extent for all four. */
void option_dims(options *, int dims[4]);

/* Reads --dims for a gauge file, and gives NULL if the option is absent. */
const int *option_file_dims(options *, int dims[4]);

/* Says whether this much of the text is the word. It ignores case and surrounding blanks, and takes _ for - and -ize
 * for -ise. */
bool is_word(const char *text, size_t length, const char *word);

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

#define TRY(call)                     \
    do {                              \
        quarkd_status tried = (call); \
        if (tried != QUARKD_OK)       \
            return tried;             \
    } while (0)
