#include "options.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static const struct option {
    option_groups groups;
    const char *name, *value, *help;
} table[] = {
    {GROUP_GAUGE, "gauge", "FILE",
     "a MILC, ILDG, SciDAC, NERSC, openQCD or .npy gauge file; or @NAME or @OWNER/NAME for a field in the daemon"},
    {GROUP_LINKS | KEYS_OF_FILES | KEYS_OF_ENSEMBLE, "links", "RECIPE",
     "steps joined by +: ape:ALPHA,N  stout:RHO,N  ape-3d:ALPHA,N  stout-3d:RHO,N  hyp[:A1,A2,A3,N]  flow:STEP,N  "
     "coulomb[:TOL,SWEEPS,OMEGA]  landau[:...]  twist:X,Y,Z,T  reunitarise"},
    {GROUP_LATTICE, "dims", "X,Y,Z,T", "the lattice; one number means all four"},
    {GROUP_GAUGE_FILE | KEYS_OF_FILES, "dims", "X,Y,Z,T", "the lattice of a gauge file that does not state it"},
    {GROUP_ACTION | GROUP_FATTEN, "action", "NAME",
     "wilson, clover, exp-clover, twisted-mass, twisted-clover, domain-wall, mobius, staggered, asqtad or hisq"},
    {GROUP_ACTION, "mass", "M", "the bare mass; a propagator takes a list of up to 32, with commas"},
    {GROUP_ACTION, "kappa", "K", "the mass as 1/(2K) - 1 - 3/xi; the normalisation stays the same"},
    {GROUP_ACTION, "csw", "C", "the clover coefficient"},
    {GROUP_ACTION, "csw-t", "C", "the one for the planes that contain t (default: csw)"},
    {GROUP_ACTION, "anisotropy", "XI", "spatial hops are divided by it (default 1)"},
    {GROUP_ACTION, "mu", "MU", "the twisted mass; a propagator takes a list of these too"},
    {GROUP_ACTION, "epsilon", "E", "makes a twisted doublet, with the site term i mu g5 tau3 - E tau1"},
    {GROUP_PROPAGATOR | KEYS_OF_QUARK, "twist-angle", "RADIANS",
     "for the hadrons of a twisted quark (default: pi / 2, maximal twist)"},
    {GROUP_ACTION, "ls", "N", "the length of the fifth dimension: even, up to 64"},
    {GROUP_ACTION, "m5", "M", "the domain-wall height, which is positive: above 0 and at most 2"},
    {GROUP_ACTION, "b5", "B", "of mobius"},
    {GROUP_ACTION, "c5", "C", "of mobius"},
    {GROUP_ACTION | GROUP_FATTEN, "u0", "U", "the tadpole factor of asqtad and hisq (default 1)"},
    {GROUP_ACTION | GROUP_FATTEN, "naik-epsilon", "E", "of hisq (default 0); a propagator takes one for each mass"},
    {GROUP_ACTION | GROUP_FATTEN, "paths", "1,3,5,7,L,N", "path coefficients for asqtad, or for hisq's second level"},
    {GROUP_ACTION | GROUP_FATTEN, "first-paths", "1,3,5,7,L", "path coefficients for hisq's first level"},
    {GROUP_FATTEN, "phases", "WHICH", "to put in: none (default), staggered, or milc for the time boundary too"},
    {GROUP_ACTION, "boundary", "A,B,C,D",
     "the sign at each boundary; D may be open (default 1,1,1,-1, or open if the field is)"},
    {GROUP_ACTION, "cf", "C", "improves an open boundary (default 1)"},
    {GROUP_ACTION, "kappa-normalised", NULL, "the operator is 2 kappa M"},
    {GROUP_ARRAYS, "in", "FILE",
     "a .npy spinor: (T, Z, Y, X, 4, 3), after 2 or Ls for more slices; (T, Z, Y, X, 3) if staggered"},
    {GROUP_ARRAYS | GROUP_FATTEN | GROUP_FORCE, "out", "FILE", "the .npy file to write"},
    {GROUP_GAUGE_OUTPUT, "out", "FILE", "the gauge file to write"},
    {GROUP_GAUGE_OUTPUT | KEYS_OF_JOB, "format", "NAME",
     "milc, ildg, nersc, openqcd or npy (default: the ending of --out)"},
    {GROUP_GAUGE_OUTPUT | KEYS_OF_MEASUREMENT, "bits", "32|64",
     "of a stored real (default: as many as the field has, if the format allows)"},
    {GROUP_FORCE, "gauge-action", "NAME", "wilson, symanzik, iwasaki, or milc for its one-loop Symanzik action"},
    {GROUP_FORCE, "loops", "STEPS:C,...", "a gauge action of your own, such as +x+y-x-y:1"},
    {GROUP_FORCE, "symmetrised", NULL, "each of those stands for all its rotations and reflections"},
    {GROUP_FORCE, "beta", "B", "the factor on the gauge action"},
    {GROUP_FORCE, "gauge-u0", "U", "of milc (default 1)"},
    {GROUP_FORCE, "flavours", "N", "of HISQ sea quarks, for milc (default 0)"},
    {GROUP_FORCE, "in", "FILE", "with --action, adds the force of this .npy pseudofermion on the even sites"},
    {GROUP_FORCE, "shifts", "S,...", "of its rational function (default 0)"},
    {GROUP_FORCE, "weights", "W,...", "of that (default 1)"},
    {GROUP_FORCE, "filter", "E", "of hisq's force (default 5e-5); 0 switches it off"},
    {GROUP_UPDATE, "momentum", "FILE", "a .npy array in the shape of links"},
    {GROUP_UPDATE, "step", "S", "the links become exp(S P) U"},
    {GROUP_UPDATE, "reunitarise", NULL, "and are then projected to SU(3)"},
    {GROUP_TERMS, "terms", "N", "solutions in a fermion force, up to 60 (default 12)"},
    {GROUP_EIGEN, "count", "N", "eigenpairs to compute, up to 2048; without it, those that the daemon has are shown"},
    {GROUP_EIGEN, "even-odd", NULL, "of the operator that solves iterate on and deflate, as is always so if staggered"},
    {GROUP_EIGEN, "tol", "TOL", "on |A v - lambda v| (default: one that suits the precision)"},
    {GROUP_EIGEN, "precision", "PRECISION", "of the vectors: half, single (default), or double (default with --tol)"},
    {GROUP_EIGEN, "max-restarts", "N", "give up after this many (default 200)"},
    {GROUP_EIGEN, "load", "FILE", "take the eigenpairs from a file of --save"},
    {GROUP_EIGEN, "save", "FILE", "write them to one"},
    {GROUP_EIGEN, "out", "FILE", "write the vectors as arrays: a.npy becomes a-0000.npy and so on"},
    {GROUP_EIGEN, "drop", NULL, "free them in the daemon at the end"},
    {GROUP_SYSTEM, "dagger", NULL, "M^+ instead of M"},
    {GROUP_SYSTEM, "normal", NULL, "M^+ M instead of M"},
    {GROUP_SYSTEM, "shift", "S", "added to M^+ M"},
    {GROUP_SYSTEM | GROUP_EIGEN, "parity", "even|odd", "M is the Schur complement on these sites"},
    {GROUP_SYSTEM | GROUP_SOLVER | GROUP_EIGEN, "schur", "FORM",
     "symmetric (default), asymmetric, or none for no even-odd preconditioning"},
    {GROUP_PROPAGATOR | KEYS_OF_SOURCE, "source", "SOURCE",
     "point:X,Y,Z,T  wall:T  corner-wall:T  or momentum:T,PX,PY,PZ"},
    {GROUP_PROPAGATOR | KEYS_OF_SOURCE, "smear-source", "HOW", "gaussian:WIDTH,STEPS"},
    {GROUP_PROPAGATOR | KEYS_OF_MEASUREMENT, "smear-sink", "HOW", "gaussian:WIDTH,STEPS, or wall"},
    {GROUP_PROPAGATOR | KEYS_OF_SOURCE | KEYS_OF_MEASUREMENT, "smear-links", "RECIPE",
     "the links of that smearing, made from the field"},
    {GROUP_PROPAGATOR | KEYS_OF_QUARK, "operator-links", "RECIPE", "the links of the operator, made from the field"},
    {GROUP_PROPAGATOR, "save", "FILE", "write the sources and solutions as a SciDAC file"},
    {GROUP_CONTRACT, "origin", "X,Y,Z,T", "where the source was (default: as the file says)"},
    {GROUP_CONTRACT, "periodic", NULL, "the quarks are periodic in time (default: as the file says)"},
    {GROUP_CONTRACT, "antiperiodic", NULL, "they are antiperiodic"},
    {GROUP_CONTRACT, "down", "FILE", "the nucleon's d quark, if it differs from the u quark, as twisted quarks do"},
    {GROUP_PROPAGATOR, "correlator", "NAME",
     "pion (default); or midpoint too, which domain-wall and mobius always give"},
    {GROUP_SOLVER, "tol", "TOL",
     "stop at this true relative residual (default 1e-10); in a propagator each time slice is also right to 1e5 times "
     "this, or 1e-5"},
    {GROUP_SOLVER, "heavy-quark-tol", "TOL", "and at this heavy-quark residual; --tol 0 leaves it the only rule"},
    {GROUP_SOLVER, "max-iterations", "N", "give up after this many (default 100000)"},
    {GROUP_SOLVER, "fixed-iterations", "N", "stop after this many, and count that as a success"},
    {GROUP_GUESS, "history", NULL, "show the residual after each iteration"},
    {GROUP_GUESS, "guess", "FILE", "a .npy spinor to start from"},
    {GROUP_SOLVER, "solver", "NAME",
     "cg, eigcg, bicgstab, bicgstab-l, gcr or multigrid (default: chosen by the daemon, like the precisions)"},
    {GROUP_SOLVER, "cycle-length", "N",
     "the l of bicgstab-l, up to 4 (default 2), or gcr's restart, up to 16 (default 8)"},
    {GROUP_SOLVER, "mr-steps", "N", "of gcr's preconditioner, 0 to 16 (default 4)"},
    {GROUP_SOLVER, "multigrid-levels", "N",
     "at most so many, from 2 to 4 (default: chosen by the daemon, like the next two)"},
    {GROUP_SOLVER, "multigrid-vectors", "N", "on each aggregate: a multiple of 4, up to 64"},
    {GROUP_SOLVER, "multigrid-aggregate", "N", "about so many sites along each axis, from 2 to 16"},
    {GROUP_SOLVER, "deflation", "MODE", "off, cached or auto (default: QUARKD_DEFLATION, or else the daemon's)"},
    {GROUP_SOLVER, "deflation-vectors", "N",
     "the most that eigcg (default 384) or an automatic build (256) goes up to"},
    {GROUP_SOLVER, "sloppy", "PRECISION", "of the iterations: double, single or half"},
    {GROUP_PRECISION, "precision", "PRECISION", "of the kernel: double, single or half"},
    {GROUP_STORAGE, "reconstruct", "N",
     "reals per link, 18, 12 or 8 (long links: 13 or 9); more if they are not unitary"},
    {GROUP_SOLVER, "reliable-delta", "D", "the fall in the residual between reliable updates"},
    {GROUP_SOLVER, "reduce-to", "even|odd", "the parity that a solve on all sites iterates on (default even)"},
    {GROUP_SOLVER, "no-fallback", NULL, "fail on a stall, instead of moving to a higher precision or to cg"},
    {GROUP_SOLVER, "tune", NULL, "wait until the kernels are tuned before solving"},
    {GROUP_URGENCY, "priority", "N", "from -100 to 100; of your own jobs, the higher go first (default 0)"},
    {GROUP_URGENCY, "deadline", "SECONDS", "end a solve that has not finished so long after its submission"},
    {GROUP_NAME | KEYS_OF_FILES | KEYS_OF_ENSEMBLE | KEYS_OF_QUARK | KEYS_OF_SOURCE | KEYS_OF_MEASUREMENT, "name",
     "NAME", "up to 63 letters, digits and the signs . _ + -"},
    {GROUP_NAME, "private", NULL, "for your own jobs alone"},
    {GROUP_CANCEL, "user", "NAME", "all the jobs and batches of this user"},
    {GROUP_CANCEL, "session", "NUMBER", "this session, which loses its jobs and its fields"},
    {GROUP_PROFILE, "seconds", "S", "to watch for, up to 3600 (default 2, or 0.5 for a trace)"},
    {GROUP_TRACE, "out", "FILE", "the JSON file to write"},
    {GROUP_TRACE, "spans", "N", "the most to keep, up to 4000000 (default 500000)"},
    {GROUP_SELFTEST, "dims", "X,Y,Z,T", "the lattice, which the daemons' grid must divide (default 4,4,4,8)"},
    {GROUP_SELFTEST, "only", "AREA",
     "transports, operators, link, vector, solvers, fattening, projection, deflation or forces"},
    {GROUP_TOP, "interval", "SECONDS", "between frames (default 1)"},
    {GROUP_TOP, "frames", "N", "stop after so many (default: never on a terminal, and otherwise 1)"},
    {GROUP_GENERATE | KEYS_OF_ENSEMBLE, "beta", "B", "the coupling of the Wilson gauge action"},
    {GROUP_GENERATE | KEYS_OF_ENSEMBLE | KEYS_OF_SOURCE, "seed", "N", "of the random numbers (default 1)"},
    {GROUP_GENERATE | KEYS_OF_ENSEMBLE, "count", "N",
     "fields to make; with several, a.npy becomes a-0001.npy and so on (default 1)"},
    {GROUP_GENERATE | KEYS_OF_ENSEMBLE, "therm", "N", "sweeps before the first field (default 200)"},
    {GROUP_GENERATE | KEYS_OF_ENSEMBLE, "skip", "N", "sweeps from one field to the next (default 50)"},
    {GROUP_GENERATE | KEYS_OF_ENSEMBLE, "start", "cold|hot", "unit or random links (default cold)"},
    {GROUP_WIDTH, "rhs", "N", "right-hand sides at once, up to 64 (default 1)"},
    {GROUP_SERVICE, "clients", "N", "processes that each ask for one solve at a time (default 8)"},
    {GROUP_SERVICE | KEYS_OF_JOB, "fields", "N", "gauge fields shared out among them (default 1)"},
    {GROUP_BATCH, "dry-run", NULL, "check the job, and show its counts and memory"},
    {GROUP_BATCH, "parallel", "N",
     "sources to work on at once (default: enough to fill the batches, as memory allows)"},
    /* docs/batch.md describes these. */
    {KEYS_OF_JOB, "output", ""},
    {KEYS_OF_JOB | KEYS_OF_MEASUREMENT, "quarks", ""},
    {KEYS_OF_JOB | KEYS_OF_MEASUREMENT, "sources", ""},
    {KEYS_OF_JOB, "measurements", ""},
    {KEYS_OF_FILES, "files", ""},
    {KEYS_OF_ENSEMBLE, "keep-fields"},
    {KEYS_OF_SOURCE, "hits", ""},
    {KEYS_OF_SOURCE, "dilution", ""},
    {KEYS_OF_SOURCE, "probes", ""},
    {KEYS_OF_SOURCE, "rough-iterations", ""},
    {KEYS_OF_SOURCE, "rough-tol", ""},
    {KEYS_OF_SOURCE, "exact", ""},
    {KEYS_OF_SOURCE, "through-quark", ""},
    {KEYS_OF_SOURCE, "through-time", ""},
    {KEYS_OF_SOURCE, "through-gamma", ""},
    {KEYS_OF_SOURCE, "through-momentum", ""},
    {KEYS_OF_MEASUREMENT, "measure", ""},
    {KEYS_OF_MEASUREMENT, "momenta", ""},
    {KEYS_OF_MEASUREMENT, "pairs", ""},
    {KEYS_OF_MEASUREMENT, "source-gamma", ""},
    {KEYS_OF_MEASUREMENT, "antiquark-smear-source", ""},
    {KEYS_OF_MEASUREMENT, "antiquark-smear-links", ""},
    {KEYS_OF_MEASUREMENT, "strange", ""},
    {KEYS_OF_MEASUREMENT, "hadron", ""},
    {KEYS_OF_MEASUREMENT, "antiquark", ""},
    {KEYS_OF_MEASUREMENT, "separation", ""},
    {KEYS_OF_MEASUREMENT, "sink-momentum", ""},
    {KEYS_OF_MEASUREMENT, "polarisation", ""},
    {KEYS_OF_MEASUREMENT, "currents", ""},
    {KEYS_OF_MEASUREMENT, "operators", ""},
    {KEYS_OF_MEASUREMENT, "vectors", ""},
    {KEYS_OF_MEASUREMENT, "times", ""},
    {KEYS_OF_MEASUREMENT, "step", ""},
    {KEYS_OF_MEASUREMENT, "steps", ""},
    {KEYS_OF_MEASUREMENT, "channels", ""},
    {KEYS_OF_MEASUREMENT, "fit", ""},
    {GROUP_DAEMON, "server", "ADDRESS",
     "ipc:///path or tls+tcp://host:port (default: QUARKD_SERVER, yours, or the machine's)"},
    {GROUP_DAEMON, "standalone", NULL, "start a private daemon for this command"},
    {GROUP_DAEMON, "backend", "cpu|cuda", "of the private daemon"},
    {GROUP_DAEMON, "partition", "MASK", "start a private daemon that sends these axes through the halo path"},
    {GROUP_OUTPUT, "json", NULL, "print one JSON object"},
    {GROUP_OUTPUT, "help", NULL, "print this"},
};

