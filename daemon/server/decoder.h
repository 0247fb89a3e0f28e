/* What the parts of job_decode share. */
#pragma once
#include "server/job_decoding.h"

#include <limits.h>

typedef struct {
    session *session;
    job *job;
    quarkd_error *err;
    spinor_shape shape; /* of the spinors that follow */
} decoder;

/* Numbers beyond an int are refused by whoever checks the range. */
static inline int as_int(uint32_t value)
{
    return value > INT_MAX ? INT_MAX : (int)value;
}

/* ---- operand_decoding.c ---- */

quarkd_status decode_dims(decoder *d, size_t count, const int32_t *dims);
quarkd_status decode_shape(decoder *d, const Qd__Shape *m);
/* `array` is NULL, or will point into the object. */
quarkd_status use_object(decoder *d, uint64_t handle, const char *role, bool writes, field_array *array, object **o);
quarkd_status decode_gauge(decoder *d, uint64_t handle);
quarkd_status place_in_buffer(decoder *d, const object *o, uint64_t offset, size_t bytes, const char *role,
                              field_array *array);
quarkd_status decode_links(decoder *d, const Qd__Operand *m, bool fat_and_long, uint32_t phases, bool writes);
quarkd_status decode_momentum_operand(decoder *d, const Qd__Operand *m, bool writes, field_array *array);
quarkd_status decode_spinor(decoder *d, const Qd__Operand *m, const char *role, bool writes, field_array *array);
/* Inputs must survive, so that a request can be sent again. */
quarkd_status check_apart(decoder *d, const field_array *out, const field_array *in, const char *role);

/* ---- operator_decoding.c ---- */

quarkd_status decode_action(decoder *d, const Qd__Action *m, action_parameters *p);
quarkd_status decode_apply(decoder *d, const Qd__Apply *m);
quarkd_status decode_solve(decoder *d, const Qd__Solve *m);
quarkd_status decode_check(decoder *d, const Qd__Solve *m);
quarkd_status decode_space(decoder *d, const Qd__Space *m);
quarkd_status decode_benchmark(decoder *d, const Qd__Benchmark *m);

/* ---- force_decoding.c ---- */

quarkd_status decode_force(decoder *d, const Qd__Force *m);
quarkd_status decode_momentum(decoder *d, const Qd__ChangeMomentum *m);

/* ---- measurement_decoding.c ---- */

quarkd_status decode_sources(decoder *d, const Qd__MakeSources *m);
quarkd_status decode_smear(decoder *d, const Qd__Smear *m);
quarkd_status decode_contract(decoder *d, const Qd__Contract *m);
quarkd_status decode_transform(decoder *d, const Qd__TransformGauge *m);
