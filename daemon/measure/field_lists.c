#include "measure/field_lists.h"

#include <string.h>

_Static_assert((int)LISTED_FIELDS >= (int)MAX_CONTRACTED, "the kernels take as many as the protocol");

/* ---- Lists ---- */

size_t list_staging_bytes(const geometry *g, const field_list *list)
{
    size_t bytes = 0;
    for (const field_array *a = list->arrays; a < list->arrays + list->count; a++)
        bytes += a->place == ARRAY_ON_DEVICE ? 0 : array_bytes(g, a);
    return bytes;
}

quarkd_status list_stage(task *t, const field_list *list, bool open_spins, field_rows *r, quarkd_error *err)
{
    const size_t bytes = list_staging_bytes(&t->lattice, list);
    double *next = NULL;
    if (bytes)
        TRY(task_take(t, bytes, "copies of shared spinors", &next, err));
    r->rows = count_rows(list, open_spins);
    r->spin_bits = open_spins && list->shape.spins == 4 ? 2 : 0;
    for (int i = 0; i < list->count; i++) {
        r->fields[i] = array_target(&list->arrays[i], next);
        if (list->arrays[i].place != ARRAY_ON_DEVICE)
            next += array_bytes(&t->lattice, &list->arrays[i]) / sizeof *next;
    }
    return QUARKD_OK;
}

void list_fetch(launch_context *l, const field_list *list, const field_rows *r)
{
    for (int i = 0; i < list->count; i++)
        array_fetch(l, &list->arrays[i], r->fields[i]);
}

void list_deliver(launch_context *l, const field_list *list, const field_rows *r)
{
    for (int i = 0; i < list->count; i++)
        array_deliver(l, &list->arrays[i], r->fields[i]);
}

/* ---- Matrices ---- */

static int count_groups(const dense_matrices *m)
{
    return (m->rows + m->group - 1) / m->group;
}

/* Rows beyond the last are zero. */
static double complex element(const dense_matrices *m, int which, int row, int column)
{
    return row < m->rows
               ? m->values[((size_t)which * (size_t)m->rows + (size_t)row) * (size_t)m->columns + (size_t)column]
               : 0;
}

static bool has_term(const dense_matrices *m, int group, int column)
{
    for (int which = 0; which < m->count; which++)
        for (int row = group * m->group; row < (group + 1) * m->group; row++)
            if (element(m, which, row, column) != 0)
                return true;
    return false;
}

static int count_terms(const dense_matrices *m)
{
    int terms = 0;
    for (int group = count_groups(m) - 1; group >= 0; group--)
        for (int column = 0; column < m->columns; column++)
            terms += has_term(m, group, column);
    return terms;
}

static size_t index_bytes(const dense_matrices *m, int terms)
{
    return aligned((size_t)(count_groups(m) + 1 + terms) * sizeof(int));
}

static size_t bytes_with(const dense_matrices *m, int terms)
{
    return index_bytes(m, terms) + (size_t)m->count * (size_t)terms * (size_t)m->group * sizeof *m->values;
}

size_t sparse_most_bytes(const dense_matrices *m)
{
    return bytes_with(m, count_groups(m) * m->columns);
}

size_t sparse_bytes(const dense_matrices *m)
{
    return bytes_with(m, count_terms(m));
}

sparse_rows sparse_pack(const dense_matrices *m, char *host, const char *on_device)
{
    const int groups = count_groups(m), terms = count_terms(m);
    int *first = (int *)host, *columns = first + groups + 1, term = 0;
    double complex *coefficients = (double complex *)(host + index_bytes(m, terms));
    for (int group = 0; group < groups; group++) {
        first[group] = term;
        for (int column = 0; column < m->columns; column++) {
            if (!has_term(m, group, column))
                continue;
            for (int n = 0; n < m->count * m->group; n++)
                coefficients[((size_t)(n / m->group) * (size_t)terms + (size_t)term) * (size_t)m->group +
                             (size_t)(n % m->group)] =
                    element(m, n / m->group, group * m->group + n % m->group, column);
            columns[term++] = column;
        }
    }
    first[groups] = terms;
    return (sparse_rows){(const int *)on_device,
                         (const int *)on_device + groups + 1,
                         (const double *)(on_device + index_bytes(m, terms)),
                         groups,
                         terms,
                         m->count};
}

/* ---- Launches ---- */

void combination_queue(launch_context *l, const combine_args *a)
{
    const size_t length = local_sites(l->lattice) * (size_t)l->lattice->slices * (size_t)a->components;
    launch k = launch_of(l, KERNEL_fields_combine, PRECISION_DOUBLE, a);
    k.frame.items = (length + COMBINED_RUN - 1) / COMBINED_RUN * COMBINED_RUN * (size_t)a->matrix.groups;
    launch_option(&k, OPTION_COMPONENTS, a->components);
    launch_queue(l, &k);
}

void diquark_queue(launch_context *l, const field_rows *first, const field_rows *second, const field_rows *out,
                   diquark_args a, size_t sites)
{
    memcpy(a.first, first->fields, sizeof a.first);
    memcpy(a.second, second->fields, sizeof a.second);
    memcpy(a.out, out->fields, sizeof a.out);
    launch_over_items(l, KERNEL_fields_diquark, &a, sites * (size_t)(l->lattice->spins * l->lattice->spins));
}

static int tile_of(const field_rows *r)
{
    return r->rows == 1 ? 1 : r->rows % LARGE_TILE == 0 && !r->spin_bits ? LARGE_TILE : ROW_GROUP;
}

static size_t count_tiles(const geometry *g, const overlap_args *a)
{
    const int high = tile_of(&a->first), wide = tile_of(&a->second);
    return (size_t)((a->first.rows + high - 1) / high) * (size_t)((a->second.rows + wide - 1) / wide) *
           (size_t)g->extent[3];
}

static size_t count_sums(const geometry *g, const overlap_args *a)
{
    return 2 * (size_t)a->first.rows * (size_t)a->second.rows * (size_t)g->extent[3];
}

/* A GPU needs many threads, and neighbouring ones that read neighbouring numbers. */
size_t overlaps_lay_out(const device *d, const geometry *g, overlap_args *a)
{
    const bool on_gpu = d->backend->launch_bound;
    const size_t length = slice_sites(g) * (size_t)a->components;
    a->lanes = on_gpu ? 4 : 1;
    while (a->lanes < 4096 && 8 * (size_t)a->lanes < length && a->lanes * count_tiles(g, a) < (on_gpu ? 1 << 17 : 64))
        a->lanes *= 2;
    return count_sums(g, a) * sizeof(double);
}

size_t overlaps_room(const geometry *g, const overlap_args *a)
{
    return count_sums(g, a) * sizeof(double) * (a->lanes + FOLDED_LANES);
}

void overlaps_queue(task *t, const overlap_args *a)
{
    launch_context *l = &t->single.context;
    launch k = launch_of(l, KERNEL_fields_overlap, PRECISION_DOUBLE, a);
    k.frame.items = count_tiles(&t->lattice, a) * a->lanes;
    launch_option(&k, OPTION_FIRST_TILE, tile_of(&a->first));
    launch_option(&k, OPTION_SECOND_TILE, tile_of(&a->second));
    launch_option(&k, OPTION_WAVE, a->wave != NULL);
    launch_queue(l, &k);
    task_queue_folded_totals(t, a->sums, count_sums(&t->lattice, a), a->lanes);
}
