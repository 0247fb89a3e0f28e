/* A unit's propagator files: those that it reads in place of solving, and those that it writes. */
#include "batch/unit.h"

#include <stdlib.h>
#include <string.h>

static propagator_id id_of(const unit *u, int q, role r)
{
    return (propagator_id){u->spares->plan, u->field, u->loaded->checksum, u->item, q, r == SEQUENTIAL};
}

static role saved_role(const unit *u)
{
    return u->item->source->through_quark < 0 ? SOLUTION : SEQUENTIAL;
}

quarkd_status read_or_solve(unit *u, bit_set quarks, const spinor_set sources[2], role into)
{
    for (int q = 0; q < u->spares->plan->quark_count; q++) {
        const propagator_id id = id_of(u, q, into);
        char path[PATH_MAX];
        spinor_set solutions;
        if (!has_bit(quarks, q))
            continue;
        TRY(take_set(u, into, q, family_of(u, q), &solutions));
        if (!saved_read(&id, solutions, path, &u->latest[into][q]))
            continue;
        quarks &= ~((bit_set)1 << q);
        add_totals(&u->totals[q], &u->latest[into][q]);
        u->saved += u->latest[into][q].count;
        if (into == saved_role(u) && !u->read_from[q])
            u->read_from[q] = strdup(path);
    }
    return solve_all(u, quarks, sources, false, into);
}

quarkd_status save_propagator(unit *u, const measurement *m, int q)
{
    const plan *p = u->spares->plan;
    const role r = saved_role(u);
    const propagator_id id = id_of(u, q, r);
    char scratch[PATH_MAX], name[PATH_MAX], key[KEY_SIZE], own[INFO_SIZE], info[INFO_SIZE + 32];
    propagator_name(u->field, u->item, m, &p->quarks[q], name);
    saved_key(&id, m->bits, key);
    add_result(u, m, q, -1, json_pack("{ss,ss}", "file", basename(name), "key", key));
    TRY(saved_note(&id, m->bits, name, &u->latest[r][q], u->error));

    /* Only a file that has just been read is known to be sound throughout. */
    snprintf(scratch, sizeof scratch, "%.3000s/%.1000s", p->output, name);
    if (u->read_from[q] && strcmp(u->read_from[q], scratch) == 0 && propagator_keep(p, u->item, name, key))
        return QUARKD_OK;
    scratch_path(p, scratch);
    saved_info(&id, key, own);
    snprintf(info, sizeof info, "quarkd %s, %s", quarkd_version(), own);
    TRY(quarkd_propagator_write(scratch, m->bits, info, u->counts[family_of(u, q)],
                                r == SEQUENTIAL ? u->sequential_source : u->sources[family_of(u, q)],
                                u->spares->spinors[r][q], u->error));
    return result_place(p, scratch, name, u->error);
}
