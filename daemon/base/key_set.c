#include "base/key_set.h"

#include <search.h>

static int compare_keys(const void *a, const void *b)
{
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

bool key_set_has(const key_set *s, uint64_t key)
{
    return tfind((void *)(uintptr_t)key, &s->root, compare_keys);
}

void key_set_add(key_set *s, uint64_t key)
{
    tsearch((void *)(uintptr_t)key, &s->root, compare_keys);
}

static void keep_key(void *key)
{
}

void key_set_free(key_set *s)
{
    tdestroy(s->root, keep_key);
}
