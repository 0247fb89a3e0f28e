/* The requests that look at or act on more than the caller's session. Each replies if it succeeds. */
#pragma once
#include "quarkd.pb-c.h"
#include "server/service.h"

void serve_survey(service *, const session *, exchange *);
quarkd_status serve_cancel(service *, const session *, exchange *, const Qd__Cancel *, quarkd_error *);
quarkd_status serve_drain(service *, const session *, exchange *, quarkd_error *);
