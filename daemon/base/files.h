/* The daemon's own files: its caches and its socket's lock. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

/* Like mkdir -p. */
bool make_directories(const char *path, unsigned mode);

/* Gives the contents with a NUL after them, which the caller frees. It gives NULL if the file cannot be read or is over
 * 64 MiB. */
char *read_whole_file(const char *path, size_t *size);

/* Readers see the old contents or the new, never a part. */
bool replace_file(const char *path, const void *data, size_t size);

/* Returns a descriptor that holds the lock until it is closed or the process dies, so a lock is never stale.
 * Returns -1 with errno set if the lock is not had within the given time. */
int lock_file(const char *path, double patience_seconds);
