#include "engine/usage.h"

#include "base/heap.h"
#include "engine/spill.h"

#include <string.h>

/* Counts the field, and also writes its row if the rows have been allocated. */
static void add_field(usage_snapshot *v, const object *o, uid_t uid, const naming *name)
{
    if (v->fields) {
        field_row *row = &v->fields[v->field_count];
        *row = (field_row){uid, *name, .bytes = field_size(o), .spilled = o->spilled.data};
        memcpy(row->dims, o->dims, sizeof row->dims);
    }
    v->field_count++;
}

static bool has_name(const store *s, const object *o, uid_t uid)
{
    const field_name *n = s->names;
    while (n && (n->object != o || n->owner->uid != uid))
        n = n->next;
    return n;
}

static void add_fields(usage_snapshot *v, const store *s)
{
    v->field_count = 0;
    for (const field_name *n = s->names; n; n = n->next)
        add_field(v, n->object, n->owner->uid, &n->naming);
    for (const object *o = s->objects[OBJECT_GAUGE]; o; o = o->next)
        for (int i = 0; i < o->owner_count || !i; i++)
            if (!has_name(s, o, o->owners[i]))
                add_field(v, o, o->owners[i], &(naming){""});
}

void usage_update(usage_snapshot *v, const shares *users, const store *s)
{
    if (!v->accounts || v->account_count != users->count) {
        free(v->accounts);
        v->accounts = NEW_ARRAY(account_row, (size_t)(v->account_count = users->count));
    }
    account_row *row = v->accounts;
    for (const account *a = users->accounts; a; a = a->next)
        *row++ = (account_row){a->uid, a->seconds, a->device, a->shared, a->spilled};
    if (v->version == s->version)
        return;
    free(v->fields);
    v->fields = NULL;
    add_fields(v, s);
    v->fields = NEW_ARRAY(field_row, (size_t)v->field_count);
    add_fields(v, s);
    v->version = s->version;
}

static void *duplicate(const void *rows, int count, size_t size)
{
    void *copy = allocate((size_t)count, size);
    return count ? memcpy(copy, rows, (size_t)count * size) : copy;
}

usage_snapshot usage_copy(const usage_snapshot *v)
{
    return (usage_snapshot){duplicate(v->accounts, v->account_count, sizeof *v->accounts),
                            duplicate(v->fields, v->field_count, sizeof *v->fields), v->account_count, v->field_count};
}

void usage_free(usage_snapshot *v)
{
    free(v->accounts);
    free(v->fields);
}
