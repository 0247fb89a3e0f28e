/* quarkctl gauge info, convert, publish, remove, transform, fatten and generate. */
#include "fields.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

static quarkd_status read_operand(command *c, quarkd_gauge_file **file)
{
    int room[4];
    const int *dims = option_file_dims(&c->options, room);
    TRY(c->error->status);
    return quarkd_gauge_file_read_with(c->options.operand, dims, file, c->error);
}

quarkd_status run_gauge_info(command *c)
{
    if (!c->options.operand)
        return complain(c->error, QUARKD_INVALID, "gauge info needs a file");
    quarkd_gauge_file *file;
    double plaquette, link_trace;
    TRY(read_operand(c, &file));
    quarkd_links_observe(file->dims, file->links, &plaquette, &link_trace);
    const char *checksum = file->has_checksum ? "verified" : "none";
    say(c, "format      %s, %d-bit\ndims        %d,%d,%d,%d\nchecksum    %s\nplaquette   %.15g\nlink trace  %.15g\n",
        file->format, file->bits, file->dims[0], file->dims[1], file->dims[2], file->dims[3], checksum, plaquette,
        link_trace);
    report(c, "format", json_string(file->format));
    report(c, "bits", json_integer(file->bits));
    report(c, "dims", json_dims(file->dims));
    report(c, "checksum", json_string(checksum));
    report(c, "plaquette", json_number(plaquette));
    report(c, "link_trace", json_number(link_trace));
    quarkd_gauge_file_free(file);
    if (!isfinite(plaquette))
        return complain(c->error, QUARKD_NOT_FINITE, "%s: the links hold a NaN or an infinity", c->options.operand);
    return QUARKD_OK;
}

quarkd_status run_gauge_convert(command *c)
{
    if (!c->options.operand)
        complain(c->error, QUARKD_INVALID, "gauge convert needs a file");
    const char *path = option_required(&c->options, "out");
    const gauge_output out = check_gauge_output(c, path, true);

    quarkd_gauge_file *file;
    int bits;
    TRY(read_operand(c, &file));
    if (write_gauge_file(c, out, path, file->dims, file->links, file->bits, &bits) == QUARKD_OK) {
        say(c, "%s: %s, %d-bit%s\n", path, out.format, bits, bits < file->bits ? ", rounded from 64" : "");
        report(c, "format", json_string(out.format));
        report(c, "bits", json_integer(bits));
        report(c, "rounded", json_boolean(bits < file->bits));
    }
    quarkd_gauge_file_free(file);
    return c->error->status;
}

quarkd_status run_gauge_publish(command *c)
{
    options *o = &c->options;
    if (!o->operand)
        return complain(c->error, QUARKD_INVALID, "gauge publish needs a file");
    const char *name = option_required(o, "name");
    const bool published = !option_text(o, "private");
    quarkd_gauge *u;
    TRY(connect_and_load(c, o->operand, &u));
    TRY(quarkd_gauge_name(u, name, published, c->error));
    say(c, "%s is %s, until it is removed or the daemon stops\n", name, published ? "published" : "kept for you");
    report(c, "name", json_text(name));
    report(c, "published", json_boolean(published));
    return QUARKD_OK;
}

quarkd_status run_gauge_remove(command *c)
{
    const char *name = c->options.operand;
    if (!name)
        return complain(c->error, QUARKD_INVALID, "gauge remove needs a name");
    TRY(command_connect(c));
    return quarkd_gauge_remove(c->session, name + (*name == '@'), c->error);
}

quarkd_status run_gauge_transform(command *c)
{
    const char *out = option_text(&c->options, "out");
    if (!c->options.operand)
        return complain(c->error, QUARKD_INVALID, "gauge transform needs a file");
    option_required(&c->options, "links");
    const gauge_output how = out ? check_gauge_output(c, out, false) : (gauge_output){NULL};
    quarkd_gauge *u;
    c->shows_transforms = true;
    TRY(connect_and_load(c, c->options.operand, &u));
    say(c, "# plaquette %.15g, checksum %016llx\n", quarkd_gauge_plaquette(u),
        (unsigned long long)quarkd_gauge_checksum(u));
    report(c, "plaquette", json_number(quarkd_gauge_plaquette(u)));
    report(c, "checksum", json_checksum(quarkd_gauge_checksum(u)));
    return out ? gauge_to_file(c, u, how, out) : QUARKD_OK;
}

