/* Fills the border of a link field from the neighbouring ranks. */
#pragma once
#include "lattice/launch_context.h"

/* The room that halo_reserve must have made, to swap so many layers. */
size_t border_room(const link_field *, int depth);

/* Call these after the links of these directions have been written. */
enum { ALL_DIRECTIONS = 15 };
void share_border(const link_field *, launch_context *, int directions);

/* Long links are needed three layers behind the block, along their own direction, and nowhere ahead. The third layer
 * wraps around into the border ahead. */
enum { LONG_DEPTH = 3 };
void share_long_border(const link_field *, launch_context *);
