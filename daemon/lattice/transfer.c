#include "lattice/transfer.h"

#include <string.h>

box whole_lattice(const geometry *g)
{
    box b = {{0}};
    memcpy(b.extent, g->global, sizeof b.extent);
    return b;
}

static int clamped(int value, int highest)
{
    return value < 0 ? 0 : value > highest ? highest : value;
}

/* The part of the box that lies on a rank. Returns false if there is none. */
static bool find_piece(const transfer *t, int rank, box *piece)
{
    const geometry *g = t->context->lattice;
    int sides[4], position[4];
    process_grid(g, sides);
    grid_position(t->context->device->comms->grid.order, sides, rank, position);
    for (int mu = 0; mu < 4; mu++) {
        const int corner = position[mu] * g->extent[mu], first = t->box.origin[mu] - corner;
        piece->origin[mu] = corner + clamped(first, g->extent[mu]);
        piece->extent[mu] = corner + clamped(first + t->box.extent[mu], g->extent[mu]) - piece->origin[mu];
    }
    return count_sites(piece->extent) > 0;
}

/* Counts the piece's rows that come before this row of the whole box. */
static size_t rows_before(const box *whole, const box *piece, size_t row)
{
    size_t before = 0, stride = 1;
    for (int mu = 1; mu < 4; mu++) {
        const int x = whole->origin[mu] - piece->origin[mu] + (int)(row % (size_t)whole->extent[mu]);
        before = stride * (size_t)clamped(x, piece->extent[mu]) + (x >= 0 && x < piece->extent[mu] ? before : 0);
        row /= (size_t)whole->extent[mu];
        stride *= (size_t)piece->extent[mu];
    }
    return before + stride * row;
}

/* The site of the whole at which this row of the piece starts. */
static size_t row_start(const box *whole, const box *piece, size_t row)
{
    size_t number = (size_t)(piece->origin[0] - whole->origin[0]), stride = (size_t)whole->extent[0];
    for (int mu = 1; mu < 4; mu++) {
        number += stride * ((size_t)(piece->origin[mu] - whole->origin[mu]) + row % (size_t)piece->extent[mu]);
        row /= (size_t)piece->extent[mu];
        stride *= (size_t)whole->extent[mu];
    }
    return number + stride * row;
}

/* Some rows of one rank's piece, which pass through the chunk. */
typedef struct {
    box piece;
    size_t first, count, row_bytes;
} row_range;

/* Copies between the chunk and the host's rows, which start at site `skipped` of the box. */
static void copy_on_host(const transfer *t, const row_range *p, char *rows, size_t skipped, bool inward)
{
    for (size_t i = 0; i < p->count; i++) {
        char *row = rows + (row_start(&t->box, &p->piece, p->first + i) - skipped) * t->site_bytes;
        char *packed = t->context->device->chunk.data + i * p->row_bytes;
        memcpy(inward ? packed : row, inward ? row : packed, p->row_bytes);
    }
}

static void copy_on_device(const transfer *t, const row_range *p, bool inward)
{
    launch_context *l = t->context;
    box_args args = {t->array, l->device->chunk.data, .site_chunks = (unsigned)(t->site_bytes / 16),
                     .first_row = p->first, .into_array = inward};
    for (int mu = 0; mu < 4; mu++) {
        args.origin[mu] = p->piece.origin[mu] - l->lattice->origin[mu];
        args.extent[mu] = p->piece.extent[mu];
    }
    launch_over_items(l, KERNEL_array_box, &args, p->count * p->row_bytes / 16);
    l->device->backend->finish(l->device->backend, l->stream);
}

static void move_rows(const transfer *t, const row_range *p, int owner, char *rows, size_t skipped, bool inward)
{
    comms *c = t->context->device->comms;
    char *chunk = t->context->device->chunk.data;
    const int from = inward ? t->home : owner, to = inward ? owner : t->home;
    if (inward && c->rank == t->home)
        copy_on_host(t, p, rows, skipped, true);
    if (!inward && c->rank == owner)
        copy_on_device(t, p, false);
    comms_check_fault(c);
    if (from != to && c->rank == from)
        c->ranks->send(c->ranks, to, chunk, p->count * p->row_bytes);
    if (from != to && c->rank == to)
        c->ranks->receive(c->ranks, from, chunk, p->count * p->row_bytes);
    if (inward && c->rank == owner)
        copy_on_device(t, p, true);
    if (!inward && c->rank == t->home)
        copy_on_host(t, p, rows, skipped, false);
}

typedef struct {
    const transfer *transfer;
    char *rows;
    size_t first, count;
    bool inward;
} movement;

static void move(void *context)
{
    const movement *m = context;
    const transfer *t = m->transfer;
    const device *d = t->context->device;
    for (int owner = 0; owner < d->comms->size; owner++) {
        row_range p;
        if ((d->comms->rank != t->home && d->comms->rank != owner) || !find_piece(t, owner, &p.piece))
            continue;
        p.row_bytes = (size_t)p.piece.extent[0] * t->site_bytes;
        const size_t end = rows_before(&t->box, &p.piece, m->first + m->count), most = d->chunk.bytes / p.row_bytes;
        for (p.first = rows_before(&t->box, &p.piece, m->first); p.first < end; p.first += p.count) {
            p.count = end - p.first < most ? end - p.first : most;
            move_rows(t, &p, owner, m->rows, m->first * (size_t)t->box.extent[0], m->inward);
        }
    }
}

void transfer_move(const transfer *t, char *rows, size_t first, size_t count, bool inward)
{
    backend *b = t->context->device->backend;
    b->run_on_host(b, move, &(movement){t, rows, first, count, inward});
}
