/* Shows what the daemon has found of the transports between its ranks. */
#include "selftest/selftest.h"

static void tell(command *c, json_t *list, const quarkd_transport_check *k)
{
    char name[96];
    snprintf(name, sizeof name, "%.20s between ranks %d and %d, in %c", k->transport, k->rank, k->neighbour,
             "xyzt"[k->axis & 3]);
    say(c, "%-6s transports: %s: %.1f microseconds, %.3g GB/s%s\n", k->intact ? "ok" : "FAILED", name,
        1e6 * k->latency_seconds, 1e-9 * k->bytes_per_second, k->intact ? "" : "; the data arrived wrong");
    json_array_append_new(list, json_pack("{ss,so,sb,so,s[ii],so,so}", "area", "transports", "name", json_text(name),
                                          "passed", k->intact, "transport", json_text(k->transport), "ranks", k->rank,
                                          k->neighbour, "latency_seconds", json_number(k->latency_seconds),
                                          "bytes_per_second", json_number(k->bytes_per_second)));
}

quarkd_status check_transports(command *c, const int dims[4], json_t *list, int *failed)
{
    quarkd_transport_checks *checks;
    TRY(quarkd_transports_check(c->session, dims, &checks, c->error));
    if (!checks->count)
        say(c, "This daemon has no neighbours, so there is no transport to check.\n");
    for (size_t i = 0; i < checks->count; i++) {
        tell(c, list, checks->rows[i]);
        *failed += !checks->rows[i]->intact;
    }
    fflush(stdout);
    quarkd_transport_checks_free(checks);
    return QUARKD_OK;
}
