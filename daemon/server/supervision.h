/* What the daemon tells systemd. Without NOTIFY_SOCKET it does nothing. */
#pragma once
#include "engine/engine.h"
#include <uv.h>

typedef struct {
    bool active;
    uv_timer_t watchdog;
} supervision;

/* Says that the daemon is ready, and feeds the watchdog for as long as the loop and the engine both move. */
void supervision_begin(supervision *, uv_loop_t *, engine *);

/* Sends a state such as "STOPPING=1". Before supervision_begin it does nothing. */
void supervision_tell(const supervision *, const char *state);
