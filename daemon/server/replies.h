/* Encodes and sends replies. */
#pragma once
#include "ops/common/operation.h"
#include "server/session.h"

void reply_send(exchange *, const Qd__Reply *);

#define REPLY(member, KIND, message)                                                                    \
    (&(Qd__Reply){PROTOBUF_C_MESSAGE_INIT(&qd__reply__descriptor), .body_case = QD__REPLY__BODY_##KIND, \
                  .member = (message)})

/* Replies with the error, or with an empty reply if the status is QUARKD_OK. */
void reply_outcome(exchange *, quarkd_status, const quarkd_error *);

void reply_session_ended(exchange *, quarkd_status, const quarkd_error *);

/* `turn` counts the welcomes, so that each suggests the next sub-grid. */
void reply_welcome(exchange *, const session *, const char *node_address, unsigned turn);

/* Answers the session's Wait with its finished jobs, which are then gone, and the progress of the others. */
void reply_news(session *);

void reply_status(exchange *, const engine_status *, const comms *, int sessions, double uptime_seconds);
