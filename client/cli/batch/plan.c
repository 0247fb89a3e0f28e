#include "batch/plan.h"

#include "batch/history.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

struct kept_block {
    struct kept_block *next;
    max_align_t data[];
};

void *must_allocate(size_t count, size_t size)
{
    void *block = calloc(count ? count : 1, size);
    if (!block) {
        fputs("quarkctl: out of memory\n", stderr);
        _Exit(EXIT_FAILURE);
    }
    return block;
}

void *with_room(void *array, int count, size_t size)
{
    if (count & (count - 1))
        return array;
    void *grown = must_allocate(count ? 2 * (size_t)count : 1, size);
    if (count)
        memcpy(grown, array, (size_t)count * size);
    free(array);
    return grown;
}

void *plan_allocate(plan *p, size_t count, size_t size)
{
    struct kept_block *block = must_allocate(1, sizeof *block + count * size);
    block->next = p->blocks;
    return (p->blocks = block)->data;
}

char *plan_text(plan *p, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const size_t size = 1 + (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = plan_allocate(p, size, 1);
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

json_t *plan_keep(plan *p, json_t *value)
{
    json_array_append_new(p->kept, value);
    return value;
}

void plan_destroy(plan *p)
{
    for (struct kept_block *block; (block = p->blocks); free(block))
        p->blocks = block->next;
    history_destroy(p->history);
    json_decref(p->kept);
    free(p->items);
    free(p->fields);
    free(p);
}

int item_columns(const item *i, int spins)
{
    return (i->how.all_spins ? 1 : spins) * (i->how.all_colours ? 1 : 3);
}

int item_pieces(const item *i, const int dims[4])
{
    return (i->source->time_pieces ? i->source->time_pieces : dims[3]) * i->source->parity_pieces * i->source->probes;
}

bool is_measured(const plan *p, const source *s, measurement_kind kind, bool other)
{
    bool found = false;
    for (const measurement *m = p->measurements; m < p->measurements + p->measurement_count; m++)
        found |= takes(p, m, s) && (m->kind != kind) == other;
    return found;
}

bool links_spins(const plan *p, const item *i)
{
    return is_noise(i->how.kind) && !i->how.all_spins &&
           (is_measured(p, i->source, MESONS, false) || is_measured(p, i->source, THREE_POINT, false));
}

bool same_sink(const measurement *a, const measurement *b, const source *s)
{
    const quarkd_smearing *x = &a->sink.how, *y = &b->sink.how;
    return a->sink.given == b->sink.given &&
           (!a->sink.given || (sink_links(a, s) == sink_links(b, s) && x->kind == y->kind && x->width == y->width &&
                               x->steps == y->steps));
}

quarkd_status item_check(const item *i, const int dims[4], quarkd_error *err)
{
    const source *s = i->source;
    for (int mu = 0; s && mu < 4; mu++)
        if (i->how.site[mu] < 0 || i->how.site[mu] >= dims[mu])
            return complain(err, QUARKD_INVALID, "source has %c = %d, outside a lattice of %dx%dx%dx%d", "xyzt"[mu],
                            i -> how.site[mu], dims[0], dims[1], dims[2], dims[3]);
    if (!s && i->alone->time_count && i->alone->times[i->alone->time_count - 1] >= dims[3])
        return complain(err, QUARKD_INVALID, "times has %d, and T is %d", i->alone->times[i->alone->time_count - 1],
                        dims[3]);
    if (!s && (size_t)i->alone->vectors > 3 * sites_of(dims) / (size_t)dims[3])
        return complain(err, QUARKD_INVALID, "vectors is %d, and the Laplacian has only %zu on this lattice",
                        i->alone->vectors, 3 * sites_of(dims) / (size_t)dims[3]);
    if (s && s->through.site[3] >= dims[3])
        return complain(err, QUARKD_INVALID, "through-time is %d, and T is %d", s->through.site[3], dims[3]);
    if (s && s->time_pieces && dims[3] % s->time_pieces)
        return complain(err, QUARKD_INVALID, "dilution has %d pieces in time, which do not divide T = %d",
                        s->time_pieces, dims[3]);
    return QUARKD_OK;
}

static quarkd_status blame(const plan *p, const entry *e, const quarkd_error *cause, quarkd_error *err)
{
    return complain(err, cause->status, "%.100s, line %d, in \"%s\": %s", p->path, e->line, e->name, cause->message);
}

/* An item that fits some of the fields is allowed, and fails only on the others. */
static quarkd_status check_lattices(const plan *p, quarkd_error *err)
{
    for (const item *i = p->items; i < p->items + p->item_count; i++) {
        quarkd_error cause = {QUARKD_OK};
        for (const field *f = p->fields; f < p->fields + p->field_count; f++)
            if (f->dims[0] && (cause.status = QUARKD_OK, !item_check(i, f->dims, &cause)))
                break;
        if (cause.status)
            return blame(p, i->source ? &i->source->entry : &i->alone->entry, &cause, err);
    }
    int longest = 0;
    for (int i = 0; i < p->field_count; i++)
        longest = p->fields[i].dims[3] > longest ? p->fields[i].dims[3] : longest;
    for (const measurement *m = p->measurements; longest && m < p->measurements + p->measurement_count; m++) {
        quarkd_error cause = {QUARKD_OK};
        if (m->fit[1] >= longest / 2)
            complain(&cause, QUARKD_INVALID, "fit must end before T / 2, which is %d, and ends at %d", longest / 2,
                     m->fit[1]);
        if (m->place.time >= longest)
            complain(&cause, QUARKD_INVALID, "separation must be less than T, which is %d, and is %d", longest,
                     m->place.time);
        if (cause.status)
            return blame(p, &m->entry, &cause, err);
    }
    return QUARKD_OK;
}

quarkd_status plan_check(plan *p, quarkd_session *session, quarkd_error *err)
{
    quarkd_error cause;
    for (const quark *q = p->quarks; q < p->quarks + p->quark_count; q++)
        if (quarkd_solve_check(session, &q->action, &q->options, &cause))
            return blame(p, &q->entry, &cause, err);
    for (field *f = p->fields; f < p->fields + p->field_count; f++)
        if (f->group->dims)
            memcpy(f->dims, f->group->dims, sizeof f->dims);
        else if (f->path && quarkd_gauge_file_dims(f->path, f->dims, NULL))
            memset(f->dims, 0, sizeof f->dims);
    return check_lattices(p, err);
}
