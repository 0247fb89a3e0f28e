/* Opens the device that the settings ask for, and checks that the ranks' devices fit together. */
#pragma once
#include "lattice/device.h"

typedef enum { BACKEND_AUTO, BACKEND_CUDA, BACKEND_CPU } backend_choice;

/* What every rank must be given alike. It is compared as bytes. */
typedef struct {
    comms_settings comms;
    halo_settings halo;
    int tuning, tuning_rank, mps, memory_patience;
    quarkd_deflation deflation;
    gpu_switches gpu;
    device_switches device;
    char profile_base[MAX_NAME];
} common_settings;

typedef struct {
    common_settings common;
    backend_choice backend;
    int device; /* or -1 to go by the rank on the node */
    const char *cache_directory;
    size_t device_mebibytes, pinned_mebibytes, shared_mebibytes, spill_mebibytes; /* 0 for the defaults */
} engine_settings;

/* If it fails on one daemon, it fails on all. */
quarkd_status engine_open_device(const engine_settings *, comms *, device **, quarkd_error *);
