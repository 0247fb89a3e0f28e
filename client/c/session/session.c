#include "session/delivery.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MACHINE_ADDRESS "ipc:///run/quarkd/socket"

static const double startup_seconds = 5, private_startup_seconds = 60, default_patience_seconds = 120;

/* nng aborts in a forked child once the parent has used it. This is the library's only state that outlives a
 * session. */
static _Atomic pid_t nng_user;

quarkd_status check_process(const quarkd_session *s, quarkd_error *err)
{
    if (s->pid != getpid())
        return fail(err, QUARKD_INVALID, "libquarkd cannot be used after fork(); start the child with exec or spawn");
    return QUARKD_OK;
}

quarkd_status quarkd_ping(quarkd_session *s, quarkd_error *err)
{
    MUST_NOT_BE_NULL(s, err);
    return session_call(s, REQUEST(ping, PING, EMPTY), 0, NULL, err);
}

/* ---- Connecting ---- */

static quarkd_status note_daemons(quarkd_session *s, const Qd__Welcome *m, quarkd_error *err)
{
    if (!(s->daemons = calloc(m->n_daemons + 1, sizeof *s->daemons)))
        return fail(err, QUARKD_NO_MEMORY, "out of memory for a session");
    s->daemon_count = m->n_daemons ? (int)m->n_daemons : 1;
    for (int i = 0; i < (int)m->n_daemons; i++) {
        struct local_daemon *d = &s->daemons[i];
        snprintf(d->address, sizeof d->address, "%s", m->daemons[i]->address);
        d->sub_grid = m->daemons[i]->sub_grid;
        d->rank = m->daemons[i]->rank;
        while (s->daemons[d->leader].sub_grid != d->sub_grid)
            d->leader++;
        s->is_split |= d->leader != 0;
    }
    s->home = s->daemons[m->suggested % (uint32_t)s->daemon_count].leader;
    return QUARKD_OK;
}

/* Connects to the first address that answers. A refusal from another address is the more useful error, but a daemon may
 * yet start at the first. */
static quarkd_status try_addresses(quarkd_session *s, const char *const *addresses, Qd__Reply **welcome,
                                   quarkd_error *err)
{
    quarkd_status of_first = QUARKD_UNAVAILABLE;
    for (int i = 0; addresses[i]; i++) {
        quarkd_error cause;
        snprintf(s->destination.address, MAX_ADDRESS, "%s", addresses[i]);
        const quarkd_status status = connection_open(&s->destination, 0, &s->connection, welcome, &cause);
        if (!status)
            return QUARKD_OK;
        of_first = i ? of_first : status;
        if (!i || status != QUARKD_UNAVAILABLE)
            describe_error(err, status, "%s", cause.message);
    }
    return of_first;
}

/* The list of addresses ends in NULL. */
static quarkd_status open_first(quarkd_session *s, const char *const *addresses, double seconds, quarkd_error *err)
{
    const double start = clock_seconds();
    Qd__Reply *welcome = NULL;
    quarkd_status status;
    quarkd_error cause = {QUARKD_OK};
    while ((status = try_addresses(s, addresses, &welcome, &cause)) == QUARKD_UNAVAILABLE) {
        const double waited = clock_seconds() - start;
        if (s->daemon.pid && !private_daemon_alive(&s->daemon))
            return fail(err, QUARKD_UNAVAILABLE, "the private daemon did not start; it has printed why");
        if (waited > seconds)
            break;
        usleep(waited < 1 ? 2000 : 50000);
    }
    if (status)
        return fail(err, cause.status == QUARKD_STALLED ? QUARKD_UNAVAILABLE : cause.status, "%s", cause.message);
    s->connection->epoch = 1;
    s->remote = address_is_remote(s->destination.address);
    status = note_daemons(s, welcome->welcome, err);
    qd__reply__free_unpacked(welcome, NULL);
    return status;
}

static const char *from_environment(const char *given, const char *variable)
{
    const char *value = given ? given : getenv(variable);
    return value && (given || *value) ? value : NULL;
}

