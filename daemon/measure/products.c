/* With a few momenta, each takes a pass over the fields, and a round is one momentum. With more, one pass stores the
 * value of some channels at each site. These densities are small, so their inner products with plane waves cost little.
 * A round then covers some momenta of some channels.
 *
 * A diquark is made a piece at a time, which spares most of a propagator's memory. A piece is some time slices. */
#include "measure/products.h"

#include "base/heap.h"
#include "base/lapack.h"

#include <string.h>

enum { FIRST, SECOND, PARTNER, LISTS };
enum { CHANNELS_AT_A_TIME = 16, MOST_DIRECT_MOMENTA = 2, FEWEST_DENSE_PRODUCTS = 9 };

/* A piece must be large to fill a GPU, and small to stay in a CPU's cache. */
enum { PIECE_SITES_ON_GPU = 1 << 17, PIECE_SITES_ON_CPU = 1 << 8 };

typedef struct {
    task task;
    products_plan plan;
    const field_list *lists[LISTS]; /* NULL for one that is not staged */
    field_rows rows[LISTS], diquark;
    overlap_args overlaps; /* of the lists, or of the waves with the densities */
    density_args density;
    sparse_rows tensor;
    int channels, channels_in_round, momenta_in_round;
    double *waves, *matrices;
    size_t totals_bytes, matrix_bytes; /* They follow each other in the pinned memory. */
    size_t piece_bytes;                /* of the totals of one launch of inner products */
    geometry piece;                    /* Without a diquark it is the whole lattice. */
} products;

typedef struct {
    int first_channel, channels, first_momentum, momenta;
} round_part;

static int least(int a, int b)
{
    return a < b ? a : b;
}

static round_part part_of(const products *s)
{
    const int count = s->plan.momentum_count, rounds = (count + s->momenta_in_round - 1) / s->momenta_in_round;
    const int channel = s->task.round / rounds * s->channels_in_round,
              momentum = s->task.round % rounds * s->momenta_in_round;
    return (round_part){channel, least(s->channels_in_round, s->channels - channel), momentum,
                        least(s->momenta_in_round, count - momentum)};
}

static field_rows from_site(const field_rows *r, const field_list *list, size_t start)
{
    field_rows moved = *r;
    for (int i = 0; i < list->count; i++)
        moved.fields[i] += start * list->arrays[i].site_bytes / sizeof(double);
    return moved;
}

/* Gives both lists' rows in the piece that starts at this site. With a partner, it queues that piece's diquark, which
 * takes the first list's place. */
static void queue_piece(const products *s, launch_context *l, size_t start, field_rows *first, field_rows *second)
{
    const products_plan *p = &s->plan;
    *first = from_site(&s->rows[FIRST], p->first, start);
    *second = from_site(&s->rows[SECOND], p->second, start);
    if (!p->partner)
        return;
    const field_rows partner = from_site(&s->rows[PARTNER], p->partner, start);
    diquark_queue(l, first, &partner, &s->diquark, (diquark_args){.tensor = s->tensor, true}, local_sites(&s->piece));
    *first = s->diquark;
}

static void queue_densities(const products *s, launch_context *l, round_part part)
{
    const size_t sites = local_sites(&s->piece);
    density_args a = s->density;
    a.first_channel = part.first_channel;
    a.channels = divisor_of(part.channels);
    for (size_t start = 0; start < local_sites(l->lattice); start += sites, a.out += 2 * sites) {
        queue_piece(s, l, start, &a.first, &a.second);
        launch k = launch_of(l, KERNEL_fields_density, PRECISION_DOUBLE, &a);
        k.frame.items = sites * (size_t)part.channels;
        launch_option(&k, OPTION_COMPONENTS, a.components);
        launch_queue(l, &k);
    }
}

/* Queues the inner products of each piece, through a copy of the task whose lattice is one piece. The pieces' sums
 * follow each other in the pinned memory. */
static void queue_pairs(const products *s, overlap_args a)
{
    task t = s->task;
    t.lattice = s->piece;
    t.single.context.lattice = &t.lattice;
    for (size_t start = 0; start < local_sites(&s->task.lattice); start += local_sites(&s->piece)) {
        queue_piece(s, &t.single.context, start, &a.first, &a.second);
        overlaps_queue(&t, &a);
        t.pinned.data += s->piece_bytes;
    }
}

