#include "server/supervision.h"

#include <stdlib.h>
#include <systemd/sd-daemon.h>

static void feed_watchdog(uv_timer_t *timer)
{
    if (engine_is_alive(timer->data))
        sd_notify(0, "WATCHDOG=1");
}

void supervision_begin(supervision *s, uv_loop_t *loop, engine *e)
{
    s->active = true;
    supervision_tell(s, "READY=1");
    /* sd_watchdog_enabled would say no under mpirun, whose pid is the one that systemd names. */
    const char *period = getenv("WATCHDOG_USEC");
    const uint64_t milliseconds = period ? strtoull(period, NULL, 10) / 4000 : 0;
    if (!milliseconds)
        return;
    uv_timer_init(loop, &s->watchdog);
    s->watchdog.data = e;
    uv_timer_start(&s->watchdog, feed_watchdog, milliseconds, milliseconds);
}

void supervision_tell(const supervision *s, const char *state)
{
    if (s->active)
        sd_notify(0, state);
}
