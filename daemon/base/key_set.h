/* A set of 64-bit keys, which only grows. A zeroed one is empty. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    void *root;
} key_set;

bool key_set_has(const key_set *, uint64_t key);
void key_set_add(key_set *, uint64_t key);
void key_set_free(key_set *);