_Static_assert(COUNT(table) <= MAX_OPTIONS, "every option has room for its value");

quarkd_status complain(quarkd_error *err, quarkd_status status, const char *format, ...)
{
    if (err->status)
        return err->status;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->message, sizeof err->message, format, arguments);
    va_end(arguments);
    return err->status = status;
}

static bool is_named(int row, const char *name, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (table[row].name[i] != name[i] && !(i && name[i - 1] == 'i' && name[i] == 'z' && table[row].name[i] == 's'))
            return false;
    return !table[row].name[length];
}

bool is_word(const char *text, size_t length, const char *word)
{
    for (; length && isspace((unsigned char)*text); length--)
        text++;
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    for (size_t i = 0; i < length; i++) {
        const int letter = text[i] == '_' ? '-' : tolower((unsigned char)text[i]);
        if (letter != word[i] && !(i && word[i - 1] == 'i' && word[i] == 's' && letter == 'z'))
            return false;
    }
    return !word[length];
}

/* A name may have several rows, for different commands. */
static int find(option_groups groups, const char *name, size_t length)
{
    for (int i = 0; i < COUNT(table); i++)
        if (table[i].groups & groups && is_named(i, name, length))
            return i;
    return -1;
}

void options_parse(options *o, option_groups groups, bool takes_operand, int count, char **words)
{
    *o = (options){0};
    for (int i = 0; i < count; i++) {
        const char *word = strcmp(words[i], "-h") == 0 ? "--help" : words[i];
        if (strncmp(word, "--", 2) != 0) {
            if (!takes_operand || o->operand)
                complain(&o->error, QUARKD_INVALID, "unexpected argument \"%s\"", word);
            o->operand = word;
            continue;
        }
        const size_t length = strcspn(word + 2, "=");
        const int row = find(groups, word + 2, length);
        const char *value = word[2 + length] ? word + 3 + length : NULL;
        if (row < 0)
            complain(&o->error, QUARKD_INVALID, "this command has no option %.*s", (int)length + 2, word);
        else if (o->values[row] && table[row].value)
            complain(&o->error, QUARKD_INVALID, "--%s is given twice", table[row].name);
        else if (!table[row].value && value)
            complain(&o->error, QUARKD_INVALID, "--%s takes no value", table[row].name);
        else if (table[row].value && !value && (i + 1 == count || strncmp(words[i + 1], "--", 2) == 0))
            complain(&o->error, QUARKD_INVALID, "--%s needs a value: %s", table[row].name, table[row].value);
        else {
            o->words[row] = word;
            o->values[row] = value ? value : table[row].value ? words[++i] : "";
        }
    }
}

