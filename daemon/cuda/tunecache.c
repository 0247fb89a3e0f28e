#include "cuda/tunecache.h"

#include "base/files.h"
#include "base/heap.h"
#include "base/log.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#define SIGNATURE "# quarkd tunecache 1\n"
#define COLUMNS                                                                                                        \
    "card\tbuild\tkernel\tprecision\toptions\tlattice\twidth\ttile\tslab\tslots\tregisters\tstreaming\tshared\tmicros" \
    "econds\n"

enum { KEY_COLUMNS = 7, MAX_KEY = 512, MAX_ROW = 640 };

typedef struct row {
    struct row *next;
    char key[MAX_KEY]; /* the first columns, each with its tab */
    shape shape;
    double microseconds;
    bool told;     /* to the other ranks */
    bool borrowed; /* from another build, so it is not written */
} row;

struct tunecache {
    char path[PATH_MAX - 8];
    char owner[300]; /* the card and build columns */
    row *rows;
};

static void write_key(const tunecache *c, const launch *l, bool wide, char key[MAX_KEY])
{
    const geometry *g = &l->frame.lattice;
    snprintf(key, MAX_KEY, "%s%s\t%s\t%llx\t%dx%dx%dx%d/%dx%d/%d/%d/%s\t%s\t", c->owner, kernel_table[l->kernel].name,
             precision_names[l->precision], l->frame.options, g->extent[0], g->extent[1], g->extent[2], g->extent[3],
             g->slices, g->spins, g->partitioned, g->deferred, l->frame.parity == BOTH_PARITIES ? "full" : "parity",
             l->sparse ? "sparse"
             : wide    ? "wide"
                       : "one");
}

static row *find_row(const tunecache *c, const char *key)
{
    row *r = c->rows;
    while (r && strcmp(r->key, key) != 0)
        r = r->next;
    return r;
}

static row *append_row(tunecache *c, const row *values)
{
    row **end = &c->rows;
    while (*end)
        end = &(*end)->next;
    *end = NEW(row);
    **end = *values;
    return *end;
}

static bool parse_row(const char *line, row *r)
{
    const char *rest = line;
    for (int column = 0; column < KEY_COLUMNS; column++) {
        rest = strchr(rest, '\t');
        if (!rest++)
            return false;
    }
    if (rest - line >= MAX_KEY)
        return false;
    *r = (row){0};
    memcpy(r->key, line, (size_t)(rest - line));
    shape *s = &r->shape;
    int length = 0;
    /* NOLINTNEXTLINE(cert-err34-c): four digits cannot overflow, and a shape is validated before its use. */
    sscanf(rest, "%4dx%4dx%4dx%4d\t%4dx%4d\t%4d\t%4d\t%4d\t%4d\t%20lf%n", &s->tile[0], &s->tile[1], &s->tile[2],
           &s->tile[3], &s->slab[0], &s->slab[1], &s->slots, &s->registers, &s->streaming, &s->shared, &r->microseconds,
           &length);
    return length > 0 && !rest[length];
}

static bool is_own(const tunecache *c, const row *r)
{
    return strncmp(r->key, c->owner, strlen(c->owner)) == 0;
}

static bool is_ours(const char *text)
{
    return !*text || strncmp(text, SIGNATURE, strlen(SIGNATURE) - 1) == 0;
}

/* Takes in the rows of the file that are not known yet, and returns the number of damaged ones. */
static int merge_file(tunecache *c)
{
    size_t size;
    char *text = read_whole_file(c->path, &size), *rest;
    if (!text)
        return 0;
    int damaged = strlen(text) != size;
    for (char *line = strtok_r(text, "\r\n", &rest); line; line = strtok_r(NULL, "\r\n", &rest)) {
        row r;
        if (line[0] == '#' || strncmp(line, COLUMNS, strlen(COLUMNS) - 1) == 0)
            continue;
        if (!parse_row(line, &r))
            damaged++;
        else if (!find_row(c, r.key))
            append_row(c, &r);
    }
    free(text);
    return damaged;
}

static char *print_values(char *end, const row *r)
{
    const shape *s = &r->shape;
    return end + snprintf(end, MAX_ROW - MAX_KEY, "%dx%dx%dx%d\t%dx%d\t%d\t%d\t%d\t%d\t%.4g\n", s->tile[0], s->tile[1],
                          s->tile[2], s->tile[3], s->slab[0], s->slab[1], s->slots, s->registers, s->streaming,
                          s->shared, r->microseconds);
}

