/* What the file of an operation works with: its descriptor, the decoder of its message and the encoder of its result.
 * Everything that a client can get wrong without the device is refused in decoding. */
#pragma once
#include "base/arena.h"
#include "engine/job.h"
#include "quarkd.pb-c.h"

#include <limits.h>
#include <math.h>
#include <string.h>

/* The session that a message comes from, as far as decoding needs it. */
typedef struct requester {
    const comms *comms;
    uid_t uid;
    const char *user;
    bool remote;
    size_t buffer_bytes; /* that its handles name */
    object *(*find)(const struct requester *, uint64_t handle);
    bool (*is_administrator)(const struct requester *);
    /* Takes the descriptor that the client has offered, which stays open as long as the job lives; or gives -1. */
    int (*take_descriptor)(const struct requester *, job *);
} requester;

typedef struct decoder {
    const Qd__Job *message;
    const requester *from;
    quarkd_error *err;
    job *job;
    spinor_shape shape;                  /* of the spinors that follow */
    const char *roles[MAX_JOB_OPERANDS]; /* They name the operands in errors. */
} decoder;

typedef struct encoder {
    job *job;
    Qd__Result *result;
    arena *arena;
    const comms *comms;
    /* Gives NULL for a success. It says why the server has cancelled the job, if it has. */
    Qd__Error *(*error)(const struct encoder *, const quarkd_error *);
} encoder;

/* ---- table.c ---- */

/* The descriptors of all files in daemon/ops, and then NULL. */
extern const operation *const operation_table[];

/* Finds the operation and decodes the message into a new job of `size` bytes. If it gives a job, that is the caller's,
 * after a failure too. */
quarkd_status job_decode(const Qd__Job *, const requester *, size_t size, job **, quarkd_error *);

/* ---- operands.c ---- */

#define REFUSE(d, ...) fail((d)->err, QUARKD_INVALID, __VA_ARGS__)

/* A number beyond an int is refused by whoever checks its range. */
static inline int as_int(uint32_t value)
{
    return value > INT_MAX ? INT_MAX : (int)value;
}

quarkd_status decode_dims(decoder *, size_t count, const int32_t *dims);
quarkd_status decode_shape(decoder *, const Qd__Shape *);

/* Each of these adds an operand to the job. A field_array lies in the request, and gets its address when the job
 * starts. */
quarkd_status decode_object(decoder *, uint64_t handle, const char *role, bool writes, field_array *, object **);
quarkd_status decode_gauge(decoder *, uint64_t handle);
quarkd_status decode_plain_gauge(decoder *, uint64_t handle); /* It refuses fat and long links. */
quarkd_status decode_buffer(decoder *, const Qd__Operand *, size_t bytes, const char *role, bool writes, field_array *);
quarkd_status decode_links(decoder *, const Qd__Operand *, bool fat_and_long, uint32_t phases, bool writes,
                           field_array *);
quarkd_status decode_momentum(decoder *, const Qd__Operand *, bool writes, field_array *);
quarkd_status decode_spinor(decoder *, const Qd__Operand *, const char *role, bool writes, field_array *);

/* These serve as an operation's `need`. They give nothing, the memory that every task with a slot takes, and the room
 * to stage an array on the device. */
size_t needs_nothing(const job *);
size_t needs_a_slot(const job *);
size_t staging_bytes(const job *, const field_array *);

/* ---- Replies ---- */

static inline void *new_message(arena *a, const ProtobufCMessageDescriptor *descriptor)
{
    void *message = arena_take(a, descriptor->sizeof_message);
    protobuf_c_message_init(descriptor, message);
    return message;
}

/* MESSAGE(arena, solve_result) allocates a message with its defaults. The other macro allocates a list of so many. */
#define MESSAGE(arena, name) new_message(arena, &qd__##name##__descriptor)
#define MESSAGE_LIST(arena, count) arena_take(arena, (size_t)(count) * sizeof(void *))
