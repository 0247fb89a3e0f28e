#include "support/rig.h"

#include <stdlib.h>
#include <string.h>

device *rig;
comms rig_comms;

int rig_start(void **state)
{
    const char *name = getenv("QUARKD_BACKEND");
    const backend_settings settings = {.device = -1, .cache_directory = getenv("QUDA_RESOURCE_PATH")};
    backend *b;
    if ((name && strcmp(name, "cpu") == 0) || cuda_backend_create(&settings, &b, &err) != QUARKD_OK) {
        REQUIRE(!name || strcmp(name, "cuda") != 0, "%s", err.message);
        OK(cpu_backend_create(&settings, &b, &err));
    }
    rig_comms = comms_single(0);
    OK(device_create(b, &rig_comms, &(device_settings){.halo.p2p = P2P_ALLOWED}, &rig, &err));
    return 0;
}

int rig_stop(void **state)
{
    device_destroy(rig);
    return 0;
}

void rig_copy(void *to, const void *from, size_t bytes)
{
    rig->backend->copy(rig->backend, rig->setup, to, from, bytes);
    rig->backend->finish(rig->backend, rig->setup);
    OK(device_health(rig, &err));
}

memory rig_take(size_t bytes)
{
    memory m;
    OK(pool_take(&rig->memory, bytes, "the test", &m, &err));
    rig->backend->fill(rig->backend, rig->setup, m.data, 0, bytes);
    rig->backend->finish(rig->backend, rig->setup);
    return m;
}

gauge_field *rig_gauge(const lattice *l)
{
    gauge_field *u;
    memory array = rig_take(l->sites * GAUGE_SITE_BYTES);
    rig_copy(array.data, l->links, array.bytes);
    OK(gauge_field_create(rig, l->dims, 1, &u, &err));
    OK(gauge_field_import(u, (double *)array.data, QUARKD_NO_PHASES, false, &err));
    pool_give(&rig->memory, &array);
    return u;
}
