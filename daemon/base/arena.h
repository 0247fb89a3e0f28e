/* Memory for the parts of a reply, which is freed all at once. */
#pragma once
#include "base/heap.h"

typedef struct arena_piece {
    struct arena_piece *next;
    _Alignas(16) char data[];
} * arena;

/* Gives zeroed memory. */
static inline void *arena_take(arena *a, size_t bytes)
{
    struct arena_piece *piece = allocate(1, sizeof *piece + bytes);
    piece->next = *a;
    *a = piece;
    return piece->data;
}

static inline void arena_free(arena *a)
{
    for (struct arena_piece *piece; (piece = *a); free(piece))
        *a = piece->next;
}
