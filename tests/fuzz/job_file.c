/* The reader of a batch's job file. Inputs with a star and a slash are left out, since they might search the machine.
 */
#include "batch/plan.h"
#include "fuzz/fuzz.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (memchr(data, '*', size) && memchr(data, '/', size))
        return -1;
    plan *p;
    quarkd_error err = {QUARKD_OK};
    const quarkd_status status = plan_read(as_file(data, size), &p, &err);
    if (status != err.status || (status && status != QUARKD_INVALID))
        abort();
    plan_destroy(p);
    return 0;
}
