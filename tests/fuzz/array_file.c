/* The reader of spinors. */
#include "fuzz/fuzz.h"
#include "quarkd.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    double numbers[2 * 2 * 4 * 3];
    quarkd_error err;
    const quarkd_status status = quarkd_array_read(as_file(data, size), 3, (int[]){2, 4, 3}, numbers, &err);
    if (status && status != QUARKD_BAD_FILE)
        abort();
    return 0;
}
