/* One gauge file reader, which the linker chooses. */
#include "formats/gauge_file.h"
#include "fuzz/fuzz.h"

extern const gauge_format fuzzed_format;

static quarkd_status recognise(const input *in, quarkd_error *err)
{
    return fuzzed_format.recognise(in) ? QUARKD_OK : fail(err, QUARKD_BAD_FILE, "another format");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *path = as_file(data, size);
    quarkd_gauge_file *file;
    quarkd_error err;
    if (input_with(path, recognise, NULL, &err))
        return 0;
    const quarkd_status status = quarkd_gauge_file_read(path, &file, &err);
    if (status && status != QUARKD_BAD_FILE && status != QUARKD_NOT_FINITE)
        abort();
    if (!status)
        quarkd_links_observe(file->dims, file->links, &(double){0}, &(double){0});
    quarkd_gauge_file_free(file);
    return 0;
}
