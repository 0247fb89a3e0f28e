/* The users who have come to this daemon, and what they hold of it. */
#pragma once
#include "engine/engine.h"
#include "server/policy.h"

enum { MAX_USER_HANDLES = 65536, SPARE_SESSIONS = 8 };

typedef struct user {
    struct user *next;
    uid_t uid;
    char name[MAX_NAME];
    user_limits limits;
    int sessions, unfinished, uncollected; /* the last counts unfinished jobs too */
    int spare_sessions;                    /* which `sessions` does not count */
    size_t handles;
    uint64_t solves;
} user;

/* Finds or creates a user. The engine is given the terms of a new one. */
user *user_of(user **all, uid_t, const policy *, engine *);
void users_apply(user *all, const policy *, engine *);
void users_free(user *all);
