#include "engine/relay.h"

#include "base/heap.h"

#include <string.h>

/* Every rank runs the same program, so structs travel as they are. A job's summary and request follow its header. */
typedef struct {
    order_kind kind;
    int home;
    uint64_t number; /* of the object to release, or the serial of the job to cancel */
    uid_t uid;
    terms terms;
} header;

void relay_init(relay *r, comms *c, const store *s, const operation *const *operations)
{
    *r = (relay){.comms = c, .operations = operations, .store = s, .sent_end = &r->sent};
}

void relay_destroy(relay *r)
{
    free(r->gathered.data);
    free(r->turn.data);
}

static char *extend(byte_string *s, size_t bytes)
{
    if (s->used + bytes > s->room) {
        char *grown = allocate(s->room = 2 * (s->used + bytes), 1);
        if (s->used)
            memcpy(grown, s->data, s->used);
        free(s->data);
        s->data = grown;
    }
    s->used += bytes;
    return s->data + s->used - bytes;
}

static void encode(const order *o, byte_string *out)
{
    header h = {o->kind, o->home, .number = o->object ? o->object->number : o->serial, o->uid, o->terms};
    memcpy(extend(out, sizeof h), &h, sizeof h);
    if (o->job) {
        const size_t bytes = o->job->operation->request_bytes;
        memcpy(extend(out, sizeof(job_summary)), &o->job->summary, sizeof(job_summary));
        memcpy(extend(out, bytes), o->job->request, bytes);
    }
}

void relay_send(relay *r, order *orders)
{
    for (*r->sent_end = orders; *r->sent_end; r->sent_end = &(*r->sent_end)->next)
        encode(*r->sent_end, &r->gathered);
    if (r->comms->rank && r->gathered.used) {
        r->comms->ranks->post(r->comms->ranks, 0, r->gathered.data, r->gathered.used);
        r->gathered.used = 0;
    }
}

bool relay_begin_turn(relay *r, bool due, turn_news *news)
{
    comms_check_fault(r->comms);
    network *n = r->comms->ranks;
    size_t bytes;
    for (char *letter; (letter = n->collect(n, &bytes)); free(letter))
        memcpy(extend(&r->gathered, bytes), letter, bytes);
    if (n->rank == 0) {
        if (!due && !r->gathered.used)
            return false;
        const byte_string spare = r->turn;
        r->turn = r->gathered;
        r->gathered = (byte_string){spare.data, 0, spare.room};
        r->announced.order_bytes = r->turn.used;
        r->announced.news = *news;
        while (!n->announce(n, &r->announced, sizeof r->announced))
            continue;
    } else {
        if (!n->announce(n, &r->announced, sizeof r->announced))
            return false;
        r->turn.used = 0;
        if (r->announced.order_bytes)
            extend(&r->turn, r->announced.order_bytes);
        *news = r->announced.news;
    }
    r->read = 0;
    if (r->turn.used)
        comms_broadcast(r->comms, 0, r->turn.data, r->turn.used);
    return true;
}

static job *replica_of(const relay *r, const job_summary *summary, const char *request)
{
    job *j = job_create(r->operations[summary->operation], sizeof *j);
    j->summary = *summary;
    memcpy(j->request, request, j->operation->request_bytes);
    for (int i = 0; i < summary->operand_count; i++) {
        const object *o = j->uses[i].object = store_numbered(r->store, summary->operands[i].number);
        j->gauge = o && o->gauge ? o->gauge : j->gauge;
    }
    return j;
}

order *relay_next(relay *r)
{
    if (r->read == r->turn.used)
        return NULL;
    header h;
    const char *bytes = r->turn.data + r->read;
    memcpy(&h, bytes, sizeof h);
    r->read += sizeof h;
    job_summary summary;
    if (h.kind == ORDER_SUBMIT) {
        memcpy(&summary, bytes + sizeof h, sizeof summary);
        r->read += sizeof summary + r->operations[summary.operation]->request_bytes;
    }
    if (h.home == r->comms->rank) {
        order *own = r->sent;
        if (!(r->sent = own->next))
            r->sent_end = &r->sent;
        return own;
    }
    order *o = NEW(order);
    *o = (order){.kind = h.kind,
                 .home = h.home,
                 .job = h.kind == ORDER_SUBMIT ? replica_of(r, &summary, bytes + sizeof h + sizeof summary) : NULL,
                 .object =
                     h.kind == ORDER_RELEASE || h.kind == ORDER_DISCARD ? store_numbered(r->store, h.number) : NULL,
                 .serial = h.number,
                 .uid = h.uid,
                 .terms = h.terms};
    return o;
}
