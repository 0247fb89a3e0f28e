/* What a job file asks for. docs/batch.md is its manual.
 *
 * The unit of work is one field and one item: a source, with all the quarks and measurements that it takes, or a
 * measurement that takes no source.
 * A unit's record is kept under a hash of everything that it depends on, which is how a batch resumes. */
#pragma once
#include "../fields.h"

enum { MAX_QUARKS = 64, MAX_ENTRIES = 64, MAX_ITEMS = 100000, MAX_FIELDS = 1000000, MAX_MOMENTA = 1024 };
enum { FORMAT_TSV, FORMAT_JSON, FORMAT_HDF5, FORMATS };

typedef uint64_t bit_set; /* of quarks, or of source entries */

/* The members that every entry in the file's lists has. */
typedef struct {
    const char *name;
    int line;
    json_t *parameters; /* the keys that results depend on */
} entry;

typedef struct {
    entry entry;
    quarkd_action action;
    quarkd_options options;
    int spins, links; /* the second is a place among the plan's recipes, as elsewhere */
} quark;

typedef struct {
    entry entry;
    smearing smearing;
    int links;
    /* A noise vector is divided into so many sources, each with its own columns. */
    int time_pieces, parity_pieces; /* the first is 0 for one on each time slice */
    int probes;
    /* With a rough rule, all its items are solved by that, and the first `exact` of them properly too. */
    int exact, rough_iterations;
    double rough_tolerance;
    int through_quark; /* -1 unless it is sequential */
    quarkd_source through;
    int first_item, item_count;
    bit_set quarks;
} source;

typedef enum {
    MESONS = QUARKD_MESONS,
    NUCLEON = QUARKD_NUCLEON,
    LOOPS = QUARKD_LOOPS,
    PROPAGATOR,
    FLOW,
    /* The rest are built from the algebra. */
    BARYONS,
    THREE_POINT,
    SPIN_TASTE,
    RESIDUAL_MASS,
    LOW_MODE_MESONS,
    DISTILLATION
} measurement_kind;

typedef struct {
    entry entry;
    measurement_kind kind;
    bit_set quarks, sources;
    smearing sink;
    int links, bits; /* the first is -1 for those of the source's smearing */
    quarkd_contraction how;
    bool all_pairs;
    unsigned signs; /* the staggered channels that were asked for by name, as bits */
    quarkd_transform flow;
    smearing antiquark_smearing; /* of a meson's second source */
    int antiquark_links;         /* -1 for those of the quark */
    /* These are for the kinds that are built from the algebra. */
    int other;          /* the strange quark or the antiquark, or -1 */
    const char **names; /* of the channels, ending in NULL */
    int name_count;
    unsigned baryons, currents;  /* as bits by their numbers */
    unsigned char operators[64]; /* 16 times the spin, plus the taste */
    int gamma, polarisation;     /* a three-point function's hadron is `baryon` if the first is -1 */
    quarkd_baryon baryon;
    quarkd_sink place;
    char lines[4];                   /* the flavours that its currents meet; q for a meson's quark */
    int vectors, *times, time_count; /* of distillation, which with no times takes all; the first also of low modes */
    /* Only the summary reads these. */
    const char *channels; /* NULL for the usual ones */
    int fit[2];
} measurement;

typedef struct {
    const char *name;
    const source *source;     /* NULL for a flow or distillation */
    const measurement *alone; /* which is then this one */
    quarkd_source how;
    json_t *parameters;
    uint64_t hash[2]; /* of those */
} item;

typedef struct {
    entry entry;
    recipe links;
    bool generated, keeps_fields;
    ensemble ensemble;
    const int *dims; /* NULL, or those given for files that do not state their own */
} group;

typedef struct {
    const group *group;
    const char *name;
    const char *path, *written; /* of a file: to open it, and as the job has it */
    int number;                 /* in an ensemble, from 1 */
    int dims[4];                /* zeros if its file cannot be read */
} field;

