#include "engine/names.h"

#include "base/heap.h"

#include <string.h>

static field_name **find(store *s, const naming *wanted)
{
    field_name **link = &s->names;
    while (*link &&
           (strcmp((*link)->naming.name, wanted->name) != 0 || strcmp((*link)->naming.owner, wanted->owner) != 0))
        link = &(*link)->next;
    return link;
}

static void unlink_name(store *s, field_name **link)
{
    field_name *n = *link;
    *link = n->next;
    n->owner->names--;
    store_release(s, n->object);
    free(n);
    s->version++;
}

/* The message is the same whether the name is absent or private. */
static quarkd_status not_found(const naming *wanted, quarkd_error *err)
{
    return fail(err, QUARKD_NOT_FOUND, "%s has no gauge field named %s that you may use; see quarkctl fields",
                wanted->owner, wanted->name);
}

quarkd_status name_give(store *s, account *a, const naming *wanted, object *o, quarkd_error *err)
{
    field_name **old = find(s, wanted);
    if (*old && (*old)->owner != a)
        return fail(err, QUARKD_DENIED, "another user with the name %s has a field named %s", wanted->owner,
                    wanted->name);
    if (*old)
        unlink_name(s, old);
    if (a->names == MAX_USER_NAMES)
        return fail(err, QUARKD_BUSY, "a user may have %d named fields; remove some", MAX_USER_NAMES);
    field_name *n = NEW(field_name);
    *n = (field_name){s->names, a, *wanted, o};
    s->names = n;
    s->version++;
    a->names++;
    o->holders++;
    return QUARKD_OK;
}

quarkd_status name_open(store *s, account *a, const naming *wanted, object **o, quarkd_error *err)
{
    const field_name *n = *find(s, wanted);
    if (!n || (n->owner != a && !n->naming.published))
        return not_found(wanted, err);
    (*o = n->object)->holders++;
    return QUARKD_OK;
}

quarkd_status name_remove(store *s, account *a, const naming *wanted, quarkd_error *err)
{
    field_name **link = find(s, wanted);
    const bool allowed = *link && ((*link)->owner == a || wanted->privileged);
    if (!allowed && *link && (*link)->naming.published)
        return fail(err, QUARKD_DENIED, "only %s or an administrator may remove %s", wanted->owner, wanted->name);
    if (!allowed)
        return not_found(wanted, err);
    unlink_name(s, link);
    return QUARKD_OK;
}
