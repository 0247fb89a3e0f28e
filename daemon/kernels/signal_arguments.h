/* The arguments of the kernels by which ranks wait for each other and combine their values. */
#pragma once
#include "abi.h"

/* A rank waits for up to so many others at a time. */
enum { MAX_PARTNERS = 15, NO_COUNTER = -1 };

typedef unsigned long long long_word;

/* The members of a group each have some words, and each gets their sum as doubles, or their bitwise or. */
typedef struct {
    long_word *values;                 /* this rank's, and then the result */
    const long_word *inbox;            /* [member][word] */
    long_word *outboxes[MAX_PARTNERS]; /* this rank's row in each partner's inbox, or NULL if NVSHMEM fills that */
    unsigned long long words;
    int members, own, adds;
} group_args;

/* A signal is a count of messages, which its sender keeps up to date in the memory of its receiver. */
typedef struct {
    long_word *theirs; /* where this rank stores its count, or NULL if NVSHMEM adds to it */
    int sent, awaited; /* places in the arrays of counters, or NO_COUNTER */
} signal_pair;

/* A wait goes on for as long as the host's pulse does, so a slow rank is not taken for a lost one. */
typedef struct {
    const volatile unsigned *pulse; /* pinned, like the next two */
    int *gave_up;
    long_word *published; /* the nanoseconds of all waits, now and then */
    long_word *waited;    /* the same, always */
    long_word patience;   /* the nanoseconds without a pulse after which it gives up */
} wait_limits;

typedef struct {
    long_word *sent, *awaited;
    const long_word *arrived;
    int count;
    signal_pair signals[MAX_PARTNERS];
    wait_limits limits;
    group_args combined; /* It has no words if there are only signals. */
} meeting_args;

typedef struct {
    long_word *words, seed;
    int *differ; /* pinned: set to 1 if the words are not those of this seed. If it is NULL they are written. */
} pattern_args;
