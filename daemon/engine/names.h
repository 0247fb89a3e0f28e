/* Gauge fields by name. A name belongs to a user, and holds its field until it is removed or the daemon ends. */
#pragma once
#include "engine/store.h"

enum { MAX_USER_NAMES = 256 };

/* A name as a request gives it. The owner's name is never empty. */
typedef struct {
    char name[MAX_NAME], owner[MAX_NAME];
    bool published;  /* every user may open it */
    bool privileged; /* an administrator asks */
} naming;

typedef struct field_name {
    struct field_name *next;
    account *owner;
    naming naming;
    object *object;
} field_name;

/* Names a field. It replaces the account's field of that name. */
quarkd_status name_give(store *, account *, const naming *, object *, quarkd_error *);
quarkd_status name_open(store *, account *, const naming *, object **, quarkd_error *);
quarkd_status name_remove(store *, account *, const naming *, quarkd_error *);
