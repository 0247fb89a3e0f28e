/* The reader of the daemon's configuration file. */
#include "fuzz/fuzz.h"
#include "settings/settings.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    settings s;
    quarkd_error err;
    if (settings_read(&s, 3, (char *[]){"quarkd", "--config", (char *)as_file(data, size), NULL}, &err) == QUARKD_OK)
        policy_free(&s.server.policy);
    return 0;
}
