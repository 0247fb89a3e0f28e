/* A client of the shared daemon that speaks the protocol itself, to send what libquarkd never would. */
#pragma once
#include "quarkd.pb-c.h"
#include "support/harness.h"
#include <nng/nng.h>

typedef struct {
    nng_socket socket;
    int side; /* or -1 */
    uint8_t id[16];
    Qd__Reply *reply; /* the last */
} bare_client;

/* It has a session, and no side socket. */
bare_client open_client(void);
void attach_side(bare_client *);
void close_client(bare_client *);

quarkd_status bare_send_bytes(bare_client *, void *bytes, size_t size);
size_t bare_pack(bare_client *, Qd__Request__BodyCase, void *body, uint8_t *bytes);
quarkd_status bare_call(bare_client *, Qd__Request__BodyCase, void *body);
quarkd_status bare_hello(bare_client *, uint32_t lowest, uint32_t highest);

/* It is good until the next call. */
Qd__Submit *one_job(Qd__Job__KindCase, void *body);

/* These return the job's status, and leave its Result in the reply. */
quarkd_status bare_run(bare_client *, Qd__Job__KindCase, void *body);
quarkd_status next_result(bare_client *);

/* These send a request, or one of sample_requests.h, and wait for its job if it has one. */
quarkd_status send_request(bare_client *, const Qd__Request *);
quarkd_status send_sample(bare_client *, int which);
