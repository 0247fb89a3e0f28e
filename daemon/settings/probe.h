/* quarkd --probe: what this build finds of the machine, for quarkctl doctor. */
#pragma once
#include "settings/settings.h"

/* One line for each check, with tabs between: ok, warning or failed; the topic; the finding; the cure. */
void probe_print(const settings *, FILE *);
