/* Sums and merges over all ranks, on a channel.
 *
 * The ranks meet in small groups, step by step, and each gives its values to the others in its group. Groups follow
 * the places in the grid, so the bits of a sum depend neither on the ranks' order nor on the transport. Where the route
 * needs MPI, the host combines instead. */
#pragma once
#include "comms/exchange.h"

/* Gives the control memory that each channel needs for its sums. */
size_t sum_buffer_bytes(const comms *);

/* Says whether ranks combine on the device by this route. */
bool combines_on_device(const exchanger *, route);

/* A kernel on this stream leaves up to MAX_WIDTH * MAX_SUMS numbers at this address. After `ranks_sum` the next kernel
 * finds their sums there. */
double *sum_buffer(exchanger *, stream *);
void ranks_sum(exchanger *, stream *, const geometry *, int count);

/* Each rank gives its own parts of an array on the device, with zeros elsewhere, and gets the whole. Its words have 8
 * bytes. The array at `merge_buffer` needs no host, and the channel must have `merge_room` for it. */
void ranks_merge(exchanger *, stream *, void *array, size_t bytes);
void *merge_buffer(exchanger *, stream *, size_t bytes);
size_t merge_room(const comms *, size_t bytes);
