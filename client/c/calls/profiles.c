#include "calls/fields.h"

#include <stdlib.h>
#include <string.h>

_Static_assert(sizeof(quarkd_span) == sizeof(trace_span), "spans are copied as they come");

typedef struct {
    quarkd_profile profile;
    job_reply *done; /* owns the names */
    quarkd_profile_row rows[];
} profile_block;

static void read_row(const Qd__ProfileRow *m, quarkd_profile_row *row)
{
    *row = (quarkd_profile_row){m->name, m->kind, m->calls, m->bytes};
    for (size_t i = 0; i < 3 && i < m->n_host_seconds && i < m->n_device_seconds; i++) {
        row->host_seconds[i] = m->host_seconds[i];
        row->device_seconds[i] = m->device_seconds[i];
    }
}

/* The rows, their pointers and the spans lie in one allocation. */
static quarkd_status read_profile(job_reply *done, const quarkd_span *spans, size_t room, quarkd_profile **profile,
                                  quarkd_error *err)
{
    const Qd__Profile *m = done->result->profile;
    if (!m || m->spans > room)
        return fail(err, QUARKD_INVALID, "the daemon's profile is not the one that was asked for");
    profile_block *b = malloc(sizeof *b + m->n_rows * (sizeof *b->rows + sizeof(void *)) + m->spans * sizeof *spans);
    if (!b)
        return fail(err, QUARKD_NO_MEMORY, "the client is out of memory");
    const quarkd_profile_row **list = (const quarkd_profile_row **)(b->rows + m->n_rows);
    quarkd_span *own = (quarkd_span *)(list + m->n_rows);
    *b = (profile_block){{m->seconds, (int)m->ranks, m->n_rows, 0, m->dropped_spans, list, own}, done};
    for (size_t i = 0; i < m->n_rows; i++) {
        read_row(m->rows[i], &b->rows[i]);
        list[i] = &b->rows[i];
    }
    for (size_t i = 0; i < m->spans; i++)
        if (spans[i].row < m->n_rows)
            own[b->profile.span_count++] = spans[i];
    *profile = &b->profile;
    return QUARKD_OK;
}

quarkd_status quarkd_profile_take(quarkd_session *s, double seconds, size_t spans, quarkd_profile **profile,
                                  quarkd_error *err)
{
    MUST_NOT_BE_NULL(s && profile, err);
    if (spans > MAX_SPANS)
        return fail(err, QUARKD_INVALID, "a trace has up to %d spans, not %zu", MAX_SPANS, spans);
    quarkd_spinor *buffer = NULL;
    if (spans)
        TRY(buffer_create(s, spans * sizeof(quarkd_span), &buffer, err));
    Qd__Operand trace = *OUTPUT(buffer ? buffer->field.handle : 0);
    Qd__Observe m = {PROTOBUF_C_MESSAGE_INIT(&qd__observe__descriptor), seconds, buffer ? &trace : NULL,
                     (uint32_t)spans};
    job_reply *done;
    quarkd_status status = job_run(s, &JOB(observe, OBSERVE, &m), &done, err);
    if (!status && (status = read_profile(done, (quarkd_span *)quarkd_spinor_data(buffer), spans, profile, err)))
        job_reply_free(done);
    quarkd_spinor_destroy(buffer);
    return status;
}

void quarkd_profile_free(quarkd_profile *profile)
{
    if (profile)
        job_reply_free(((profile_block *)profile)->done);
    free(profile);
}
