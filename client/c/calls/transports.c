#include "calls/fields.h"

#include <stdlib.h>

typedef struct {
    quarkd_transport_checks checks;
    job_reply *done; /* owns the names */
    quarkd_transport_check rows[];
} checks_block;

/* The rows and their pointers lie in one allocation. */
quarkd_status quarkd_transports_check(quarkd_session *s, const int dims[4], quarkd_transport_checks **checks,
                                      quarkd_error *err)
{
    MUST_NOT_BE_NULL(s && dims && checks, err);
    Qd__CheckTransports m = {PROTOBUF_C_MESSAGE_INIT(&qd__check_transports__descriptor), 4, (int32_t *)dims};
    job_reply *done;
    TRY(job_run(s, &JOB(check_transports, CHECK_TRANSPORTS, &m), &done, err));
    const size_t count = done->result->n_transports;
    checks_block *b = malloc(sizeof *b + count * (sizeof *b->rows + sizeof(void *)));
    if (!b) {
        job_reply_free(done);
        return fail(err, QUARKD_NO_MEMORY, "the client is out of memory");
    }
    const quarkd_transport_check **list = (const quarkd_transport_check **)(b->rows + count);
    *b = (checks_block){{count, list}, done};
    for (size_t i = 0; i < count; i++) {
        const Qd__TransportCheck *r = done->result->transports[i];
        b->rows[i] = (quarkd_transport_check){
            r->transport, r->rank, r->neighbour, r->axis, r->intact, r->latency_seconds, r->bytes_per_second};
        list[i] = &b->rows[i];
    }
    *checks = &b->checks;
    return QUARKD_OK;
}

void quarkd_transport_checks_free(quarkd_transport_checks *checks)
{
    if (checks)
        job_reply_free(((checks_block *)checks)->done);
    free(checks);
}
