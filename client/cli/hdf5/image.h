/* The functions of quarkctl-hdf5.so. Only one thread may be in them at a time. */
#pragma once
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* Gives the bytes of an HDF5 file with a batch's record, which the caller frees, or NULL. */
char *hdf5_image(const json_t *record, size_t *size);

/* ---- arrays.c. These return false if the file cannot be written. ---- */

typedef struct {
    const char *note; /* a line of text at the very start of the file, which HDF5 ignores */
    int version;      /* this and the rest become attributes */
    const int *dims;
    uint64_t checksum;
    const char *action;
} hdf5_heading;

bool hdf5_begin(const char *path, const hdf5_heading *);

enum { HDF5_MOST_AXES = 6 };
typedef enum { HDF5_INTEGER, HDF5_REAL, HDF5_COMPLEX } hdf5_element;

typedef struct {
    const char *name;
    hdf5_element element;
    int shape[HDF5_MOST_AXES]; /* zeros follow the last axis */
} hdf5_array;

/* Writes `count` entries of the first axis. The part that starts at 0 comes first, and makes the array. */
bool hdf5_put(const char *path, const hdf5_array *, int first, int count, const void *data);

/* Says whether HDF5 opens it, which it does not if the file has been cut short. */
bool hdf5_is_whole(const char *path);
