#include "lattice/graphs.h"

#include "lattice/early_packing.h"

bool device_capture(device *d, stream *s, sequence *run, void *context, captured_sequence *c)
{
    backend *b = d->backend;
    exchanger *x = &d->halo.exchanger;
    if (!b->capture)
        return false;
    if (c->tried && c->moves == x->moves)
        return c->graph;
    device_forget(d, c);
    launch_list list;
    x->recorded = (exchange_counters){0};
    launch_list_record(&list, b, run, context);
    pack_early(&list);
    graph *captured = comms_all(d->comms, !list.is_incomplete) ? b->capture(b, s, &list) : NULL;
    *c = (captured_sequence){captured, true, x->moves, x->recorded};
    launch_list_free(&list);
    return captured;
}

void device_replay(device *d, stream *s, const captured_sequence *c)
{
    exchanger *x = &d->halo.exchanger;
    d->backend->replay(d->backend, s, c->graph);
    channel_forget_steps(channel_of(x, s));
    x->counters.exchanges += c->counted.exchanges;
    x->counters.all_reduces += c->counted.all_reduces;
    for (int t = 0; t < TRANSPORTS; t++)
        x->counters.faces[t] += c->counted.faces[t];
}

void device_forget(device *d, captured_sequence *c)
{
    if (c->graph)
        d->backend->graph_destroy(d->backend, c->graph);
    *c = (captured_sequence){0};
}

/* ---- Timing ---- */

enum { GRAPH_RUNS = 16 };

typedef struct {
    device *device;
    stream *stream;
    sequence *run;
    void *context;
    captured_sequence captured;
} timing;

static void run_for_graph(void *context)
{
    const timing *t = context;
    for (int i = 0; i < GRAPH_RUNS; i++)
        t->run(t->context);
}

/* The host may take part in an exchange, so it is the host's clock that counts. */
static double time_repeats(const timing *t, int repeats)
{
    backend *b = t->device->backend;
    b->finish_all(b);
    comms_all(t->device->comms, true);
    const double start = clock_seconds();
    for (int i = 0; i < repeats; i++) {
        if (t->captured.graph)
            device_replay(t->device, t->stream, &t->captured);
        else
            t->run(t->context);
    }
    b->finish(b, t->stream);
    return (clock_seconds() - start) / repeats / (t->captured.graph ? GRAPH_RUNS : 1);
}

double device_time_here(device *d, stream *s, sequence *run, void *context, double duration)
{
    if (!d->partitioned)
        return d->backend->time(d->backend, s, run, context, duration);
    timing t = {d, s, run, context};
    run(context);
    const double own = time_repeats(&t, 1), once = comms_largest(d->comms, own);
    if (once >= duration)
        return own;
    int repeats = 1 + (int)(duration / (once + 1e-6));
    /* The host cannot launch as fast as a short sequence runs, and a solver would use a graph. */
    if (once < 5e-4 && device_capture(d, s, run_for_graph, &t, &t.captured)) {
        device_replay(d, s, &t.captured);
        repeats = 2 + repeats / GRAPH_RUNS;
    }
    const double seconds = time_repeats(&t, repeats);
    device_forget(d, &t.captured);
    return seconds;
}

double device_time(device *d, stream *s, sequence *run, void *context, double duration)
{
    return comms_largest(d->comms, device_time_here(d, s, run, context, duration));
}
