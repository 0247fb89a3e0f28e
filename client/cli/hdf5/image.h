/* The one function of quarkctl-hdf5.so. */
#pragma once
#include <jansson.h>

/* Gives the bytes of an HDF5 file with a batch's record, which the caller frees, or NULL. Only one thread may call it
 * at a time. */
char *hdf5_image(const json_t *record, size_t *size);