bool is_option(const char *name, size_t length)
{
    return find(~0ULL, name, length) >= 0;
}

void options_set(options *o, option_groups groups, const char *name, const char *value)
{
    const int row = find(groups, name, strlen(name));
    if (row < 0) {
        char known[400] = "";
        for (int i = 0; i < COUNT(table); i++)
            if (table[i].groups & groups)
                snprintf(known + strlen(known), sizeof known - strlen(known), "%s%s", *known ? ", " : "",
                         table[i].name);
        complain(&o->error, QUARKD_INVALID, "there is no key \"%.40s\" here; the keys are %s", name, known);
    } else if (o->words[row]) {
        complain(&o->error, QUARKD_INVALID, "--%s is given twice", name);
    } else if (!table[row].value && strcasecmp(value, "true") != 0 && strcasecmp(value, "false") != 0) {
        complain(&o->error, QUARKD_INVALID, "--%s is \"%s\"; it must be true or false", name, value);
    } else {
        o->words[row] = name;
        o->values[row] = table[row].value ? value : strcasecmp(value, "true") == 0 ? "" : NULL;
    }
}

void options_repeat(const options *o, option_groups groups, const char **words)
{
    for (int i = 0; i < COUNT(table); i++) {
        if (!o->words[i] || !(table[i].groups & groups))
            continue;
        *words++ = o->words[i];
        if (table[i].value && !strchr(o->words[i], '='))
            *words++ = o->values[i];
    }
}

