/* Versions, status names, and the daemon's counters. */
#include "enum_names.h"
#include "session/session.h"

#include <stdlib.h>
#include <string.h>

const char *quarkd_version(void)
{
    return QUARKD_VERSION_TEXT;
}

const char *quarkd_status_name(quarkd_status status)
{
    static const char *const names[] = IDENTIFIERS_OF(quarkd_status);
    return (unsigned)status < (unsigned)COUNT(names) ? names[status] : "unknown";
}

typedef struct {
    quarkd_daemon_status status;
    Qd__Reply *reply; /* owns the strings */
    char address[MAX_ADDRESS];
    quarkd_counter counters[];
} status_block;

quarkd_status quarkd_daemon_status_get(quarkd_session *s, quarkd_daemon_status **status, quarkd_error *err)
{
    MUST_NOT_BE_NULL(s && status, err);
    Qd__Reply *reply;
    TRY(session_call(s, REQUEST(status, STATUS, EMPTY), QD__REPLY__BODY_STATUS, &reply, err));
    const Qd__DaemonStatus *m = reply->status;
    status_block *block = malloc(sizeof *block + m->n_counters * sizeof(quarkd_counter));
    if (!block) {
        qd__reply__free_unpacked(reply, NULL);
        return fail(err, QUARKD_NO_MEMORY, "the client is out of memory");
    }
    block->reply = reply;
    memcpy(block->address, s->destination.address, sizeof block->address);
    block->status = (quarkd_daemon_status){block->address,    m->version,    m->backend,     m->device,
                                           m->uptime_seconds, m->n_counters, block->counters};
    for (size_t i = 0; i < m->n_counters; i++)
        block->counters[i] = (quarkd_counter){m->counters[i]->name, m->counters[i]->value};
    *status = &block->status;
    return QUARKD_OK;
}

void quarkd_daemon_status_free(quarkd_daemon_status *status)
{
    if (!status)
        return;
    qd__reply__free_unpacked(((status_block *)status)->reply, NULL);
    free(status);
}
