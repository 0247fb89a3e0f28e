/* The launch shape of a kernel over sites: what the tuner chooses. It needs no GPU. */
#pragma once
#include "backend.h"

typedef struct {
    int tile[4];   /* sites of one parity in a block; a kernel that is not tiled has {sites, 1, 1, 1} */
    int slab[2];   /* the extents in y and z that are swept through t before the next */
    int slots;     /* in a block, at most */
    int registers; /* the cap of the specialised kernel; 0 for the general one */
    int streaming; /* links and clover terms are marked as read once */
    int shared;    /* KiB of shared memory that a block takes and does not use, so that fewer run at once */
} shape;

typedef struct {
    unsigned blocks, site_blocks; /* of the whole launch, and of one slot */
    unsigned threads, slots;      /* of a block: its x and y */
} grid;

/* The bound on a block's threads that the general variant is compiled with. */
int general_threads(const launch *);

int shape_threads(const launch *, const shape *);
shape shape_default(const launch *, bool wide);
bool shape_is_valid(const launch *, const shape *);
tiling shape_tiling(const launch *, const shape *);

/* Fills in the parts of the frame that depend on the shape. */
grid shape_apply(const launch *, const shape *, frame *);

/* The tuner's candidates. Each returns how many it wrote. */
enum { MAX_CANDIDATES = 256 };
int shape_tile_candidates(const launch *, bool wide, shape *candidates);
int shape_slab_candidates(const launch *, const shape *best, shape *candidates);
int shape_register_candidates(const launch *, const shape *best, shape *candidates);
int shape_shared_candidates(const launch *, const shape *best, shape *candidates);
