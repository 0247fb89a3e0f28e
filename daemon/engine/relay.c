#include "engine/relay.h"

#include "base/heap.h"

#include <string.h>

static const job_type *const job_types[] = {
    &buffer_create_job, &array_create_job,    &block_job,          &spinor_copy_job,   &pion_job,    &gauge_find_job,
    &gauge_upload_job,  &gauge_download_job,  &gauge_generate_job, &apply_job,         &solve_job,   &benchmark_job,
    &multi_shift_job,   &name_give_job,       &name_open_job,      &name_remove_job,   &check_job,   &source_job,
    &smear_job,         &contraction_job,     &transform_job,      &device_buffer_job, &reorder_job, &space_job,
    &gauge_force_job,   &staggered_force_job, &momentum_job,       &observe_job};

/* Every rank runs the same program, so structs travel as they are. A job follows its header. */
typedef struct {
    order_kind kind;
    int home, job_type;
    uint64_t number; /* of the object to release, or the serial of the job to cancel */
    uid_t uid;
    terms terms;
} header;

void relay_init(relay *r, comms *c, const store *s)
{
    *r = (relay){.comms = c, .store = s, .sent_end = &r->sent};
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
    while (o->job && h.job_type < COUNT(job_types) - 1 && job_types[h.job_type] != o->job->type)
        h.job_type++;
    memcpy(extend(out, sizeof h), &h, sizeof h);
    if (o->job)
        memcpy(extend(out, JOB_REQUEST_BYTES), o->job, JOB_REQUEST_BYTES);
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

bool relay_begin_turn(relay *r, bool busy)
{
    network *n = r->comms->ranks;
    size_t bytes;
    for (char *letter; (letter = n->collect(n, &bytes)); free(letter))
        memcpy(extend(&r->gathered, bytes), letter, bytes);
    if (n->rank == 0) {
        if (!busy && !r->gathered.used)
            return false;
        const byte_string spare = r->turn;
        r->turn = r->gathered;
        r->gathered = (byte_string){spare.data, 0, spare.room};
        r->announced = r->turn.used;
        while (!n->announce(n, &r->announced))
            continue;
    } else {
        if (!n->announce(n, &r->announced))
            return false;
        r->turn.used = 0;
        if (r->announced)
            extend(&r->turn, r->announced);
    }
    r->read = 0;
    if (r->announced)
        comms_broadcast(r->comms, 0, r->turn.data, r->turn.used);
    return true;
}

static job *replica_of(const relay *r, const header *h, const char *bytes)
{
    job *j = memcpy(NEW(job), bytes, JOB_REQUEST_BYTES);
    j->type = job_types[h->job_type];
    for (struct use *u = j->uses; u < j->uses + j->use_count; u++) {
        u->object = store_numbered(r->store, u->number);
        if (u->array_at)
            ((field_array *)((char *)j + u->array_at))->data = NULL;
        else if (u->object)
            j->gauge = u->object->gauge;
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
    r->read += sizeof h + (h.kind == ORDER_SUBMIT ? JOB_REQUEST_BYTES : 0);
    if (h.home == r->comms->rank) {
        order *own = r->sent;
        if (!(r->sent = own->next))
            r->sent_end = &r->sent;
        return own;
    }
    order *o = NEW(order);
    *o = (order){.kind = h.kind,
                 .home = h.home,
                 .job = h.kind == ORDER_SUBMIT ? replica_of(r, &h, bytes + sizeof h) : NULL,
                 .object =
                     h.kind == ORDER_RELEASE || h.kind == ORDER_DISCARD ? store_numbered(r->store, h.number) : NULL,
                 .serial = h.number,
                 .uid = h.uid,
                 .terms = h.terms};
    return o;
}