void options_print_help(option_groups groups, FILE *out)
{
    for (int i = 0; i < COUNT(table); i++) {
        char usage[64];
        snprintf(usage, sizeof usage, "--%s %s", table[i].name, table[i].value ? table[i].value : "");
        if (table[i].groups & groups)
            fprintf(out, "  %-24s %s\n", usage, table[i].help);
    }
}

const char *option_text(const options *o, const char *name)
{
    for (int i = 0; i < COUNT(table); i++)
        if (o->values[i] && is_named(i, name, strlen(name)))
            return o->values[i];
    return NULL;
}

const char *option_required(options *o, const char *name)
{
    const char *text = option_text(o, name);
    if (!text)
        complain(&o->error, QUARKD_INVALID, "--%s is needed", name);
    return text ? text : "";
}

/* Like strtod, and with Fortran's exponent too, as in 1d-10. */
static double parse_real(const char *text, const char **end)
{
    char copy[64], *after;
    double value = strtod(text, &after);
    *end = after;
    if (after == text || tolower((unsigned char)*after) != 'd' || (size_t)(after - text) + 8 > sizeof copy)
        return value;
    snprintf(copy, sizeof copy, "%.*se%.6s", (int)(after - text), text, after + 1);
    value = strtod(copy, &after);
    *end = text + (after - copy);
    return value;
}

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

