/* quarkctl contract: the correlators of a stored propagator. */
#include "recipes.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    int dims[4], spins, count;
    quarkd_spinor *columns[MAX_COLUMNS];
    quarkd_label label;
} stored_propagator;

/* The options override what the file says. */
static quarkd_status load(command *c, const char *path, const int *origin, stored_propagator *p)
{
    quarkd_action shape = QUARKD_ACTION_INIT;
    TRY(quarkd_propagator_describe(path, p->dims, &p->spins, &p->count, c->error));
    if (!c->session)
        TRY(command_connect(c));
    shape.kind = p->spins == 1 ? QUARKD_STAGGERED : QUARKD_WILSON;
    for (int i = 0; i < p->count; i++)
        TRY(quarkd_spinor_resident_for(c->session, p->dims, &shape, &p->columns[i], c->error));
    TRY(quarkd_propagator_read(path, p->count, p->columns, c->error));

    p->label = (quarkd_label)QUARKD_LABEL_INIT;
    TRY(quarkd_spinor_label(p->columns[0], &p->label, c->error));
    if (origin)
        memcpy(p->label.origin, origin, sizeof p->label.origin);
    else if (p->label.origin[3] < 0)
        return complain(c->error, QUARKD_INVALID,
                        "%.300s does not say where its source was, and that was not at 0,0,0,0; give --origin", path);
    if (option_text(&c->options, "periodic") || option_text(&c->options, "antiperiodic"))
        p->label.boundary[3] = option_text(&c->options, "periodic") ? 1 : -1;
    return quarkd_spinor_relabel(p->columns[0], &p->label, c->error);
}

static quarkd_status contract(command *c, quarkd_contraction_kind kind, const stored_propagator *first,
                              const stored_propagator *second, quarkd_error *err)
{
    const char *name = kind == QUARKD_MESONS ? "mesons" : "nucleon";
    const char *const *channels = channel_names(kind, first->spins);
    const int length = first->dims[3], rows = quarkd_channels(kind, first->spins) * length;
    quarkd_contraction how = QUARKD_CONTRACTION_INIT;
    how.kind = kind;
    memcpy(how.origin, first->label.origin, sizeof how.origin);
    double *values = calloc((size_t)rows, sizeof(double[2]));
    if (!values)
        return complain(err, QUARKD_NO_MEMORY, "the client is out of memory");
    const quarkd_status status = quarkd_contract(&how, first->count, first->columns, second->columns, values, err);
    for (int i = 0; i < rows && !status; i++)
        if (!isnan(values[2 * i]))
            say(c, "%s\t%s\t%d\t%.16e\t%.16e\n", name, channels[i / length], i % length, values[2 * i],
                values[2 * i + 1]);
    if (!status)
        report(c, name, json_correlators(&how, first->spins, length, values));
    free(values);
    return status;
}

static void say_left_out(command *c, const char *why)
{
    say(c, "# %s\n", why);
    report(c, "left_out", json_text(why));
}

/* A nucleon that cannot be computed is left out without an error, unless a d quark was given for it. */
static quarkd_status contract_nucleon(command *c, const stored_propagator *up, const stored_propagator *down)
{
    quarkd_error cause = {QUARKD_OK};
    if (contract(c, QUARKD_NUCLEON, up, down, &cause) && (cause.status != QUARKD_INVALID || down != up))
        return complain(c->error, cause.status, "%s", cause.message);
    if (cause.status)
        say_left_out(c, cause.message);
    else if (!down->label.boundary[3] && up->label.origin[3])
        say_left_out(c, "the file does not give the boundary in time, so the nucleon stops there; give --periodic or "
                        "--antiperiodic");
    return QUARKD_OK;
}

quarkd_status run_contract(command *c)
{
    const options *o = &c->options;
    const char *origin = option_text(o, "origin"), *down_path = option_text(o, "down");
    stored_propagator up, down;
    int site[4];
    if (!o->operand)
        return complain(c->error, QUARKD_INVALID, "contract needs a file");
    if (origin && parse_integers(origin, site) != 4)
        return complain(c->error, QUARKD_INVALID, "--origin is \"%s\"; it must be X,Y,Z,T", origin);
    if (option_text(o, "periodic") && option_text(o, "antiperiodic"))
        return complain(c->error, QUARKD_INVALID, "give --periodic or --antiperiodic, not both");
    TRY(load(c, o->operand, origin ? site : NULL, &up));
    if (down_path)
        TRY(load(c, down_path, origin ? site : NULL, &down));
    if (down_path && (down.count != up.count || memcmp(down.label.origin, up.label.origin, sizeof site) != 0))
        return complain(c->error, QUARKD_INVALID, "the --down quark has another source than the u quark");

    report(c, "origin", json_dims(up.label.origin));
    say(c, "measurement\tchannel\tt\tre\tim\n");
    TRY(contract(c, QUARKD_MESONS, &up, &up, c->error));
    return up.count == 3 * up.spins || down_path ? contract_nucleon(c, &up, down_path ? &down : &up) : QUARKD_OK;
}
