/* Reports why the daemon cannot go on, with its rank, the current request and the stack. */
#pragma once
#include <stdint.h>
#include <sys/types.h>

/* The strings must never be freed. */
typedef struct {
    const char *kind, *action; /* the second may be NULL */
    uint64_t number;           /* 0 for a batch, which has many users */
    uid_t uid;
    int dims[4];
} request_summary;

/* The calling thread's current request. Its kind is NULL between requests. */
extern _Thread_local request_summary current_request;

/* Installs the handlers that report a crash. */
void fatal_watch(void);
void fatal_set_rank(int);

void fatal_report(const char *cause);
