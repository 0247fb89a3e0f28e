/* A job's own copy of its message, and its holds on the handles in that. */
#include "session/delivery.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_OPERANDS = MAX_CONTRACTED + MAX_SHIFTS + 4 };

typedef struct {
    struct {
        uint64_t handle;
        bool written;
    } list[MAX_OPERANDS];
    int count;
} handles;

static void add(handles *all, uint64_t handle, bool written)
{
    all->list[all->count].handle = handle;
    all->list[all->count].written = written;
    all->count += handle != 0;
}

static bool is_handle(const ProtobufCFieldDescriptor *f)
{
    return f->type == PROTOBUF_C_TYPE_UINT64 &&
           (!strcmp(f->name, "gauge") || !strcmp(f->name, "from") || !strcmp(f->name, "field"));
}

/* Walks the message by its descriptor. quarkd.proto says how a job names its handles. */
static void list_handles(handles *all, const ProtobufCMessage *m) /* NOLINT(misc-no-recursion) */
{
    const ProtobufCMessageDescriptor *d = m->descriptor;
    if (d == &qd__operand__descriptor) {
        add(all, ((const Qd__Operand *)m)->handle, ((const Qd__Operand *)m)->is_output);
        return;
    }
    for (const ProtobufCFieldDescriptor *f = d->fields; f < d->fields + d->n_fields; f++) {
        const void *member = (const char *)m + f->offset, *quantifier = (const char *)m + f->quantifier_offset;
        if (is_handle(f))
            add(all, *(const uint64_t *)member, false);
        if (f->type != PROTOBUF_C_TYPE_MESSAGE ||
            (f->flags & PROTOBUF_C_FIELD_FLAG_ONEOF && *(const uint32_t *)quantifier != f->id))
            continue;
        const bool repeated = f->label == PROTOBUF_C_LABEL_REPEATED;
        const ProtobufCMessage *const *parts = repeated ? *(const ProtobufCMessage *const *const *)member : member;
        for (size_t i = 0; i < (repeated ? *(const size_t *)quantifier : parts[0] != NULL); i++)
            list_handles(all, parts[i]);
    }
}

static Qd__Job *copy_message(const Qd__Job *m)
{
    uint8_t *packed = malloc(qd__job__get_packed_size(m) + 1);
    Qd__Job *copy = packed ? qd__job__unpack(NULL, qd__job__pack(m, packed), packed) : NULL;
    free(packed);
    return copy;
}

quarkd_status job_create(quarkd_session *s, const Qd__Job *m, job_extras extras, quarkd_job **created,
                         quarkd_error *err)
{
    handles all = {.count = 0};
    quarkd_job *j;
    list_handles(&all, &m->base);
    TRY(object_create(s, sizeof *j + (size_t)all.count * sizeof(job_operand), &j, err));
    j->object.is_job = true;
    j->operands = (job_operand *)(j + 1);
    j->offered = extras.offered;
    j->expires_at = m->deadline_seconds > 0 ? clock_seconds() + m->deadline_seconds : 0;
    if (!(j->message = copy_message(m))) {
        job_free(j);
        return fail(err, QUARKD_NO_MEMORY, "the client is out of memory");
    }
    pthread_mutex_lock(&s->lock);
    for (int i = 0; i < all.count; i++) {
        holding *h = holding_find(s, all.list[i].handle);
        if (h) {
            const bool written = all.list[i].written || h->handle == extras.written;
            h->holders++;
            h->readers += !written;
            j->operands[j->operand_count++] = (job_operand){h, written, .after_writer = h->writers, h->writes_begun};
            h->writers += written;
            h->writes_begun += written;
        }
    }
    pthread_mutex_unlock(&s->lock);
    *created = j;
    return QUARKD_OK;
}

bool result_has_outputs(const Qd__Result *r)
{
    return !r->error || r->n_parts || (r->solve && r->solve->has_solution);
}

void job_drop_operands(quarkd_job *j, const Qd__Result *done)
{
    for (; j->operand_count; j->operand_count--) {
        const job_operand *o = &j->operands[j->operand_count - 1];
        if (o->written && done && result_has_outputs(done)) {
            o->holding->written = true;
            o->holding->lost &= done->solve && !done->solve->has_solution;
        }
        o->holding->readers -= !o->written;
        o->holding->writers -= o->written;
        o->holding->pushed &= o->holding->readers && !o->written;
        holding_drop(j->object.session, o->holding);
    }
}

void job_free(quarkd_job *j)
{
    quarkd_session *s = j->object.session;
    pthread_mutex_lock(&s->lock);
    job_drop_operands(j, NULL);
    pthread_mutex_unlock(&s->lock);
    if (j->message)
        qd__job__free_unpacked(j->message, NULL);
    if (j->reply)
        job_reply_free(j->reply);
    object_destroy(&j->object);
}
