#include "command.h"

#include <inttypes.h>

quarkd_status run_status(command *c)
{
    quarkd_daemon_status *s;
    TRY(command_connect(c));
    TRY(quarkd_daemon_status_get(c->session, &s, c->error));
    say(c, "quarkd %s at %s\non %s (%s), up %.0f s\n\n", s->version, s->address, s->device, s->backend,
        s->uptime_seconds);
    report(c, "version", json_text(s->version));
    report(c, "address", json_text(s->address));
    report(c, "backend", json_text(s->backend));
    report(c, "device", json_text(s->device));
    report(c, "uptime_seconds", json_number(s->uptime_seconds));
    for (size_t i = 0; i < s->counter_count; i++) {
        say(c, "%-22s %" PRIu64 "\n", s->counters[i].name, s->counters[i].value);
        report(c, s->counters[i].name, json_integer((json_int_t)s->counters[i].value));
    }
    quarkd_daemon_status_free(s);
    return QUARKD_OK;
}
