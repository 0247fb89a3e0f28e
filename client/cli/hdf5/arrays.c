/* Files of large arrays, which are written in parts. */
#include "hdf5/image.h"

#include <hdf5.h>
#include <stdio.h>
#include <string.h>

enum { HEADING_BYTES = 512 };

/* Nothing else has the file while it is written, and some file systems of clusters have no locks. */
static hid_t open_file(const char *path, unsigned flags)
{
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    const hid_t access = H5Pcreate(H5P_FILE_ACCESS), creation = H5Pcreate(H5P_FILE_CREATE);
#if H5_VERSION_GE(1, 10, 7)
    H5Pset_file_locking(access, false, true);
#endif
    H5Pset_userblock(creation, HEADING_BYTES);
    H5Pset_obj_track_times(creation, false);
    const hid_t file = flags == H5F_ACC_TRUNC ? H5Fcreate(path, flags, creation, access) : H5Fopen(path, flags, access);
    H5Pclose(access);
    H5Pclose(creation);
    return file;
}

static bool put_attribute(hid_t file, const char *name, hid_t type, hsize_t count, const void *data)
{
    const hid_t space = H5Screate_simple(count > 1, &count, NULL);
    const hid_t attribute = H5Acreate2(file, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    const bool written = H5Awrite(attribute, type, data) >= 0;
    H5Sclose(space);
    return H5Aclose(attribute) >= 0 && written;
}

bool hdf5_begin(const char *path, const hdf5_heading *h)
{
    const hid_t file = open_file(path, H5F_ACC_TRUNC), text = H5Tcopy(H5T_C_S1);
    H5Tset_size(text, H5T_VARIABLE);
    H5Tset_cset(text, H5T_CSET_UTF8);
    bool whole = put_attribute(file, "version", H5T_NATIVE_INT, 1, &h->version) &&
                 put_attribute(file, "dims", H5T_NATIVE_INT, 4, h->dims) &&
                 put_attribute(file, "checksum", H5T_NATIVE_UINT64, 1, &h->checksum) &&
                 put_attribute(file, "action", text, 1, &h->action);
    H5Tclose(text);
    FILE *start = H5Fclose(file) >= 0 && whole ? fopen(path, "r+e") : NULL;
    whole = start && fprintf(start, "%.*s\n", HEADING_BYTES - 1, h->note) > 0;
    return start && fclose(start) == 0 && whole;
}

static hid_t type_of(hdf5_element element)
{
    if (element != HDF5_COMPLEX)
        return H5Tcopy(element == HDF5_REAL ? H5T_NATIVE_DOUBLE : H5T_NATIVE_INT);
    const hid_t type = H5Tcreate(H5T_COMPOUND, sizeof(double[2]));
    H5Tinsert(type, "r", 0, H5T_NATIVE_DOUBLE);
    H5Tinsert(type, "i", sizeof(double), H5T_NATIVE_DOUBLE);
    return type;
}

bool hdf5_put(const char *path, const hdf5_array *a, int first, int count, const void *data)
{
    hsize_t shape[HDF5_MOST_AXES], start[HDF5_MOST_AXES] = {(hsize_t)first};
    int rank = 0;
    for (; rank < HDF5_MOST_AXES && a->shape[rank]; rank++)
        shape[rank] = (hsize_t)a->shape[rank];
    const hid_t file = open_file(path, H5F_ACC_RDWR), type = type_of(a->element),
                whole = H5Screate_simple(rank, shape, NULL), creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_obj_track_times(creation, false);
    shape[0] = (hsize_t)count;
    const hid_t part = H5Screate_simple(rank, shape, NULL);
    const hid_t set = first ? H5Dopen2(file, a->name, H5P_DEFAULT)
                            : H5Dcreate2(file, a->name, type, whole, H5P_DEFAULT, creation, H5P_DEFAULT);
    bool written = H5Sselect_hyperslab(whole, H5S_SELECT_SET, start, NULL, shape, NULL) >= 0 &&
                   H5Dwrite(set, type, part, whole, H5P_DEFAULT, data) >= 0;
    written = H5Dclose(set) >= 0 && written;
    H5Sclose(part);
    H5Sclose(whole);
    H5Pclose(creation);
    H5Tclose(type);
    return H5Fclose(file) >= 0 && written;
}

bool hdf5_is_whole(const char *path)
{
    return H5Fclose(open_file(path, H5F_ACC_RDONLY)) >= 0;
}
