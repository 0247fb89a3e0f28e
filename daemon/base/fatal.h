/* What the daemon says when it cannot go on: its rank, the request in hand, and the stack. */
#pragma once
#include <stdint.h>
#include <sys/types.h>

/* The strings last for good. */
typedef struct {
    const char *kind, *action; /* the second may be NULL */
    uint64_t number;           /* 0 for a batch, which has many users */
    uid_t uid;
    int dims[4];
} request_summary;

/* The calling thread's; its kind is NULL between requests. */
extern _Thread_local request_summary current_request;

/* From then on, a crash reports itself. */
void fatal_watch(void);
void fatal_set_rank(int);

void fatal_report(const char *cause);
