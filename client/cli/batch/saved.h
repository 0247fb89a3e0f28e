/* Propagator files that a later unit takes in place of its solves. A file has a key of its own, which hashes only what
 * its numbers depend on. A note in the state under that key gives its name, and what its solves took. */
#pragma once
#include "batch/results.h"

/* Which propagator it is. A sequential source has two for each quark, and only the second of those is ever saved. */
typedef struct {
    const plan *plan;
    const field *field;
    uint64_t checksum;
    const item *item;
    int quark;
    bool sequential;
} propagator_id;

typedef struct {
    long count, iterations;
    double residual;
    int bits; /* of the file that the solutions came from, or 0 */
} solve_totals;

void saved_key(const propagator_id *, int bits, char key[KEY_SIZE]);

/* Gives the words by which the file is recognised. */
enum { INFO_SIZE = 96 };
void saved_info(const propagator_id *, const char *key, char info[INFO_SIZE]);

quarkd_status saved_note(const propagator_id *, int bits, const char *name, const solve_totals *, quarkd_error *);

/* Fills the spinors from a file that can stand for their solves, and gives its path. It returns false if there is none,
 * or if that is damaged. */
bool saved_read(const propagator_id *, quarkd_spinor *const *solutions, char path[PATH_MAX], solve_totals *);

/* Counts the solves of a unit that files will stand for. With `keep` it notes, for a dry run, which of them would stay
 * in place. */
long saved_survey(const plan *, const field *, uint64_t checksum, const item *, bool keep);
