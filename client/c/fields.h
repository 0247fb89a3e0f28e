/* The client's side of gauge fields and spinors. */
#pragma once
#include "session.h"

struct quarkd_gauge {
    child child;
    uint64_t handle;
    int dims[4];
    double plaquette;
    int sweeps; /* of its chain, if it was generated */
};

/* A shared one is a buffer, with its mapping in `child`. A point source has no handle. */
struct quarkd_spinor {
    child child;
    uint64_t handle;
    int dims[4];
    int site[4], spin, colour;
};

/* A shared buffer of any size, for quarkd_spinor_destroy. */
quarkd_status buffer_create(quarkd_session *, size_t bytes, quarkd_spinor **, quarkd_error *);

typedef struct {
    Qd__Operand operand;
    Qd__Point point;
} operand_message;

/* Checks that the spinor belongs to the session and lies on the lattice. `role` names it. */
quarkd_status encode_spinor(const quarkd_spinor *, const quarkd_session *, const int dims[4], const char *role,
                            operand_message *, quarkd_error *);
