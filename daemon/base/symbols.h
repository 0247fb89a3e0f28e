/* Finds the functions of a library that has been opened at run time. */
#pragma once
#include <dlfcn.h>
#include <string.h>

static inline void look_up(void *handle, const char *name, void *function, const char **missing)
{
    void *address = dlsym(handle, name);
    memcpy(function, &address, sizeof address);
    if (!address)
        *missing = name;
}

/* Sets the member of `library` that has this name from `handle`, or else sets `missing`. */
#define LOOK_UP(name) look_up(handle, SYMBOL_TEXT(name), &library->name, &missing);
#define SYMBOL_TEXT(name) #name
