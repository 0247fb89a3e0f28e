/* State that is computed from a gauge field and cached with it. It is found by everything that it depends on, and can
 * be evicted whenever nobody holds it. */
#pragma once
#include "gauge/gauge_field.h"

typedef struct {
    enum {
        DERIVED_LINKS,
        DERIVED_CLOVER,
        DERIVED_CLOVER_INVERSE,
        DERIVED_FIRST_LEVEL,
        DERIVED_FATTENED,
        DERIVED_FAT_LINKS,
        DERIVED_LONG_LINKS,
        DERIVED_KEPT
    } kind;
    int precision, reals;
    double parameter[13];
} derived_key;

struct derived {
    derived *next;
    gauge_field *gauge;
    derived_key key;
    memory memory;
    int holders;
    uint64_t last_use;
    double singular[2];   /* of an inverse: the sites of each parity that have none */
    double indefinite;    /* of a twisted inverse in double: the blocks that need pivoting */
    double svd_links;     /* of HISQ links: those whose projection took the SVD */
    double scale;         /* of packed links */
    void *kept;           /* for free(): the kept_state that this is the memory of. It keeps its own payer. */
    struct task *builder; /* while the contents are still being computed */
    int fewest_asked;     /* of packed links: the fewest reals that they stand in for */
    bool heritable;       /* When its field is destroyed, it moves to a related field. */
    bool inherited;       /* It has moved so, and was not made for the field that it now hangs on. */
};

/* Each of these returns the state with a hold on it. */
derived *derived_find(gauge_field *, const derived_key *);
quarkd_status derived_create(gauge_field *, const derived_key *, size_t bytes, const char *what, derived **,
                             quarkd_error *);

/* NULL is ignored. */
void derived_release(derived *);
void derived_evict(derived *);

/* Moves the field's heritable state to another. */
void derived_bequeath(gauge_field *, gauge_field *heir);

enum { MAX_HELD = 3 };

/* The derived state that an operator reads. */
typedef struct {
    derived *held[2][MAX_HELD]; /* PRECISE and SLOPPY */
} derived_holds;

/* Takes another hold on the same state. */
derived_holds holds_share(const derived_holds *);
void holds_release(derived_holds *);
