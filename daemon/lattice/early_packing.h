/* On a small lattice, the launch that packs a hop's faces takes half as long as the hop. In a graph that work is given
 * to the kernel before, whose threads each pack their own site. */
#pragma once
#include "launch_list.h"

/* Says whether a launch can take on that work. It is then compiled with OPTION_MAY_PACK. */
bool may_pack_early(const launch *);

/* Removes those packing launches from the list whose work an earlier launch can do. */
void pack_early(launch_list *);
