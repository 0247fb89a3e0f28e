#include "launch_list.h"

#include "base/heap.h"

#include <string.h>

static struct recorded_launch *add_step(backend *b, stream *s, const void *args, size_t bytes)
{
    struct recorded_launch *r = *b->recording->steps_end = allocate(1, sizeof *r + bytes);
    b->recording->steps_end = &r->next_step;
    r->stream = s;
    if (bytes)
        memcpy(r->args, args, bytes);
    return r;
}

static unsigned record_launch(backend *b, stream *s, const launch *l)
{
    struct recorded_launch *r = add_step(b, s, l->args, l->args ? kernel_table[l->kernel].argument_bytes : 0);
    *b->recording->end = r;
    b->recording->end = &r->next;
    r->launch = *l;
    r->launch.args = l->args ? r->args : NULL;
    return b->count_blocks(b, l);
}

static void record_follow(backend *b, stream *s, stream *leader)
{
    add_step(b, s, NULL, 0)->leader = leader;
}

void queue_foreign_work(backend *b, sequence *work, void *context, size_t context_bytes)
{
    if (b->recording)
        add_step(b, NULL, context, context_bytes)->foreign = work;
    else
        work(context);
}

static void skip_copy(backend *b, stream *s, void *to, const void *from, size_t bytes)
{
    b->recording->is_incomplete = true;
}

static void skip_fill(backend *b, stream *s, void *memory, unsigned char value, size_t bytes)
{
    b->recording->is_incomplete = true;
}

static void skip_host_step(backend *b, sequence *step, void *context)
{
    b->recording->is_incomplete = true;
}

/* The recorder stands in for the back end, and for a profile that may be watching it. */
void launch_list_record(launch_list *list, backend *b, sequence *run, void *context)
{
    *list = (launch_list){.end = &list->first, .steps_end = &list->first_step, .serial = ++b->recordings};
    const backend real = *b;
    b->launch = record_launch;
    b->copy = skip_copy;
    b->fill = skip_fill;
    b->follow = record_follow;
    b->run_on_host = skip_host_step;
    b->profile = NULL;
    b->recording = list;
    run(context);
    *b = real;
}

void launch_list_free(launch_list *list)
{
    for (struct recorded_launch *r; (r = list->first_step); free(r))
        list->first_step = r->next_step;
    list->first = NULL;
}

void launch_list_run(const launch_list *list, backend *b)
{
    for (struct recorded_launch *r = list->first_step; r; r = r->next_step) {
        if (r->foreign)
            r->foreign(r->args);
        else if (r->leader)
            b->follow(b, r->stream, r->leader);
        else if (!r->is_dropped)
            b->launch(b, r->stream, &r->launch);
    }
}
