/* A thread that ends the service when a rank falls silent, and spreads a request to stop.
 *
 * Each rank sends a heartbeat to the next. That does not wait for the engine, so a slow rank is not taken for a lost
 * one, and it does not rely on the launcher to notice. */
#pragma once
#include "comms/network.h"

typedef struct watchdog watchdog;

/* Starts the watchdog, and is collective. It gives NULL if the thread cannot be started. */
watchdog *watchdog_create(network *world, int patience_seconds);

/* Makes every other rank get a SIGTERM. */
void watchdog_ask_to_stop(watchdog *);

/* Keeps watching until the previous rank has reached this call too. */
void watchdog_destroy(watchdog *);