static quarkd_status choose_patience(quarkd_session *s, double given, quarkd_error *err)
{
    const char *text = given < 0 ? from_environment(NULL, "QUARKD_RECONNECT_SECONDS") : NULL;
    char *end = NULL;
    s->patience_seconds = text ? strtod(text, &end) : given < 0 ? default_patience_seconds : given;
    if (!(s->patience_seconds >= 0) || (end && *end))
        return fail(err, QUARKD_INVALID, "%s must be a number of seconds, from 0",
                    text ? "QUARKD_RECONNECT_SECONDS" : "reconnect_seconds");
    return QUARKD_OK;
}

/* A file may have blank space around the token, and the mark that Windows editors put first. */
static quarkd_status choose_token(char token[MAX_TOKEN], const char *given, quarkd_error *err)
{
    const char *path = given ? NULL : from_environment(NULL, "QUARKD_TOKEN_FILE");
    char text[2 * MAX_TOKEN] = "";
    FILE *file = path ? fopen(path, "re") : NULL;
    if (path && !file)
        return fail(err, QUARKD_IO, "cannot read QUARKD_TOKEN_FILE %.200s: %m", path);
    if (file) {
        size_t length = fread(text, 1, sizeof text - 1, file);
        fclose(file);
        while (length && strchr(" \t\r\n", text[length - 1]))
            text[--length] = 0;
        given = text + (strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
        given += strspn(given, " \t\r\n");
    }
    if (given && snprintf(token, MAX_TOKEN, "%s", given) >= MAX_TOKEN)
        return fail(err, QUARKD_INVALID, "a token has at most %d characters", MAX_TOKEN - 1);
    return QUARKD_OK;
}

static quarkd_status open_as_asked(quarkd_session *s, const quarkd_connection *how, quarkd_error *err)
{
    TRY(choose_patience(s, how->reconnect_seconds, err));
    s->destination.purpose = how->purpose;
    const char *address = from_environment(how->address, "QUARKD_SERVER");
    if (address && address_is_remote(address)) {
        const char *ca_file = from_environment(how->ca_file, "QUARKD_CA_FILE");
        snprintf(s->destination.ca_file, sizeof s->destination.ca_file, "%s", ca_file ? ca_file : "");
        TRY(choose_token(s->destination.token, how->token, err));
    }
    char of_job[MAX_ADDRESS], of_user[MAX_ADDRESS];
    default_address(true, of_job);
    default_address(false, of_user);
    const char *const defaults[] = {of_job, of_user, MACHINE_ADDRESS, NULL};
    return open_first(s, address ? (const char *[]){address, NULL} : defaults + (strcmp(of_job, of_user) == 0),
                      how->start_seconds >= 0 ? how->start_seconds : startup_seconds, err);
}

static quarkd_status session_create(quarkd_session **created, quarkd_error *err)
{
    pid_t first = 0;
    if (!atomic_compare_exchange_strong(&nng_user, &first, getpid()))
        TRY(check_process(&(quarkd_session){.pid = first}, err));
    quarkd_session *s = calloc(1, sizeof *s);
    if (!s)
        return fail(err, QUARKD_NO_MEMORY, "out of memory for a session");
    s->pid = getpid();
    s->pending_end = &s->pending;
    pthread_mutex_init(&s->send_lock, NULL);
    s->routing_lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    pthread_mutex_init(&s->lock, NULL);
    pthread_cond_init(&s->news_taken, NULL);
    *created = s;
    return QUARKD_OK;
}

static quarkd_status hand_over(quarkd_session *s, quarkd_status status, quarkd_session **session)
{
    if (status)
        quarkd_disconnect(s);
    *session = status ? NULL : s;
    return status;
}

quarkd_status quarkd_connect_with(const quarkd_connection *given, quarkd_session **session, quarkd_error *err)
{
    MUST_NOT_BE_NULL(session, err);
    quarkd_connection how = QUARKD_CONNECTION_INIT;
    quarkd_session *s;
    TRY(take_struct(&how, given, AS_RELEASED(quarkd_connection, start_seconds), err));
    TRY(session_create(&s, err));
    return hand_over(s, open_as_asked(s, &how, err), session);
}

quarkd_status quarkd_connect(const char *address, quarkd_session **session, quarkd_error *err)
{
    quarkd_connection how = QUARKD_CONNECTION_INIT;
    how.address = address;
    return quarkd_connect_with(&how, session, err);
}

quarkd_status session_connect_like(const quarkd_session *s, const char *address, quarkd_session **link,
                                   quarkd_error *err)
{
    quarkd_connection how = QUARKD_CONNECTION_INIT;
    how.address = address;
    how.reconnect_seconds = s->patience_seconds;
    how.purpose = s->destination.purpose;
    return quarkd_connect_with(&how, link, err);
}

quarkd_status quarkd_connect_private(const char *program, const char *const *flags, quarkd_session **session,
                                     quarkd_error *err)
{
    MUST_NOT_BE_NULL(session, err);
    quarkd_session *s;
    char address[MAX_ADDRESS];
    TRY(session_create(&s, err));
    quarkd_status status = choose_patience(s, -1, err);
    if (!status)
        status = private_daemon_start(&s->daemon, program ? program : "quarkd", flags, address, err);
    return hand_over(s, status ? status : open_first(s, (const char *[]){address, NULL}, private_startup_seconds, err),
                     session);
}

static void session_destroy(quarkd_session *s)
{
    if (s->connection)
        connection_drop(s->connection);
    private_daemon_stop(&s->daemon);
    for (session_object *c = s->objects, *next; c; c = next) {
        next = c->next;
        if (c->is_job)
            job_free((quarkd_job *)c);
        else
            object_destroy(c);
    }
    holdings_destroy(s);
    if (s->last_news)
        qd__reply__free_unpacked(s->last_news, NULL);
    pthread_cond_destroy(&s->news_taken);
    pthread_mutex_destroy(&s->lock);
    pthread_mutex_destroy(&s->send_lock);
    free(s->daemons);
    free(s);
}

void quarkd_disconnect(quarkd_session *s)
{
    /* In a forked child the connection is the parent's, and its locks may never be released. */
    if (!s || check_process(s, NULL))
        return;
    for (int i = 1; i < s->daemon_count; i++)
        if (s->daemons[i].link)
            session_destroy(s->daemons[i].link);
    session_destroy(s);
}

/* ---- Objects and structs ---- */

quarkd_status object_create(quarkd_session *s, size_t size, void *created, quarkd_error *err)
{
    TRY(check_process(s, err));
    session_object *c = calloc(1, size);
    if (!c)
        return fail(err, QUARKD_NO_MEMORY, "the client is out of memory");
    pthread_mutex_lock(&s->lock);
    *c = (session_object){.next = s->objects, .link = &s->objects, .session = s};
    if (c->next)
        c->next->link = &c->next;
    s->objects = c;
    pthread_mutex_unlock(&s->lock);
    *(session_object **)created = c;
    return QUARKD_OK;
}

void object_destroy(session_object *c)
{
    quarkd_session *s = c->session;
    if (check_process(s, NULL))
        return;
    pthread_mutex_lock(&s->lock);
    if ((*c->link = c->next))
        c->next->link = c->link;
    pthread_mutex_unlock(&s->lock);
    region_drop(c->region);
    for (mirror *m = c->mirrors, *next; m; m = next) {
        next = m->next;
        free(m);
    }
    free(c);
}

quarkd_status take_struct(void *own, const void *given, size_t first_size, const char *name, quarkd_error *err)
{
    if (!given)
        return QUARKD_OK;
    const size_t size = *(const size_t *)given, own_size = *(size_t *)own;
    if (size < first_size || size > own_size)
        return fail(err, QUARKD_INVALID,
                    "the %s has size %zu; start from its initialiser, with this library's quarkd.h", name, size);
    memcpy(own, given, size);
    return QUARKD_OK;
}
