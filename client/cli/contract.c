/* quarkctl contract: the correlators of a stored propagator. */
#include "recipes.h"

#include <stdlib.h>

static quarkd_status contract(command *c, const quarkd_contraction *how, quarkd_spinor *const *columns, int count,
                              int spins, int length)
{
    const char *name = how->kind == QUARKD_MESONS ? "mesons" : "nucleon";
    const char *const *channels = channel_names(how->kind, spins);
    const int rows = quarkd_channels(how->kind, spins) * length;
    double *values = calloc((size_t)rows, sizeof(double[2]));
    if (!values)
        return complain(c->error, QUARKD_NO_MEMORY, "the client is out of memory");
    const quarkd_status status = quarkd_contract(how, count, columns, NULL, values, c->error);
    for (int i = 0; i < rows && !status; i++)
        say(c, "%s\t%s\t%d\t%.16e\t%.16e\n", name, channels[i / length], i % length, values[2 * i], values[2 * i + 1]);
    if (!status)
        report(c, name, json_correlators(how, spins, length, values));
    free(values);
    return status;
}

quarkd_status run_contract(command *c)
{
    const char *path = c->options.operand, *origin = option_text(&c->options, "origin");
    quarkd_contraction how = QUARKD_CONTRACTION_INIT;
    quarkd_action shape = QUARKD_ACTION_INIT;
    quarkd_spinor *columns[MAX_COLUMNS];
    int dims[4], spins, count;
    how.periodic = option_text(&c->options, "periodic");
    if (!path)
        return complain(c->error, QUARKD_INVALID, "contract needs a file");
    if (origin && parse_integers(origin, how.origin) != 4)
        return complain(c->error, QUARKD_INVALID, "--origin is \"%s\"; it must be X,Y,Z,T", origin);
    TRY(quarkd_propagator_describe(path, dims, &spins, &count, c->error));
    TRY(command_connect(c));
    shape.kind = spins == 1 ? QUARKD_STAGGERED : QUARKD_WILSON;
    for (int i = 0; i < count; i++)
        TRY(quarkd_spinor_resident_for(c->session, dims, &shape, &columns[i], c->error));
    TRY(quarkd_propagator_read(path, count, columns, c->error));
    say(c, "measurement\tchannel\tt\tre\tim\n");
    TRY(contract(c, &how, columns, count, spins, dims[3]));
    how.kind = QUARKD_NUCLEON;
    return count == 3 * spins ? contract(c, &how, columns, count, spins, dims[3]) : QUARKD_OK;
}
