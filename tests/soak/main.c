#include "soak/soak.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

long setting_or(const char *variable, long fallback)
{
    const char *text = getenv(variable);
    return text && *text ? strtol(text, NULL, 10) : fallback;
}

int main(int argc, char **argv)
{
    if (argc == 3)
        return run_client(argv[1], (int)strtol(argv[2], NULL, 10));
    if (geteuid() != 0) {
        fputs("The soak takes several uids, so it needs root.\n", stderr);
        return EXIT_FAILURE;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    const struct CMUnitTest parts[] = {cmocka_unit_test(measure_fairness), cmocka_unit_test(measure_small_requests),
                                       cmocka_unit_test(measure_latency), cmocka_unit_test(survive_churn)};
    return RUN_TESTS(parts, NULL, NULL);
}
