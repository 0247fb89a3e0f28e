/* The one function of quarkctl-hdf5.so. */
#pragma once
#include <jansson.h>

/* The bytes of an HDF5 file with a batch's record, for free(); or NULL. One thread may call it at a time. */
char *hdf5_image(const json_t *record, size_t *size);
