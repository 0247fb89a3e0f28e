/* Binds as the daemon would for a GPU at this PCI address, and prints the number of cores that are left. */
#include "base/numa.h"

#include <sched.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    cpu_set_t cores;
    bind_near(argv[argc - 1]);
    return sched_getaffinity(0, sizeof cores, &cores) != 0 || printf("%d\n", CPU_COUNT(&cores)) < 0;
}
