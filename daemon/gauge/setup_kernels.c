#include "gauge/setup_kernels.h"

#include "lattice/launch_context.h"

static const struct {
    unsigned group;
    kernel_id kernel;
    int sums;
} kernels[] = {
    {SETUP_FIELDS, KERNEL_slot_write},         {SETUP_FIELDS, KERNEL_slot_publish},
    {SETUP_FIELDS, KERNEL_sums_keep},          {SETUP_FIELDS, KERNEL_sums_offer},
    {SETUP_FIELDS, KERNEL_array_box},          {SETUP_FIELDS, KERNEL_links_swap},
    {SETUP_FIELDS, KERNEL_links_import, 2},    {SETUP_FIELDS, KERNEL_links_observe, 2},
    {SETUP_FIELDS, KERNEL_links_identify, 7},  {SETUP_FIELDS, KERNEL_links_differ, 2},
    {SETUP_FIELDS, KERNEL_slot_count},         {SETUP_FIELDS, KERNEL_ranks_meet},
    {SETUP_OPERATOR, KERNEL_links_pack, 1},    {SETUP_OPERATOR, KERNEL_clover_build},
    {SETUP_OPERATOR, KERNEL_clover_invert, 3}, {SETUP_OPERATOR, KERNEL_clover_narrow},
    {SETUP_OPERATOR, KERNEL_array_noise},      {SETUP_OPERATOR, KERNEL_array_compare},
    {SETUP_OPERATOR, KERNEL_links_largest},
};

typedef struct {
    device *device;
    unsigned groups;
} wanted_kernels;

static void queue_each(void *context)
{
    const wanted_kernels *wanted = context;
    const comms alone = comms_single(0);
    const geometry any_lattice = geometry_of((int[]){8, 8, 8, 8}, &alone);
    launch_context l = {wanted->device, .lattice = &any_lattice, .width = 1};
    for (int i = 0; i < COUNT(kernels); i++) {
        launch k = launch_of(&l, kernels[i].kernel, PRECISION_DOUBLE, NULL);
        k.frame.sums = kernels[i].sums;
        const int precisions = kernel_table[k.kernel].each_precision ? PRECISIONS : 1;
        for (; kernels[i].group & wanted->groups && k.precision < precisions; k.precision++)
            launch_queue(&l, &k);
    }
}

bool setup_kernels_are_ready(device *d, unsigned groups)
{
    return device_compile_once(d, PREPARE_COMPILE, groups, queue_each, &(wanted_kernels){d, groups});
}
