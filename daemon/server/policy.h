/* What each user may do: the part of the settings that SIGHUP reloads. */
#pragma once
#include "engine/shares.h"
#include <stdio.h>

enum { MAX_SESSIONS = 1024, MAX_USER_JOBS = 65536, DIGEST_BYTES = 32, MIN_TOKEN = 16 };

/* The user of a client that comes over plain TCP without a token. */
#define ANONYMOUS ((uid_t)-2)
#define ANONYMOUS_NAME "anonymous"
#define NO_GROUP ((gid_t)-1)

typedef struct user_limits {
    terms terms;
    int sessions, jobs;
    bool has_token;
    uint8_t token_digest[DIGEST_BYTES];
    uid_t uid;
    struct user_limits *next;
} user_limits;

typedef struct {
    gid_t administrators;
    user_limits everybody, *exceptions;
} policy;

/* Adds a user with the default limits. It gives NULL if the user is there already. */
user_limits *policy_add_user(policy *, uid_t);
void policy_free(policy *);

/* Sets the limits on memory that have not been given. If other users can connect, those leave some for them. */
void policy_complete(policy *, bool shared);

quarkd_status policy_check(const policy *, quarkd_error *);
void policy_print(const policy *, FILE *);

const user_limits *policy_limits(const policy *, uid_t);

/* Gives the user whose token this is, or NULL. */
const user_limits *policy_find_token(const policy *, const char *token);

/* Gives the login name, or else the number. */
void user_name(uid_t, char name[MAX_NAME]);

/* Reads a login name or a number. It returns false for any other text. */
bool user_named(const char *name, uid_t *);
