/* Keeps the daemon near its GPU. */
#pragma once
#include <stdbool.h>

/* Binds every thread to those of its cores that are near this PCI device, and prefers their memory for what the calling
 * thread allocates. It logs what it has done, and returns false if that is nothing. */
bool bind_near(const char *pci_bus_id);
