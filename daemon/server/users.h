/* The users who have come to this daemon, and what they hold of it. */
#pragma once
#include "engine/engine.h"
#include "server/policy.h"

enum { MAX_USER_HANDLES = 65536 };

typedef struct user {
    struct user *next;
    uid_t uid;
    char name[MAX_NAME];
    user_limits limits;
    int sessions, unfinished, uncollected; /* the last counts unfinished jobs too */
    size_t handles;
    uint64_t solves;
} user;

/* The engine is given a new one's terms. */
user *user_of(user **all, uid_t, const policy *, engine *);
void users_apply(user *all, const policy *, engine *);
void users_free(user *all);
