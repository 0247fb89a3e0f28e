#include "base/numa.h"

#include "base/log.h"

#include <hwloc.h>

/* A launcher's binding is kept if it includes no core near the device. */
static bool bind_to(hwloc_topology_t topology, hwloc_obj_t near, hwloc_cpuset_t cores)
{
    if (hwloc_get_cpubind(topology, cores, HWLOC_CPUBIND_PROCESS) != 0 ||
        hwloc_bitmap_and(cores, cores, near->cpuset) != 0 || hwloc_bitmap_iszero(cores) ||
        hwloc_set_cpubind(topology, cores, HWLOC_CPUBIND_PROCESS) != 0)
        return false;
    hwloc_set_membind(topology, near->nodeset, HWLOC_MEMBIND_BIND, HWLOC_MEMBIND_THREAD | HWLOC_MEMBIND_BYNODESET);
    return true;
}

bool bind_near(const char *pci_bus_id)
{
    hwloc_topology_t topology;
    if (hwloc_topology_init(&topology) != 0)
        return false;
    /* These plugins of hwloc would start CUDA and the like, or move this thread from core to core. */
    static const char *const unwanted[] = {"cuda", "nvml", "opencl", "gl", "rsmi", "levelzero", "x86"};
    for (size_t i = 0; i < sizeof unwanted / sizeof *unwanted; i++)
        hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, unwanted[i]);
    hwloc_topology_set_type_filter(topology, HWLOC_OBJ_PCI_DEVICE, HWLOC_TYPE_FILTER_KEEP_ALL);
    hwloc_obj_t gpu = hwloc_topology_load(topology) ? NULL : hwloc_get_pcidev_by_busidstring(topology, pci_bus_id);
    hwloc_obj_t near = gpu ? hwloc_get_non_io_ancestor_obj(topology, gpu) : NULL;
    hwloc_cpuset_t cores = hwloc_bitmap_alloc();
    const bool bound = near && cores && near != hwloc_get_root_obj(topology) && bind_to(topology, near, cores);
    char list[256];
    if (bound && hwloc_bitmap_list_snprintf(list, sizeof list, cores) > 0)
        log_info("bound to the cores %s, near the GPU at %s", list, pci_bus_id);
    else
        log_detail("not bound: of the daemon's cores, none is known to be nearer the GPU at %s", pci_bus_id);
    hwloc_bitmap_free(cores);
    hwloc_topology_destroy(topology);
    return bound;
}
