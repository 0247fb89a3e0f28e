/* Gives every rank's engine the same orders in the same order.
 *
 * Any rank's server may take a client's request. Its orders go to rank 0, which announces all that it has at the start
 * of each turn of the engines' loops, together with its device's progress and its users' charges. The other ranks then
 * run a replica of the job, without the client's buffers. */
#pragma once
#include "engine/order.h"

typedef struct {
    char *data;
    size_t used, room;
} byte_string;

typedef struct {
    progress_news progress;
    charge_news charges;
} turn_news;

typedef struct {
    comms *comms;
    const store *store;
    const operation *const *operations;
    order *sent, **sent_end; /* this rank's, until their turn comes */
    byte_string gathered, turn;
    size_t read;
    struct {
        uint64_t order_bytes;
        turn_news news;
    } announced;
} relay;

void relay_init(relay *, comms *, const store *, const operation *const *);
void relay_destroy(relay *);

/* Sends a list of this rank's orders, and takes ownership of it. */
void relay_send(relay *, order *);

/* Returns true once the next turn has begun; it does not wait for that. Rank 0 begins one if it is `due` or there are
 * orders. It announces the news that it is given, and the other ranks get them there. */
bool relay_begin_turn(relay *, bool due, turn_news *);

/* Gives the turn's next order, which the caller frees, or NULL. Carry out each order before asking for the next. */
order *relay_next(relay *);