static bool write_file(const tunecache *c)
{
    size_t room = sizeof SIGNATURE COLUMNS;
    for (const row *r = c->rows; r; r = r->next)
        room += MAX_ROW;
    char *text = allocate(room, 1), *end = stpcpy(text, SIGNATURE COLUMNS);
    for (const row *r = c->rows; r; r = r->next)
        end = r->borrowed ? end : print_values(stpcpy(end, r->key), r);
    bool written = replace_file(c->path, text, (size_t)(end - text));
    free(text);
    return written;
}

/* The build's column has a fixed width. */
static void borrow_rows(tunecache *c)
{
    const size_t card = strcspn(c->owner, "\t") + 1, owner = strlen(c->owner);
    for (const row *r = c->rows; r; r = r->next) {
        row own = *r;
        if (strncmp(r->key, c->owner, card) != 0 || strcspn(r->key + card, "\t") + card + 1 != owner)
            continue;
        memcpy(own.key, c->owner, owner);
        own.next = NULL;
        own.borrowed = true;
        if (!find_row(c, own.key))
            append_row(c, &own);
    }
}

tunecache *tunecache_open(const char *directory, const char *card, uint64_t build, bool any_build)
{
    tunecache *c = NEW(tunecache);
    int length = snprintf(c->owner, sizeof c->owner, "%.255s", card);
    for (char *letter = c->owner; *letter; letter++)
        if ((unsigned char)*letter < ' ' || *letter == '#')
            *letter = ' ';
    snprintf(c->owner + length, sizeof c->owner - (size_t)length, "\t%016" PRIx64 "\t", build);
    if (!directory)
        return c;

    snprintf(c->path, sizeof c->path, "%s/tunecache.tsv", directory);
    size_t size;
    char *text = read_whole_file(c->path, &size);
    if (text && !is_ours(text)) {
        log_warning("ignoring %s, which is damaged or another program's; using tunecache.quarkd.tsv beside it",
                    c->path);
        snprintf(c->path, sizeof c->path, "%s/tunecache.quarkd.tsv", directory);
    }
    free(text);
    int damaged = merge_file(c), own = 0;
    if (any_build)
        borrow_rows(c);
    if (damaged)
        log_warning("ignoring %d damaged row%s of %s", damaged, damaged == 1 ? "" : "s", c->path);
    for (const row *r = c->rows; r; r = r->next)
        own += is_own(c, r);
    if (c->rows && !own)
        log_warning("ignoring the tuning in %s, which is for another card or build", c->path);
    return c;
}

void tunecache_close(tunecache *c)
{
    for (row *r = c->rows, *next; r; r = next) {
        next = r->next;
        free(r);
    }
    free(c);
}

bool tunecache_find(const tunecache *c, const launch *l, bool wide, shape *found)
{
    char key[MAX_KEY];
    write_key(c, l, wide, key);
    const row *r = find_row(c, key);
    if (!r)
        return false;
    if (!shape_is_valid(l, &r->shape)) {
        log_warning("ignoring an impossible shape for %s in %s", kernel_table[l->kernel].name, c->path);
        return false;
    }
    *found = r->shape;
    return true;
}

void tunecache_add(tunecache *c, const launch *l, bool wide, const shape *s, double seconds)
{
    row added = {0};
    write_key(c, l, wide, added.key);
    row *r = find_row(c, added.key);
    r = r ? r : append_row(c, &added);
    r->shape = *s;
    r->microseconds = 1e6 * seconds;
    r->told = r->borrowed = false;
    if (!c->path[0])
        return;

    char lock_path[PATH_MAX];
    snprintf(lock_path, sizeof lock_path, "%s.lock", c->path);
    /* If the lock cannot be had, this row is written together with the next one. */
    int lock = lock_file(lock_path, 0.5);
    if (lock >= 0)
        merge_file(c);
    if (lock < 0 || !write_file(c))
        log_warning("cannot write %s: %m", c->path);
    if (lock >= 0)
        close(lock);
}

char *tunecache_news(tunecache *c)
{
    size_t count = 0;
    for (const row *r = c->rows; r; r = r->next)
        count += !r->told && is_own(c, r);
    char *text = count ? allocate(count, MAX_ROW) : NULL, *end = text;
    for (row *r = c->rows; r && text; r = r->next) {
        if (!r->told && is_own(c, r))
            end = print_values(stpcpy(end, r->key + strlen(c->owner)), r);
        r->told = true;
    }
    return text;
}

void tunecache_adopt(tunecache *c, const char *news)
{
    for (size_t length; (length = strcspn(news, "\n")); news += length + 1) {
        char line[2 * MAX_ROW];
        row adopted;
        snprintf(line, sizeof line, "%s%.*s", c->owner, (int)length, news);
        if (!parse_row(line, &adopted))
            continue;
        row *r = find_row(c, adopted.key);
        (r ? r : append_row(c, &adopted))->shape = adopted.shape;
    }
}
