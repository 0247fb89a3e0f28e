#include "session/holdings.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

void decode_token(const Qd__Token *m, quarkd_token *token)
{
    *token = (quarkd_token){{0}};
    if (!m || m->secret.len != SECRET_BYTES || m->n_local_dims != 4 || m->n_rank_strides != 4)
        return;
    token_contents t = {.sub_grid = m->sub_grid, .site_bytes = m->site_bytes};
    memcpy(t.secret, m->secret.data, sizeof t.secret);
    memcpy(t.local_dims, m->local_dims, sizeof t.local_dims);
    memcpy(t.rank_strides, m->rank_strides, sizeof t.rank_strides);
    memcpy(token, &t, sizeof t);
}

static int compare_handles(const void *a, const void *b)
{
    const uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

static void holding_free(void *h)
{
    region_drop(((holding *)h)->region);
    free(h);
}

static void tell_daemon(quarkd_session *s, uint64_t handle, uint64_t epoch)
{
    connection *c = session_connection(s);
    if (c->epoch == epoch)
        connection_release(c, handle);
    connection_drop(c);
}

quarkd_status holding_add(quarkd_session *s, const job_reply *a, holding model, uint64_t *handle, quarkd_error *err)
{
    holding *h = malloc(sizeof *h);
    if (h) {
        *h = model;
        h->handle = a->result->handle;
        h->epoch = a->epoch;
        h->holders = 1;
        decode_token(a->result->token, &h->token);
    }
    pthread_mutex_lock(&s->lock);
    const bool entered = h && tsearch(h, &s->holdings, compare_handles);
    pthread_mutex_unlock(&s->lock);
    if (!entered) {
        free(h);
        tell_daemon(s, a->result->handle, a->epoch);
        return fail(err, QUARKD_NO_MEMORY, "the client is out of memory");
    }
    region_hold(model.region);
    *handle = a->result->handle;
    return QUARKD_OK;
}

holding *holding_find(quarkd_session *s, uint64_t handle)
{
    holding **found = tfind(&handle, &s->holdings, compare_handles);
    return found ? *found : NULL;
}

void holding_drop(quarkd_session *s, holding *h)
{
    if (--h->holders)
        return;
    tdelete(h, &s->holdings, compare_handles);
    h->next_unheld = s->unheld;
    s->unheld = h;
}

void holdings_flush(quarkd_session *s)
{
    pthread_mutex_lock(&s->lock);
    holding *h = s->unheld;
    s->unheld = NULL;
    pthread_mutex_unlock(&s->lock);
    for (holding *next; h; h = next) {
        next = h->next_unheld;
        tell_daemon(s, h->handle, h->epoch);
        holding_free(h);
    }
}

void holdings_destroy(quarkd_session *s)
{
    tdestroy(s->holdings, holding_free);
    for (holding *h; (h = s->unheld); holding_free(h))
        s->unheld = h->next_unheld;
}

void session_release_handle(quarkd_session *s, uint64_t handle)
{
    if (!handle || check_process(s, NULL))
        return;
    pthread_mutex_lock(&s->lock);
    holding_drop(s, holding_find(s, handle));
    pthread_mutex_unlock(&s->lock);
    holdings_flush(s);
}

void holding_set_links(quarkd_session *s, uint64_t handle, region *links)
{
    pthread_mutex_lock(&s->send_lock);
    pthread_mutex_lock(&s->lock);
    holding *h = holding_find(s, handle);
    h->region = h->region ? h->region : region_hold(links);
    pthread_mutex_unlock(&s->lock);
    pthread_mutex_unlock(&s->send_lock);
}

typedef struct {
    uint64_t handle;
    quarkd_token *token;
} token_request;

static quarkd_status expose(quarkd_session *s, connection *c, void *context, quarkd_error *err)
{
    const token_request *r = context;
    TRY(connection_call(c, REQUEST(ping, PING, EMPTY), 0, 0, NULL, err));
    pthread_mutex_lock(&s->send_lock);
    pthread_mutex_lock(&s->lock);
    holding *h = holding_find(s, r->handle);
    pthread_mutex_unlock(&s->lock);
    const quarkd_status status = holding_restore(s, c, h, true, err);
    pthread_mutex_lock(&s->lock);
    h->exposed |= !status;
    *r->token = h->token;
    pthread_mutex_unlock(&s->lock);
    pthread_mutex_unlock(&s->send_lock);
    return status;
}

quarkd_status holding_token(quarkd_session *s, uint64_t handle, quarkd_token *token, quarkd_error *err)
{
    return session_persist(s, expose, &(token_request){handle, token}, err);
}