static quarkd_status write_fattened(command *c, const quarkd_gauge *u, const quarkd_action *a, quarkd_phases phases,
                                    uint64_t *svd_links, const char *path)
{
    const int *dims = quarkd_gauge_dims(u), shape[] = {2, dims[3], dims[2], dims[1], dims[0], 4, 3, 3};
    double *links = malloc(sites_of(dims) * sizeof(double[2][72]));
    if (!links)
        return complain(c->error, QUARKD_NO_MEMORY, "the client has no memory for the links");
    if (quarkd_gauge_fatten(u, a, phases, links, svd_links, c->error) == QUARKD_OK)
        quarkd_array_write(path, COUNT(shape), shape, links, c->error);
    free(links);
    return c->error->status;
}

quarkd_status run_gauge_fatten(command *c)
{
    static const char *const phase_names[] = NAMES_OF(quarkd_phases);
    options *o = &c->options;
    if (!o->operand)
        return complain(c->error, QUARKD_INVALID, "gauge fatten needs a file");
    quarkd_action a = QUARKD_ACTION_INIT;
    option_required(o, "action");
    a.kind = option_choice(o, "action", action_names, QUARKD_HISQ);
    a.naik_epsilon = option_real(o, "naik-epsilon", 0);
    read_fattening(o, &a);
    const quarkd_phases phases = option_choice(o, "phases", phase_names, QUARKD_NO_PHASES);
    const char *out = option_required(o, "out");
    check_output(c, out, ARRAY_OUTPUT);

    quarkd_gauge *u;
    uint64_t svd_links = 0;
    TRY(connect_and_load(c, o->operand, &u));
    TRY(write_fattened(c, u, &a, phases, &svd_links, out));
    if (a.kind == QUARKD_HISQ)
        say(c, "%llu links were nearly singular, and were projected by SVD\n", (unsigned long long)svd_links);
    report(c, "dims", json_dims(quarkd_gauge_dims(u)));
    report(c, "svd_links", json_integer((json_int_t)svd_links));
    return QUARKD_OK;
}

static quarkd_status generate(command *c, const ensemble *e, gauge_output how, const char *out, double *plaquettes)
{
    json_t *fields = json_array();
    report(c, "dims", json_dims(e->chain.dims));
    report(c, "fields", fields);
    quarkd_gauge *u = NULL;
    int done = 0;
    for (int i = 0; i < e->count; i++) {
        char numbered[PATH_MAX];
        const char *path = e->count > 1 ? numbered_path(out, i + 1, numbered) : out;
        TRY(advance_chain(c, &e->chain, i ? e->skip : e->therm, plaquettes + done, &u));
        TRY(gauge_to_file(c, u, how, path));
        done += i ? e->skip : e->therm;
        say(c, "%s: sweep %d, plaquette %.8f\n", path, done, quarkd_gauge_plaquette(u));
        json_array_append_new(fields, json_pack("{so,si,so}", "file", json_text(path), "sweep", done, "plaquette",
                                                json_number(quarkd_gauge_plaquette(u))));
    }
    report(c, "plaquettes", json_numbers(plaquettes, done));
    if (done > e->therm) {
        double mean = 0;
        for (int i = e->therm; i < done; i++)
            mean += plaquettes[i] / (done - e->therm);
        say(c, "mean plaquette of the %d sweeps after thermalisation: %.8f\n", done - e->therm, mean);
        report(c, "mean_plaquette", json_number(mean));
    }
    return QUARKD_OK;
}

quarkd_status run_gauge_generate(command *c)
{
    const ensemble e = read_ensemble(&c->options);
    const long long sweeps = e.therm + (long long)(e.count - 1) * e.skip;
    const char *out = option_required(&c->options, "out");
    gauge_output how = {NULL};
    char numbered[PATH_MAX];
    for (int i = 0; i < e.count && !c->error->status; i++)
        how = check_gauge_output(c, e.count > 1 ? numbered_path(out, i + 1, numbered) : out, false);
    TRY(command_connect(c));

    double *plaquettes = calloc((size_t)sweeps + 1, sizeof *plaquettes);
    const quarkd_status status = plaquettes ? generate(c, &e, how, out, plaquettes)
                                            : complain(c->error, QUARKD_NO_MEMORY, "the client is out of memory");
    free(plaquettes);
    return status;
}