int parse_reals(const char **text, double *values, int room)
{
    int count = 0;
    for (const char *start = *text, *end; count < room; start = *text + (**text == ',')) {
        values[count] = parse_real(start, &end);
        if (end == start || !isfinite(values[count]))
            break;
        count++;
        *text = skip_blanks(end);
        if (**text != ',' && *text == end)
            break;
    }
    return count;
}

int option_reals(options *o, const char *name, double *values, int room)
{
    const char *text = option_text(o, name), *rest = text;
    const int count = text ? parse_reals(&rest, values, room) : 0;
    for (const char *zero = count > 1 ? strstr(text, ",0") : NULL; zero; zero = strstr(zero + 1, ",0"))
        if (isdigit((unsigned char)zero[2]))
            complain(&o->error, QUARKD_INVALID, "--%s is \"%.100s\"; write a decimal point", name, text);
    if (count && !*rest)
        return count;
    if (count && room == 1 && *rest == ',')
        complain(&o->error, QUARKD_INVALID,
                 "--%s is \"%s\", which is not a finite number; give one, with a decimal point", name, text);
    else if (text && room == 1)
        complain(&o->error, QUARKD_INVALID, "--%s is \"%s\", which is not a finite number", name, text);
    else if (text && count == room)
        complain(&o->error, QUARKD_INVALID, "--%s has more than %d numbers", name, room);
    else if (text)
        complain(&o->error, QUARKD_INVALID, "--%s is \"%.100s\", and its value number %d is not a finite number", name,
                 text, count + (!count || *rest == ','));
    return 0;
}

