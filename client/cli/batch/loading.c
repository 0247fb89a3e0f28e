#include "batch/loading.h"

#include "batch/results.h"

#include <stdlib.h>
#include <unistd.h>

bool has_checkpoint(const plan *p, const group *g, int number)
{
    char path[PATH_MAX];
    checkpoint_path(p, g, number, path);
    return access(path, R_OK) == 0;
}

/* A damaged checkpoint is removed, so that it is made again. */
static quarkd_status load_checkpoint(command *c, const plan *p, const group *g, int number, quarkd_gauge **u)
{
    char path[PATH_MAX];
    checkpoint_path(p, g, number, path);
    const quarkd_status status = quarkd_gauge_load(c->session, path, u, c->error);
    if (status == QUARKD_BAD_FILE)
        unlink(path);
    return status;
}

quarkd_status chain_reach(command *c, const plan *p, const field *f, chain_state *state, double **links)
{
    const ensemble *e = &f->group->ensemble;
    int stored = f->number;
    while (stored > state->number && !has_checkpoint(p, f->group, stored))
        stored--;
    *links = NULL;
    if (stored == f->number && stored > state->number)
        return QUARKD_OK;
    if (stored > state->number) {
        quarkd_gauge_destroy(state->links);
        *state = (chain_state){NULL};
        TRY(load_checkpoint(c, p, f->group, stored, &state->links));
        TRY(quarkd_gauge_keep(state->links, c->error));
        state->number = stored;
    }
    quarkd_chain chain = e->chain;
    chain.sweeps_done = state->number ? e->therm + (state->number - 1) * e->skip : 0;
    if (advance_chain(c, &chain, e->therm + (f->number - 1) * e->skip - (int)chain.sweeps_done, NULL, &state->links)) {
        quarkd_gauge_destroy(state->links);
        *state = (chain_state){NULL};
        return c->error->status;
    }
    state->number = f->number;
    if (!(*links = malloc(sites_of(f->dims) * sizeof(double[72]))))
        return complain(c->error, QUARKD_NO_MEMORY, "the client has no memory for the links");
    return quarkd_gauge_download(state->links, *links, c->error);
}

static quarkd_status store_and_upload(command *c, const plan *p, const field *f, const double *links, quarkd_gauge **u)
{
    char scratch[PATH_MAX], path[PATH_MAX];
    scratch_path(p, scratch);
    checkpoint_path(p, f->group, f->number, path);
    TRY(quarkd_gauge_file_write(scratch, "ildg", 64, f->dims, links, c->error));
    TRY(give_name(scratch, path, c->error));
    return quarkd_gauge_upload(c->session, f->dims, links, u, c->error);
}

quarkd_status field_load(command *c, const plan *p, const field *f, const double *links, loaded_field **loaded)
{
    loaded_field *l = *loaded = must_allocate(1, sizeof *l + (size_t)p->recipe_count * sizeof(quarkd_gauge *));
    TRY(f->path ? quarkd_gauge_load_with(c->session, f->path, f->group->dims, &l->given, c->error)
        : links ? store_and_upload(c, p, f, links, &l->given)
                : load_checkpoint(c, p, f->group, f->number, &l->given));
    for (int mu = 0; mu < 4; mu++)
        if (quarkd_gauge_dims(l->given)[mu] != f->dims[mu])
            return complain(c->error, QUARKD_BAD_FILE, "the file has changed since the batch began; run it again");
    l->checksum = quarkd_gauge_checksum(l->given);
    l->plaquette = quarkd_gauge_plaquette(l->given);
    return QUARKD_OK;
}

quarkd_status field_prepare(command *c, const plan *p, const field *f, loaded_field *l)
{
    for (int i = 0; i < p->recipe_count; i++)
        if (!l->links[i])
            TRY(apply_recipe(c, i ? l->links[0] : l->given, i ? &p->recipes[i].recipe : &f->group->links,
                             &l->links[i]));
    return QUARKD_OK;
}

void field_unload(const plan *p, loaded_field *l)
{
    for (int i = 0; l && i < p->recipe_count; i++)
        if (l->links[i] != l->given)
            quarkd_gauge_destroy(l->links[i]);
    if (l)
        quarkd_gauge_destroy(l->given);
    free(l);
}

quarkd_status field_retire(const plan *p, const field *f, quarkd_error *err)
{
    char stored[PATH_MAX], shown[PATH_MAX], scratch[PATH_MAX];
    if (f->path)
        return QUARKD_OK;
    checkpoint_path(p, f->group, f->number, stored);
    result_name(f, shown, KEPT_LINKS);
    scratch_path(p, scratch);
    if (!f->group->keeps_fields) {
        if (has_checkpoint(p, f->group, f->number + 1))
            unlink(stored);
        return QUARKD_OK;
    }
    unlink(scratch);
    if (link(stored, scratch) != 0)
        return complain(err, QUARKD_IO, "cannot link %.400s to the stored field: %m", shown);
    return result_place(p, scratch, shown, err);
}
