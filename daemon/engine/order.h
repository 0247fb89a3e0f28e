/* What a server asks of the engine. Orders take effect in the order that they were given. */
#pragma once
#include "engine/job.h"

typedef enum { ORDER_SUBMIT, ORDER_RELEASE, ORDER_DISCARD, ORDER_CANCEL, ORDER_TERMS, ORDER_STOP } order_kind;

typedef struct order {
    struct order *next;
    order_kind kind;
    int home;        /* the rank whose server gave it */
    job *job;        /* to submit */
    object *object;  /* to release, or to release and never use again; NULL for another rank's buffer */
    uint64_t serial; /* of the job to cancel */
    uid_t uid;       /* whose job or terms */
    terms terms;
} order;
