/* The accounts and the gauge fields as plain rows, for other threads to read. */
#pragma once
#include "engine/names.h"

typedef struct {
    uid_t uid;
    double seconds;
    quota device, shared, spilled;
} account_row;

/* There is a row for each name, and for each user who holds a field without a name. */
typedef struct {
    uid_t uid;
    naming naming;
    int dims[4];
    size_t bytes; /* on this rank */
    bool spilled;
} field_row;

typedef struct {
    account_row *accounts;
    field_row *fields;
    int account_count, field_count;
    uint64_t version;
} usage_snapshot;

void usage_update(usage_snapshot *, const shares *, const store *);
usage_snapshot usage_copy(const usage_snapshot *);
void usage_free(usage_snapshot *);
