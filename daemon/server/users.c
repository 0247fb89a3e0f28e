#include "server/users.h"

#include "base/heap.h"

static void apply_policy(user *u, const policy *p, engine *e)
{
    u->limits = *policy_limits(p, u->uid);
    engine_set_terms(e, u->uid, &u->limits.terms);
}

user *user_of(user **all, uid_t uid, const policy *p, engine *e)
{
    while (*all && (*all)->uid != uid)
        all = &(*all)->next;
    if (!*all) {
        (*all = NEW(user))->uid = uid;
        user_name(uid, (*all)->name);
        apply_policy(*all, p, e);
    }
    return *all;
}

void users_apply(user *all, const policy *p, engine *e)
{
    for (user *u = all; u; u = u->next)
        apply_policy(u, p, e);
}

void users_free(user *all)
{
    for (user *u; (u = all); free(u))
        all = u->next;
}
