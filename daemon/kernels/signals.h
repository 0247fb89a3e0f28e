/* The only kernel that waits for other ranks, and the passes that combine their values.
 *
 * That kernel is one team, and it lets the next kernel start only when its wait is over. So waiting takes next to no
 * room on a GPU, and cannot keep out the kernel of another stream that some rank is waiting for. */
#pragma once
#include "teams.h"

#ifdef __CUDACC_RTC__

INLINE void store_signal(long_word *counter, long_word count)
{
    asm volatile("st.release.sys.global.u64 [%0], %1;" ::"l"(counter), "l"(count) : "memory");
}

INLINE long_word load_signal(const long_word *counter)
{
    long_word count;
    asm volatile("ld.acquire.sys.global.u64 %0, [%1];" : "=l"(count) : "l"(counter) : "memory");
    return count;
}

INLINE long_word nanoseconds(void)
{
    long_word now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

#define let_others_run() (void)0

/* This ends every kernel of the process, so nothing is computed from data that never came. */
INLINE void abandon_work(void)
{
    __threadfence_system();
    __trap();
}

#else

#include <sched.h>
#include <time.h>

#define store_signal(counter, count) __atomic_store_n(counter, count, __ATOMIC_RELEASE)
#define load_signal(counter) __atomic_load_n(counter, __ATOMIC_ACQUIRE)
#define let_others_run() sched_yield()
#define abandon_work() (void)0

INLINE long_word nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (long_word)now.tv_sec * 1000000000 + (long_word)now.tv_nsec;
}

#endif

/* The pulse is read once a millisecond. A long gap between two looks counts as a short one, since the waiter itself has
 * been stopped. */
INLINE void await_signal(const long_word *counter, long_word count, const wait_limits *limits)
{
    const long_word interval = 1000000, longest_gap = 20 * interval;
    long_word last_look = nanoseconds(), silence = 0;
    unsigned pulse = 0;
    while (load_signal(counter) < count) {
        let_others_run();
        const long_word gap = nanoseconds() - last_look;
        if (gap < interval)
            continue;
        const unsigned latest = *limits->pulse;
        silence = latest != pulse ? 0 : silence + (gap < longest_gap ? gap : longest_gap);
        pulse = latest;
        last_look += gap;
        if (silence > limits->patience) {
            *limits->gave_up = 1;
            abandon_work();
            return;
        }
    }
}

/* A store to the host delays the end of the kernel, so the total goes there only every 65 microseconds. */
INLINE void count_wait(const wait_limits *limits, long_word before, long_word waited)
{
    *limits->waited = before + waited;
    if ((before + waited) >> 16 != before >> 16)
        *limits->published = before + waited;
}

INLINE void spread_word(const group_args *a, size_t i)
{
    const long_word value = a->values[i];
    for (int partner = 0; partner < a->members - 1; partner++)
        if (a->outboxes[partner])
            a->outboxes[partner][i] = value;
}

/* Every member adds in the same order, and so gets the same bits. */
INLINE void fold_word(const group_args *a, size_t i)
{
    long_word bits = 0;
    double sum = 0;
    UNROLL_FOUR
    for (int member = 0; member < a->members; member++) {
        const long_word value = *(member == a->own ? a->values + i : a->inbox + (size_t)member * a->words + i);
        double number;
        memcpy(&number, &value, sizeof number);
        bits |= value;
        sum += number;
    }
    if (a->adds)
        memcpy(&bits, &sum, sizeof bits);
    a->values[i] = bits;
}

/* Tells the partners that all this rank has written so far is there, and waits until they have said the same. */
KERNEL(ranks_meet, meeting_args)
{
    const int member = (int)at.item, words = (int)a->combined.words;
    if (member >= TEAM_MEMBERS)
        return;
    await_previous_kernel();
    const long_word before = *a->limits.waited;
    EACH_OF_MEMBER (i, member, 0, words)
        spread_word(&a->combined, (size_t)i);
    TEAM_BARRIER();
    const long_word start = nanoseconds();
    long_word counts[TEAM_MEMBERS == 1 ? MAX_PARTNERS : 1] = {0};
    EACH_OF_MEMBER (i, member, 0, a->count) {
        const signal_pair p = a->signals[i];
        const long_word sent = p.sent == NO_COUNTER ? 0 : a->sent[p.sent] + 1;
        counts[i / TEAM_MEMBERS] = p.awaited == NO_COUNTER ? 0 : a->awaited[p.awaited] + 1;
        if (p.theirs)
            store_signal(p.theirs, sent);
        if (sent)
            a->sent[p.sent] = sent;
    }
    EACH_OF_MEMBER (i, member, 0, a->count) {
        const int place = a->signals[i].awaited;
        if (place != NO_COUNTER)
            await_signal(a->arrived + place, a->awaited[place] = counts[i / TEAM_MEMBERS], &a->limits);
    }
    TEAM_BARRIER();
    let_next_kernel_start();
    if (member == 0)
        count_wait(&a->limits, before, nanoseconds() - start);
    EACH_OF_MEMBER (i, member, 0, words)
        fold_word(&a->combined, (size_t)i);
}

/* These go before and after a meeting, for more words than one team should move. An item is a word. */
KERNEL(ranks_spread, group_args)
{
    spread_word(a, at.item);
}

KERNEL(ranks_fold, group_args)
{
    fold_word(a, at.item);
}

/* Writes or checks words that no other seed gives. An item is a word. */
KERNEL(words_pattern, pattern_args)
{
    const long_word expected = (a->seed << 32 | at.item) * 0x9e3779b97f4a7c15ull;
    if (!a->differ)
        a->words[at.item] = expected;
    else if (a->words[at.item] != expected)
        *a->differ = 1;
}
