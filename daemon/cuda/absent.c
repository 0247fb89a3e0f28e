/* Stands for the rest of this folder in a build without the CUDA toolkit's headers. */
#include "backend.h"

quarkd_status cuda_probe_driver(quarkd_error *err)
{
    return fail(err, QUARKD_UNAVAILABLE,
                "this quarkd was built without the CUDA toolkit's headers; set CUDA_HOME and run make again");
}

quarkd_status cuda_probe_compiler(quarkd_error *err)
{
    return cuda_probe_driver(err);
}

quarkd_status cuda_backend_create(const backend_settings *settings, backend **created, quarkd_error *err)
{
    return cuda_probe_driver(err);
}

quarkd_status cuda_probe_card(int device, quarkd_error *err)
{
    return cuda_probe_driver(err);
}
