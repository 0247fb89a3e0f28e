/* The wait of a kernel for another rank, when that rank never answers. On a GPU it ends the process's context, so this
 * program has no other test. */
#include "support/rig.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

enum { BEATS = 30, BEAT_MICROSECONDS = 20000, PATIENCE_BEATS = 15 };

static atomic_int beats;

static void *beat(void *pulse)
{
    for (; beats < BEATS; usleep(BEAT_MICROSECONDS))
        *(volatile unsigned *)pulse = (unsigned)++beats;
    return NULL;
}

static void wait_lasts_as_long_as_the_pulse_and_then_is_a_fault(void **state)
{
    backend *b = rig->backend;
    memory counters = rig_take(sizeof(long_word[4])), pinned;
    OK(pool_take(&rig->pinned, sizeof(channel_notes), "the test", &pinned, &err));
    channel_notes *notes = memset(pinned.data, 0, pinned.bytes);
    long_word *words = (long_word *)counters.data;
    meeting_args a = {
        words,
        words + 1,
        words + 2,
        1,
        {{words + 2, 0, 0}},
        {&notes->pulse, &notes->gave_up, notes->waited, words + 3, 1000ull * BEAT_MICROSECONDS * PATIENCE_BEATS}};
    const launch meeting = {KERNEL_ranks_meet, PRECISION_DOUBLE, .frame.items = TEAM_ITEMS, .args = &a};
    b->gave_up = &notes->gave_up;
    b->launch(b, rig->setup, &meeting);
    b->finish(b, rig->setup);
    OK(device_health(rig, &err));

    a.signals[0].theirs = NULL;
    pthread_t host;
    assert_int_equal(pthread_create(&host, NULL, beat, &notes->pulse), 0);
    b->launch(b, rig->setup, &meeting);
    b->finish(b, rig->setup);
    assert_int_equal(beats, BEATS);
    FAILS(device_health(rig, &err), QUARKD_DEVICE_FAULT, "has given up waiting for another rank");
    pthread_join(host, NULL);
    b->gave_up = NULL;
    pool_give(&rig->memory, &counters);
    pool_give(&rig->pinned, &pinned);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(wait_lasts_as_long_as_the_pulse_and_then_is_a_fault)};
    return RUN_TESTS(tests, rig_start, rig_stop);
}
