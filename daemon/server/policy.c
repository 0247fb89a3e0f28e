#include "server/policy.h"

#include "base/heap.h"

#include <mbedtls/md.h>
#include <pwd.h>
#include <string.h>

user_limits *policy_add_user(policy *p, uid_t uid)
{
    user_limits **end = &p->exceptions;
    for (; *end; end = &(*end)->next)
        if ((*end)->uid == uid)
            return NULL;
    *end = memcpy(NEW(user_limits), &p->everybody, sizeof p->everybody);
    (*end)->uid = uid;
    return *end;
}

void policy_free(policy *p)
{
    for (user_limits *u; (u = p->exceptions); free(u))
        p->exceptions = u->next;
}

const user_limits *policy_limits(const policy *p, uid_t uid)
{
    for (const user_limits *u = p->exceptions; u; u = u->next)
        if (u->uid == uid)
            return u;
    return &p->everybody;
}

/* Digests are compared, so the time that it takes tells nothing of a token. */
static const user_limits *find_digest(const policy *p, const uint8_t digest[DIGEST_BYTES])
{
    const user_limits *u = p->exceptions;
    while (u && !(u->has_token && memcmp(u->token_digest, digest, DIGEST_BYTES) == 0))
        u = u->next;
    return u;
}

const user_limits *policy_find_token(const policy *p, const char *token)
{
    uint8_t digest[DIGEST_BYTES];
    if (strlen(token) < MIN_TOKEN ||
        mbedtls_md(mbedtls_md_info_from_type(MBEDTLS_MD_SHA256), (const uint8_t *)token, strlen(token), digest) != 0)
        return NULL;
    return find_digest(p, digest);
}

void user_name(uid_t uid, char name[MAX_NAME])
{
    struct passwd entry, *found = NULL;
    char room[4096];
    getpwuid_r(uid, &entry, room, sizeof room, &found);
    if (uid == ANONYMOUS || (found && found->pw_name[0] && strlen(found->pw_name) < MAX_NAME))
        snprintf(name, MAX_NAME, "%s", uid == ANONYMOUS ? ANONYMOUS_NAME : found->pw_name);
    else
        snprintf(name, MAX_NAME, "%u", (unsigned)uid);
}

bool user_named(const char *name, uid_t *uid)
{
    struct passwd entry, *found = NULL;
    char room[4096], *end;
    getpwnam_r(name, &entry, room, sizeof room, &found);
    const unsigned long number = strtoul(name, &end, 10);
    const bool anonymous = strcmp(name, ANONYMOUS_NAME) == 0;
    *uid = found ? found->pw_uid : anonymous ? ANONYMOUS : (uid_t)number;
    return found || anonymous || (!*end && end != name && number < ANONYMOUS);
}

static void complete_limits(user_limits *u, bool shared)
{
    allowance *sizes[] = {&u->terms.device, &u->terms.shared, &u->terms.spill};
    static const int parts_if_shared[] = {75, 50, 50};
    for (int i = 0; i < COUNT(sizes); i++)
        if (!sizes[i]->mebibytes && !sizes[i]->percent)
            sizes[i]->percent = shared ? parts_if_shared[i] : 100;
}

void policy_complete(policy *p, bool shared)
{
    complete_limits(&p->everybody, shared);
    for (user_limits *u = p->exceptions; u; u = u->next)
        complete_limits(u, shared);
}

quarkd_status policy_check(const policy *p, quarkd_error *err)
{
    for (const user_limits *u = p->exceptions; u; u = u->next) {
        const user_limits *first = u->has_token ? find_digest(p, u->token_digest) : u;
        if (first != u) {
            char one[MAX_NAME], other[MAX_NAME];
            user_name(first->uid, one);
            user_name(u->uid, other);
            return fail(err, QUARKD_INVALID, "the users %s and %s have the same token", one, other);
        }
    }
    return QUARKD_OK;
}

static void print_limits(const char *name, const user_limits *u, FILE *out)
{
    fprintf(out, "%-16s %6g", name, u->terms.weight);
    const allowance *sizes[] = {&u->terms.device, &u->terms.shared, &u->terms.spill};
    for (int i = 0; i < COUNT(sizes); i++) {
        if (sizes[i]->mebibytes)
            fprintf(out, " %7zuMiB", sizes[i]->mebibytes);
        else
            fprintf(out, " %9d%%", sizes[i]->percent);
    }
    fprintf(out, " %8d %6d %7d  %s\n", u->sessions, u->jobs, u->terms.kernels_per_hour, u->has_token ? "yes" : "no");
}

void policy_print(const policy *p, FILE *out)
{
    fputs("USER             WEIGHT     DEVICE     SHARED      SPILL SESSIONS   JOBS KERNELS  TOKEN\n", out);
    print_limits("(default)", &p->everybody, out);
    for (const user_limits *u = p->exceptions; u; u = u->next) {
        char name[MAX_NAME];
        user_name(u->uid, name);
        print_limits(name, u, out);
    }
}
