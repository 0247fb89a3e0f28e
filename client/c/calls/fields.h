/* The client's side of gauge fields, spinors and momenta. */
#pragma once
#include "calls/labels.h"
#include "member_copies.h"
#include "session/routing.h"

enum { MAX_AT_ONCE = 1024 }; /* solves in one call */

struct quarkd_gauge {
    field field;    /* without a handle until its blocks have been written */
    uint64_t links; /* the handle of what the token names */
    bool fat_and_long, open;
    quarkd_phases phases;
    bool in_blocks; /* so no process may be asked to hold all of it */
    double plaquette;
    uint64_t checksum, noise_checksum;
    int sweeps; /* of its chain, if it was generated */
};

/* A shared spinor is a buffer, whose region is in `object`. */
struct quarkd_spinor {
    field field;
    enum { SPINOR_SHARED, SPINOR_RESIDENT, SPINOR_POINT } kind;
    spinor_shape shape; /* zeros for a point, which fits any */
    bool settled;       /* a resident one that may hold more than zeros, and so cannot move to another sub-grid */
    int site[4], slice, spin, colour;
    spinor_label label;
};

struct quarkd_momentum {
    field field;
};

/* ---- momentum.c ---- */

/* Checks that one job can take both the momentum and the gauge field. */
quarkd_status check_momentum(const quarkd_momentum *, const quarkd_gauge *, quarkd_error *);

/* ---- action.c ---- */

typedef struct {
    quarkd_action given;
    Qd__Action message;
    spinor_shape shape;
} action_message;

quarkd_status encode_action(const quarkd_action *, action_message *, quarkd_error *);

/* Encodes the system, and copies the options, which may be NULL. The caller encodes the gauge field. */
quarkd_status encode_system(const quarkd_action *, const quarkd_options *given, quarkd_options *own, action_message *,
                            Qd__System *, quarkd_error *);

/* Gives the shape of the action's spinors. A NULL action gives that of Wilson spinors. */
quarkd_status action_shape(const quarkd_action *, spinor_shape *, quarkd_error *);

/* ---- spinor.c ---- */

/* Has this daemon make a buffer of any size, which is not cleared. Free it with quarkd_spinor_destroy. */
quarkd_status buffer_create(quarkd_session *link, size_t bytes, quarkd_spinor **, quarkd_error *);

quarkd_status create_shared(quarkd_session *, const int dims[4], spinor_shape, quarkd_spinor **, quarkd_error *);

typedef struct {
    Qd__Operand operand;
    Qd__Point point;
    quarkd_spinor *copy; /* made for this job; destroy it once the job has been submitted */
} operand_message;

/* Checks that the spinor belongs to the session, lies on the lattice and has the shape. `role` names it. */
quarkd_status check_spinor(const quarkd_spinor *, const quarkd_session *, const int dims[4], spinor_shape,
                           const char *role, quarkd_error *);

/* Chooses the link that a job with these spinors must or should take, or gives NULL. `guess` may be NULL. */
quarkd_session *link_of_spinors(const quarkd_spinor *out, const quarkd_spinor *in, const quarkd_spinor *guess);

/* Makes the spinor known on the link. */
quarkd_status encode_spinor(const quarkd_spinor *, quarkd_session *link, bool written, operand_message *,
                            quarkd_error *);

/* Encodes an output other than the one that chose the link. */
quarkd_status encode_further_output(const quarkd_spinor *, quarkd_session *link, operand_message *, quarkd_error *);

/* ---- gauge.c ---- */

quarkd_status gauge_create(quarkd_session *, const int dims[4], quarkd_gauge **, quarkd_error *);

/* Creates a field on the same lattice and the same link as `from`. */
quarkd_status gauge_create_beside(const quarkd_gauge *, quarkd_gauge **, quarkd_error *);

/* Runs a job that gives the field its handle. It copies up to `room` of the job's values. */
quarkd_status gauge_run_creation(quarkd_gauge *, Qd__Job *, double *values, size_t room, quarkd_error *);

/* Gives the field to the caller, or after a failure destroys it. */
quarkd_status gauge_hand_over(quarkd_gauge *, quarkd_status, quarkd_gauge **);

/* Transforms a field. `momentum` is NULL unless the transformation is a momentum step. */
quarkd_status gauge_transform(const quarkd_gauge *, const quarkd_transform *, Qd__Operand *momentum, double *values,
                              quarkd_gauge **, quarkd_error *);

quarkd_status check_gauge(const quarkd_gauge *, quarkd_error *);
size_t gauge_links_bytes(const quarkd_gauge *);
void gauge_drop_links(quarkd_gauge *);

/* ---- gauge_upload.c ---- */

/* `links` is the handle of a buffer or of an array of links. */
quarkd_status gauge_upload_from(quarkd_gauge *, uint64_t links, quarkd_error *);

/* Finds or uploads a field whose links `fill` writes into a shared buffer. */
typedef quarkd_status links_writer(const void *context, double *links, quarkd_error *);
quarkd_status gauge_upload_written(quarkd_gauge *, links_writer *fill, const void *context, quarkd_error *);

quarkd_status gauge_handle_on(const quarkd_gauge *, quarkd_session *link, uint64_t *handle, quarkd_error *);

/* ---- gauge_download.c ---- */

/* Downloads the links, or with an action its fat and long links. `svd_links` may be NULL. */
quarkd_status gauge_download_to(const quarkd_gauge *, uint64_t links, Qd__Action *, quarkd_phases, uint64_t *svd_links,
                                quarkd_error *);

/* The caller destroys the buffer, after a failure too. */
quarkd_status gauge_download(const quarkd_gauge *, quarkd_spinor **buffer, quarkd_error *);

/* ---- gauge_blocks.c ---- */

/* Makes an array in the shape of links, on the device that holds the field. */
quarkd_status create_link_array(const field *, holding model, uint64_t *handle, quarkd_error *);

/* ---- layouts.c ---- */

typedef struct {
    quarkd_layout given;
    Qd__Layout message;
} layout_message;

quarkd_status encode_layout(const quarkd_layout *, layout_message *, quarkd_error *);
