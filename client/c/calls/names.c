/* Gauge fields by name. On a split grid a name lives in one sub-grid, so each is asked in turn. */
#include "calls/fields.h"

#include <stdio.h>
#include <string.h>

typedef struct {
    Qd__GaugeName message;
    char owner[MAX_NAME + 1];
} name_message;

static void encode_name(const char *text, name_message *m)
{
    const char *slash = strchr(text, '/');
    qd__gauge_name__init(&m->message);
    m->message.name = (char *)(slash ? slash + 1 : text);
    snprintf(m->message.owner = m->owner, sizeof m->owner, "%.*s", slash ? (int)(slash - text) : 0, text);
}

/* Removes the name from every sub-grid except that of the link `spared`. */
static quarkd_status remove_name(quarkd_session *s, const char *name, const quarkd_session *spared, quarkd_error *err)
{
    name_message m;
    quarkd_error cause;
    bool found = spared;
    encode_name(name, &m);
    for (int i = 0; i < s->daemon_count; i++) {
        quarkd_session *link;
        TRY(link_to(s, s->daemons[i].leader, &link, err));
        if (s->daemons[i].leader != i || link == spared)
            continue;
        const quarkd_status status = job_run(link, &JOB(remove_name, REMOVE_NAME, &m.message), NULL, &cause);
        if (status && status != QUARKD_NOT_FOUND)
            return fail(err, status, "%s", cause.message);
        found |= !status;
    }
    return found ? QUARKD_OK : fail(err, QUARKD_NOT_FOUND, "%s", cause.message);
}

quarkd_status quarkd_gauge_remove(quarkd_session *s, const char *name, quarkd_error *err)
{
    MUST_NOT_BE_NULL(s && name, err);
    return remove_name(s, name, NULL, err);
}

quarkd_status quarkd_gauge_name(const quarkd_gauge *u, const char *name, bool published, quarkd_error *err)
{
    MUST_NOT_BE_NULL(u && name, err);
    TRY(check_gauge(u, err));
    Qd__GaugeName m = QD__GAUGE_NAME__INIT;
    m.name = (char *)name;
    m.gauge = u->field.handle;
    m.published = published;
    TRY(job_run(u->field.link, &JOB(name_gauge, NAME_GAUGE, &m), NULL, err));
    return remove_name(u->field.object.session, name, u->field.link, err);
}

quarkd_status quarkd_gauge_open(quarkd_session *s, const char *name, quarkd_gauge **gauge, quarkd_error *err)
{
    MUST_NOT_BE_NULL(s && name && gauge, err);
    name_message m;
    quarkd_gauge *u;
    encode_name(name, &m);
    TRY(gauge_create(s, (int[4]){0}, &u, err));
    quarkd_error cause;
    quarkd_status status = QUARKD_NOT_FOUND;
    for (int i = 0; i < s->daemon_count && status == QUARKD_NOT_FOUND; i++)
        if (s->daemons[i].leader == i && !(status = link_to(s, i, &u->field.link, &cause)))
            status = gauge_run_creation(u, &JOB(open_gauge, OPEN_GAUGE, &m.message), NULL, 0, &cause);
    return gauge_hand_over(u, status ? fail(err, status, "%s", cause.message) : QUARKD_OK, gauge);
}
