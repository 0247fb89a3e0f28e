/* Dense algebra on many vectors at once. A panel is vectors side by side, and the host's matrices lie by columns.
 *
 * Half precision is only for storing a panel. Arithmetic uses its plain form, which is single precision. A panel in
 * another precision is its own plain form. */
#pragma once
#include "lattice/launch_context.h"

typedef double _Complex scalar;

typedef struct {
    char *data;
    size_t stride, pieces;
    int precision;
} panel;

panel panel_of(const geometry *, int parity, int precision, char *data);

static inline panel panel_from(panel p, int first)
{
    p.data += (size_t)first * p.stride;
    return p;
}

/* The memory through which the sums and the coefficients pass. */
typedef struct {
    memory numbers, pinned;
} dense_room;

/* Makes room for overlaps of up to `count` columns of such a panel with `width` others, and for combining them into
 * `outputs` columns. */
quarkd_status dense_room_create(dense_room *, device *, panel, int count, int width, int outputs, quarkd_error *);
void dense_room_destroy(dense_room *, device *);

/* Plain columns: those of a panel, or with `list` any MAX_WIDTH. */
typedef struct {
    int count;
    panel panel;
    void *const *list;
} plain_columns;

/* Queues V^+ W. Once that has run, dense_totals gives it, summed over the ranks; it lasts until the room's next use. */
void dense_overlaps(launch_context *, const dense_room *, panel v, int count, plain_columns w);
scalar *dense_totals(const launch_context *, const dense_room *, int count, int width);

/* Sets C, of `count` rows out of `rows`, while the device is not using the room. */
void dense_set(const dense_room *, panel v, const scalar *c, int rows, int count, int outputs);

/* Queues W = V C for so many pieces of V from `begin`, which is a multiple of GROUP. The first call must send C. */
void dense_send(launch_context *, const dense_room *, panel v, int count, int outputs);
void dense_combine(launch_context *, const dense_room *, panel v, int count, plain_columns w, size_t begin,
                   size_t length);

/* V = W on the same pieces; and W = V. */
void dense_pack(launch_context *, panel v, plain_columns w, size_t begin, size_t length);
void dense_unpack(launch_context *, panel v, plain_columns w);