typedef struct {
    const char *path, *output;
    const char *text; /* of the job file, with so many bytes */
    size_t text_size;
    struct history *history;
    bool formats[FORMATS];
    group groups[MAX_ENTRIES];
    quark quarks[MAX_QUARKS];
    source sources[MAX_ENTRIES];
    measurement measurements[MAX_ENTRIES];
    struct {
        const char *text;
        recipe recipe;
    } recipes[MAX_QUARKS + 3 * MAX_ENTRIES + 1]; /* the first is empty */
    item *items;
    field *fields;
    int group_count, quark_count, source_count, measurement_count, recipe_count, item_count, field_count;
    struct kept_block *blocks;
    json_t *kept;
} plan;

/* Reads a job file. A failure names the line and the key. Destroy the plan after a failure too. */
quarkd_status plan_read(const char *path, plan **, quarkd_error *);
void plan_destroy(plan *);

/* Reads the files' headers, and checks what depends on the lattice or is the daemon's to judge. */
quarkd_status plan_check(plan *, quarkd_session *, quarkd_error *);

/* Says why the item does not fit the lattice, if it does not. */
quarkd_status item_check(const item *, const int dims[4], quarkd_error *);

static inline bool has_bit(bit_set set, long index)
{
    return set >> index & 1;
}

/* Says whether the measurement takes the source. */
static inline bool takes(const plan *p, const measurement *m, const source *s)
{
    return s && has_bit(m->sources, s - p->sources);
}

/* Says whether the measurement has the same operator at the source and at the sink, so that its channels are
 * hadrons. */
static inline bool is_two_point(const measurement *m, const source *s)
{
    return s->through_quark < 0 && m->how.source_gamma == QUARKD_SAME_GAMMA;
}

static inline int count_source_times(const measurement *m, int length)
{
    return m->time_count ? m->time_count : length;
}

/* A staggered eigenvector gives a mode on each parity. */
static inline int count_low_modes(const measurement *m, const quark *q)
{
    return m->kind != LOW_MODE_MESONS ? 0 : m->vectors * (q->spins == 1 ? 2 : 1);
}

/* Says whether the item is solved both roughly and properly. */
static inline bool corrects_bias(const plan *p, const item *i)
{
    return i->source && i - p->items - i->source->first_item < i->source->exact;
}

static inline bool has_two_sources(const measurement *m)
{
    return m->antiquark_smearing.given || m->antiquark_links >= 0;
}

static inline bool takes_baryons(const measurement *m)
{
    return m->kind == NUCLEON || m->kind == BARYONS || (m->kind == THREE_POINT && m->gamma < 0);
}

static inline bit_set all_quarks_of(const measurement *m)
{
    return m->quarks | (m->other < 0 ? 0 : (bit_set)1 << m->other);
}

/* Gives the index, among the recipes, of the links for a measurement's Gaussian sink. */
static inline int sink_links(const measurement *m, const source *s)
{
    return m->links < 0 ? s->links : m->links;
}

/* Says whether a measurement of this kind takes the source, or with `other` a measurement of any other kind. */
bool is_measured(const plan *, const source *, measurement_kind, bool other);

/* Says whether the item is noise that has the same numbers for each spin, as mesons need. */
bool links_spins(const plan *, const item *);

/* Whether two measurements smear the sink alike. */
bool same_sink(const measurement *, const measurement *, const source *);

/* These count the columns of one source of a noise vector, and the sources that make up the vector. */
int item_columns(const item *, int spins);
int item_pieces(const item *, const int dims[4]);

/* ---- Zeroed memory. A batch that has none ends, since it can be resumed. ---- */

void *must_allocate(size_t count, size_t size);

/* Makes room for one more element at the end of an array. Nothing else may have grown the array. */
void *with_room(void *array, int count, size_t size);

/* These allocate memory that lasts as long as the plan. Only the thread that reads the plan may call them. */
void *plan_allocate(plan *, size_t count, size_t size);
__attribute__((format(printf, 2, 3))) char *plan_text(plan *, const char *format, ...);
json_t *plan_keep(plan *, json_t *);
