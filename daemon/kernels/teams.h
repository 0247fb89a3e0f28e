/* A team is TEAM_ITEMS items in a row that work on one thing. On a GPU all of them are members, and share fast memory.
 * On the host the first does everything. */
#pragma once
#include "prelude.h"

#ifdef __CUDACC_RTC__
#define TEAM_MEMBERS TEAM_ITEMS
#define TEAM_MEMORY __shared__
#define TEAM_BARRIER() __syncthreads()
#else
#define TEAM_MEMBERS 1
#define TEAM_MEMORY
#define TEAM_BARRIER() (void)0
#endif

/* Runs over the member's share of the numbers from `first` up to `end`. */
#define EACH_OF_MEMBER(i, member, first, end) \
    for (int i = (first) + (member); i < (end); i += TEAM_MEMBERS) /* NOLINT(bugprone-macro-parentheses) */
