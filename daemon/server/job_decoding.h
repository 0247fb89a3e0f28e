/* From a Job message to a job. Everything that a client can get wrong without the device is refused here. */
#pragma once
#include "quarkd.pb-c.h"
#include "server/session.h"

/* Fills in a zeroed job. */
quarkd_status job_decode(session *, bool privileged, const Qd__Job *, job *, quarkd_error *);