static void queue(task *t)
{
    const products *s = (products *)t;
    const round_part part = part_of(s);
    launch_context *l = &t->single.context;
    backend *b = l->device->backend;
    for (int n = 0; n < LISTS && !t->round; n++)
        if (s->lists[n])
            list_fetch(l, s->lists[n], &s->rows[n]);
    if (!t->round && s->matrices)
        b->copy(b, l->stream, s->matrices, t->pinned.data + s->totals_bytes, s->matrix_bytes);

    overlap_args a = s->overlaps;
    wave_args waves = {s->waves};
    memcpy(waves.origin, s->plan.origin, sizeof waves.origin);
    memcpy(waves.momenta, s->plan.momenta + part.first_momentum, (size_t)part.momenta * sizeof *waves.momenta);
    if (s->density.out) {
        if (!part.first_momentum)
            queue_densities(s, l, part);
        a.first.rows = part.momenta;
        a.second.rows = part.channels;
    } else if (waves.momenta[0][0] || waves.momenta[0][1] || waves.momenta[0][2]) {
        a.wave = s->waves;
    }
    if (s->density.out || a.wave)
        launch_over_items(l, KERNEL_wave_fill, &waves, (size_t)part.momenta * slice_sites(&t->lattice));
    if (s->density.out)
        overlaps_queue(t, &a);
    else
        queue_pairs(s, a);
}

/* Gives what one launch of inner products covers. Densities are stored for the whole lattice before they are summed. */
static const geometry *covered_at_once(const products *s)
{
    return s->density.out ? &s->task.lattice : &s->piece;
}

/* Gives the sums of all ranks and pieces as [sum][time], which the caller frees. */
static double *collect_sums(const products *s, size_t sums)
{
    const task *t = &s->task;
    const size_t times = (size_t)t->lattice.extent[3], run = (size_t)covered_at_once(s)->extent[3];
    const double complex *found = (const double complex *)t->pinned.data;
    double complex *joined = NEW_ARRAY(double complex, sums *times);
    for (size_t time = 0; time < times; time += run)
        for (size_t n = 0; n < sums; n++, found += run)
            memcpy(joined + n * times + time, found, run * sizeof *found);
    double *all = NEW_ARRAY(double, 2 * sums * (size_t)t->lattice.global[3]);
    sum_over_ranks(&t->single.context, (double *)joined, sums, 2, s->plan.origin[3], all);
    free(joined);
    return all;
}

/* Frees the sums of the pairs, and gives those of the channels. The weights lie in the host's memory. */
static double *weigh_pairs(const products *s, double *pairs)
{
    const sparse_rows *w = &s->density.weights;
    const size_t times = (size_t)s->task.lattice.global[3];
    const double complex *from = (double complex *)pairs, *weights = (const double complex *)w->coefficients;
    double complex *channels = NEW_ARRAY(double complex, (size_t)s->channels *times);
    for (size_t channel = 0; channel < (size_t)s->channels; channel++)
        for (int term = w->first[channel]; term < w->first[channel + 1]; term++)
            for (size_t t = 0; t < times; t++)
                channels[channel * times + t] += weights[term] * from[(size_t)w->columns[term] * times + t];
    free(pairs);
    return (double *)channels;
}

static quarkd_status conclude(task *t, quarkd_error *err)
{
    const products *s = (products *)t;
    const products_plan *p = &s->plan;
    const round_part part = part_of(s);
    const size_t length = 2 * (size_t)t->lattice.global[3], each = (size_t)part.channels * length;
    const size_t sums =
        (size_t)(s->density.out ? part.momenta * part.channels : s->rows[FIRST].rows * s->rows[SECOND].rows);
    double *all = collect_sums(s, sums), *values = p->keeps_values ? t->values : p->values;
    if (s->density.weights.first && !s->density.out)
        all = weigh_pairs(s, all);
    for (size_t n = 0; n < (size_t)part.momenta && values; n++)
        memcpy(values + (((size_t)part.first_momentum + n) * (size_t)s->channels + (size_t)part.first_channel) * length,
               all + n * each, each * sizeof *all);
    const bool finite = all_finite(all, (size_t)part.momenta * each);
    free(all);
    if (!finite)
        return fail(err, QUARKD_NOT_FINITE, "a spinor holds a NaN or an infinity, or a product of them overflows");
    t->progress = t->round + 1;
    t->done =
        part.first_momentum + part.momenta == p->momentum_count && part.first_channel + part.channels == s->channels;
    if (t->done && p->finish)
        p->finish(t, p->context);
    return QUARKD_OK;
}

/* ---- Setting up ---- */

static const char what[] = "inner products";

static quarkd_status stage_lists(products *s, quarkd_error *err)
{
    const products_plan *p = &s->plan;
    const field_list *const given[LISTS] = {p->first, p->second, p->partner};
    for (int n = 0; n < LISTS && given[n]; n++) {
        s->lists[n] = n && given[n] == p->first ? NULL : given[n];
        if (!s->lists[n]) {
            s->rows[n] = s->rows[FIRST];
            continue;
        }
        TRY(list_stage(&s->task, given[n], p->open_spins, &s->rows[n], err));
        s->rows[n].rows /= p->summed;
    }
    return QUARKD_OK;
}

