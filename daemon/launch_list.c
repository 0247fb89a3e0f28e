#include "launch_list.h"

#include "base/heap.h"

#include <string.h>

static unsigned record_launch(backend *b, stream *s, const launch *l)
{
    const size_t bytes = l->args ? kernel_table[l->kernel].argument_bytes : 0;
    struct recorded_launch *r = *b->recording->end = allocate(1, sizeof *r + bytes);
    b->recording->end = &r->next;
    r->launch = *l;
    if (bytes)
        r->launch.args = memcpy(r->args, l->args, bytes);
    return b->count_blocks(b, l);
}

static void skip_copy(backend *b, stream *s, void *to, const void *from, size_t bytes)
{
}

static void skip_fill(backend *b, stream *s, void *memory, unsigned char value, size_t bytes)
{
}

static void skip_follow(backend *b, stream *s, stream *leader)
{
}

static void skip_host_step(backend *b, sequence *step, void *context)
{
}

/* The recorder stands in for the back end, and for a profile that may be watching it. */
void launch_list_record(launch_list *list, backend *b, sequence *run, void *context)
{
    const backend real = *b;
    *list = (launch_list){.end = &list->first};
    b->launch = record_launch;
    b->copy = skip_copy;
    b->fill = skip_fill;
    b->follow = skip_follow;
    b->run_on_host = skip_host_step;
    b->profile = NULL;
    b->recording = list;
    run(context);
    *b = real;
}

void launch_list_free(launch_list *list)
{
    for (struct recorded_launch *r; (r = list->first); free(r))
        list->first = r->next;
}

void launch_list_run(const launch_list *list, backend *b, stream *s)
{
    for (const struct recorded_launch *r = list->first; r; r = r->next)
        b->launch(b, s, &r->launch);
}
