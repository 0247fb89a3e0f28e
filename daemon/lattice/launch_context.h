/* A launch context says where launches go: a stream, a lattice, and the slots of a table that have a gate open. Vectors
 * are named by their place in a slot's `vector` array, so one launch serves every slot. */
#pragma once
#include "lattice/device.h"

typedef struct {
    device *device;
    stream *stream;
    const geometry *lattice;
    slot *slots;
    int width, gate;
    int parity;        /* the sites of the vectors */
    const slot *model; /* see `launch` */
    bool sparse;
    /* Launches sweep the lattice in turn forwards and backwards, so each starts on what the last left in the cache. */
    bool backwards;
    /* The reduction in progress. */
    unsigned partials;
    int sums;
} launch_context;

launch launch_of(const launch_context *, kernel_id, int precision, const void *args);
void launch_operand(launch *, int position, int vector, int precision);
void launch_option(launch *, int position, int value);

/* Queues the launch. If it has sums, they add to the reduction in progress. */
void launch_queue(launch_context *, launch *);
void launch_over_items(launch_context *, kernel_id, const void *args, size_t items);

/* Finishes the reduction, over blocks and then ranks, and hands the totals to a slot kernel. One sum over the
 * ranks serves every slot. */
void launch_reduction(launch_context *, kernel_id, const void *args);

/* Finishes the reduction into each slot's report, from sum[first] on. */
void report_sums(launch_context *, int first);

/* Edits of the table, in stream order. */
void slot_table_write(launch_context *, int index, const slot *);
void slot_table_edit(launch_context *, slot_edit_kind, int from, int to);

/* Copies the reports of the context's slots to pinned memory. */
void publish_reports(launch_context *, slot_report *reports);