double option_real(options *o, const char *name, double fallback)
{
    double value;
    return option_reals(o, name, &value, 1) ? value : fallback;
}

long long option_integer(options *o, const char *name, long long lowest, long long highest, long long fallback)
{
    const char *text = option_text(o, name);
    if (!text)
        return fallback;
    char *end;
    errno = 0;
    const long long value = strtoll(text, &end, 10);
    if (end != text && !*end && !errno && value >= lowest && value <= highest)
        return value;
    double real;
    const char *rest = text;
    if (parse_reals(&rest, &real, 1) && !*rest && real == floor(real) && fabs(real) < 0x1p53 &&
        real >= (double)lowest && real <= (double)highest)
        return (long long)real;
    complain(&o->error, QUARKD_INVALID, "--%s is \"%s\"; it must be a whole number from %lld to %lld", name, text,
             lowest, highest);
    return fallback;
}

int option_choice(options *o, const char *name, const char *const *names, int fallback)
{
    const char *text = option_text(o, name);
    char known[256] = "";
    for (int i = 0; text && names[i]; i++) {
        if (is_word(text, strlen(text), names[i]))
            return i;
        const size_t length = strlen(known);
        snprintf(known + length, sizeof known - length, "%s%s", !i ? "" : names[i + 1] ? ", " : " or ", names[i]);
    }
    if (text)
        complain(&o->error, QUARKD_INVALID, "--%s is \"%s\"; it must be %s", name, text, known);
    return fallback;
}

