/* What this process may use of the machine, by its control groups and its affinity mask. A batch system or a service
 * manager sets those. `root` goes before the paths /proc and /sys, and is "" outside the tests. */
#pragma once
#include <stddef.h>

size_t usable_memory(const char *root);
int usable_cores(const char *root);
