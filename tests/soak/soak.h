/* `make soak`: the measurements of docs/reliability.md. */
#pragma once
#include "support/users.h"

void measure_fairness(void **state);
void measure_small_requests(void **state);
void measure_latency(void **state);
void survive_churn(void **state);

/* One of the churn's processes. */
int run_client(const char *address, int serial);

/* From the environment. */
long setting_or(const char *variable, long fallback);