/* `separators` may stand between the numbers, as blanks always may. */
static int parse_separated(const char *text, const char *separators, int values[4])
{
    int count = 0;
    for (char *end;; text = end + (strncmp(end, "\u00d7", 2) == 0 ? 2 : strchr(separators, *end) != NULL)) {
        const long value = strtol(text, &end, 10);
        const bool found = end != text;
        const long power = *end == '^' ? strtol(end + 1, &end, 10) : 1;
        if (!found || value < INT_MIN || value > INT_MAX || power < 1 || power > 4 - count)
            return -1;
        for (long i = 0; i < power; i++)
            values[count++] = (int)value;
        if (!*(end = (char *)skip_blanks(end)))
            return count;
    }
}

int parse_integers(const char *text, int values[4])
{
    return parse_separated(text, ",x", values);
}

void option_dims(options *o, int dims[4])
{
    const char *text = option_required(o, "dims");
    const int count = parse_separated(text, ",xX.*", dims);
    if (count == 1)
        dims[1] = dims[2] = dims[3] = dims[0];
    else if (count != 4)
        complain(&o->error, QUARKD_INVALID,
                 "--dims is \"%s\"; it must be X,Y,Z,T, or such as 16^3x32, or one extent for all four", text);
}

const int *option_file_dims(options *o, int dims[4])
{
    if (option_text(o, "dims"))
        option_dims(o, dims);
    return option_text(o, "dims") ? dims : NULL;
}