/* Gives rows of so many complex numbers that follow each other. */
static field_rows rows_in(double *room, int count, size_t length)
{
    field_rows r = {.rows = count};
    for (int n = 0; n < count; n++)
        r.fields[n] = room + 2 * (size_t)n * length;
    return r;
}

static geometry choose_piece(const backend *b, geometry g)
{
    const size_t slice = slice_sites(&g), most = b->launch_bound ? PIECE_SITES_ON_GPU : PIECE_SITES_ON_CPU;
    g.extent[3] = largest_divisor(g.extent[3], 1, (int)(most / slice));
    g.half = (unsigned)((size_t)g.extent[3] * slice / 2);
    return g;
}

static quarkd_status take_diquark(products *s, quarkd_error *err)
{
    const field_list *first = s->plan.first;
    const size_t bytes = local_sites(&s->piece) * first->arrays[0].site_bytes;
    double *room;
    TRY(task_take(&s->task, (size_t)first->count * bytes, what, &room, err));
    s->diquark = rows_in(room, first->count, bytes / sizeof(double complex));
    s->diquark.rows = s->rows[FIRST].rows;
    s->diquark.spin_bits = s->rows[FIRST].spin_bits;
    return QUARKD_OK;
}

static quarkd_status take_densities(products *s, quarkd_error *err)
{
    const geometry *g = &s->task.lattice;
    const size_t sites = local_sites(g);
    s->density = (density_args){.components = s->overlaps.components, s->plan.summed};
    TRY(task_take(&s->task, (size_t)s->channels_in_round * sites * sizeof(double complex), what, &s->density.out, err));
    s->overlaps = (overlap_args){rows_in(s->waves, s->momenta_in_round, slice_sites(g)),
                                 rows_in(s->density.out, s->channels_in_round, sites),
                                 1,
                                 1,
                                 1,
                                 .timeless = true};
    return QUARKD_OK;
}

static quarkd_status take_pinned(products *s, quarkd_error *err)
{
    const products_plan *p = &s->plan;
    const size_t weights = p->weights.values ? aligned(sparse_bytes(&p->weights)) : 0;
    s->matrix_bytes = weights + (p->partner ? sparse_bytes(&p->tensor) : 0);
    TRY(pool_take(&s->task.single.context.device->pinned, s->totals_bytes + s->matrix_bytes, what, &s->task.pinned,
                  err));
    if (!weights)
        return QUARKD_OK;
    if (s->density.out || p->partner)
        TRY(task_take(&s->task, s->matrix_bytes, what, &s->matrices, err));
    char *host = s->task.pinned.data + s->totals_bytes, *on_device = (char *)s->matrices;
    s->density.weights = sparse_pack(&p->weights, host, s->density.out ? on_device : host);
    if (p->partner)
        s->tensor = sparse_pack(&p->tensor, host + weights, on_device + weights);
    return QUARKD_OK;
}

quarkd_status products_create(device *d, const geometry *g, const products_plan *p, task **created, quarkd_error *err)
{
    static const task_type type = {queue, conclude, .without_slot = true};
    TRY(task_create(&type, sizeof(products), d, g, created, err));
    products *s = (products *)*created;
    overlap_args *a = &s->overlaps;
    s->plan = *p;
    TRY(stage_lists(s, err));
    *a = (overlap_args){s->rows[FIRST], s->rows[SECOND], p->open_spins ? 3 : 3 * g->spins, p->summed, g->slices};
    s->channels = p->weights.values ? p->weights.rows : a->first.rows * a->second.rows;
    const bool is_worth_it = p->weights.values || a->components * a->summed * a->slices >= FEWEST_DENSE_PRODUCTS;
    const bool by_densities = p->momentum_count > (p->partner ? 1 : MOST_DIRECT_MOMENTA) && is_worth_it;
    s->channels_in_round = by_densities ? least(s->channels, CHANNELS_AT_A_TIME) : s->channels;
    s->momenta_in_round = by_densities ? least(p->momentum_count, WAVES_AT_A_TIME) : 1;
    TRY(task_take(*created, (size_t)s->momenta_in_round * slice_sites(g) * sizeof(double complex), what, &s->waves,
                  err));
    if (by_densities)
        TRY(take_densities(s, err));
    s->piece = p->partner ? choose_piece(d->backend, *g) : *g;
    if (p->partner)
        TRY(take_diquark(s, err));
    const geometry *covered = covered_at_once(s);
    s->piece_bytes = overlaps_lay_out(d, covered, a);
    s->totals_bytes = aligned(s->piece_bytes * (size_t)(g->extent[3] / covered->extent[3]));
    TRY(task_take(*created, overlaps_room(covered, a), what, &a->sums, err));
    if (p->keeps_values)
        s->task.values = NEW_ARRAY(double, s->task.value_count = 2 * (size_t)p->momentum_count * (size_t)s->channels *
                                                                 (size_t)g->global[3]);
    return take_pinned(s, err);
}
