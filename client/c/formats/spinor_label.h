/* What the library knows of where a spinor's numbers came from. Propagator files keep it. */
#pragma once
#include "contract.h"
#include "quarkd.h"

/* How a source lies on its time slice. All but the first look the same from every site, or from every second one, so
 * their correlators conserve momentum. Propagator files keep these numbers. */
typedef enum {
    SPREAD_NONE = 0,
    SPREAD_WALL = 1,
    SPREAD_CORNERS = 2,
    SPREAD_NOISE = 3,
    SPREAD_VOLUME_NOISE = 4
} source_spread;

typedef struct {
    quarkd_label shown;
    bool is_source;   /* the daemon has made or smeared it, so a solve for it gives a propagator */
    bool is_solution; /* so its boundary is known, and not only assumed */
    source_spread spread;
    int momentum[3]; /* of the source and of every sequential step; a staggered sign counts as half of the extent */
    uint64_t noise;  /* tells one noise vector from another */
    bool linked_spins, one_parity;
    bool open;     /* The quark has open boundaries. It never crosses them, so its sign in time is shown as 1. */
    int only_time; /* It is t + 1 for a source on the time slice t alone, and otherwise 0. Files do not keep it. */
} spinor_label;

#define BLANK_LABEL ((spinor_label){QUARKD_LABEL_INIT})
