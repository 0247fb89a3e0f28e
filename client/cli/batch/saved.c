#include "batch/saved.h"

/* The slice rule allows an error of 1e5 times the tolerance, and 32 bits hold a number to 1e-7. */
#define LEAST_TOLERANCE_OF_32_BITS 1e-12

void saved_key(const propagator_id *id, int bits, char key[KEY_SIZE])
{
    static const char *const of_sequence[] = {"through-quark", "through-time", "through-gamma", "through-momentum"};
    const plan *p = id->plan;
    json_t *of_source = json_copy(json_object_get(id->item->parameters, "source"));
    for (int i = 0; i < (id->sequential ? 1 : COUNT(of_sequence)); i++)
        json_object_del(of_source, of_sequence[i]);
    key_of(json_pack("[ooOO?bi]", describe_field(id->field, id->checksum), of_source,
                     p->quarks[id->quark].entry.parameters,
                     id->sequential ? p->quarks[id->item->source->through_quark].entry.parameters : NULL,
                     links_spins(p, id->item), bits),
           key);
}

quarkd_status saved_note(const propagator_id *id, int bits, const char *name, const solve_totals *t, quarkd_error *err)
{
    char key[KEY_SIZE], path[PATH_MAX];
    saved_key(id, bits, key);
    state_path(id->plan, path, "propagators", key);
    json_t *note = json_pack("{so,sI,sf}", "file", json_text(name), "iterations", (json_int_t)t->iterations, "residual",
                             t->residual);
    const quarkd_status status = put_json(id->plan, path, note, err);
    json_decref(note);
    return status;
}

/* A file lacks the midpoint of a domain wall, and one of 32 bits lacks digits. */
static bool would_serve(const propagator_id *id, int bits)
{
    const plan *p = id->plan;
    const source *s = id->item->source;
    for (const measurement *m = p->measurements; m < p->measurements + p->measurement_count; m++)
        if (takes(p, m, s) && (has_bit(m->quarks, id->quark) || id->quark == s->through_quark) &&
            (m->kind == RESIDUAL_MASS || (m->kind == PROPAGATOR && m->bits > bits)))
            return false;
    return bits == 64 || p->quarks[id->quark].options.tolerance >= LEAST_TOLERANCE_OF_32_BITS;
}

static bool find(const propagator_id *id, char key[KEY_SIZE], char path[PATH_MAX], solve_totals *t)
{
    bool found = false;
    for (int bits = 64; bits && !found && would_serve(id, bits); bits -= 32) {
        saved_key(id, bits, key);
        state_path(id->plan, path, "propagators", key);
        json_t *note = json_load_file(path, 0, NULL);
        const char *name = json_string_value(json_object_get(note, "file"));
        *t = (solve_totals){item_columns(id->item, id->plan->quarks[id->quark].spins),
                            (long)json_integer_value(json_object_get(note, "iterations")),
                            json_number_value(json_object_get(note, "residual")), bits};
        found = name && propagator_find(id->plan, id->item, name, key, path);
        json_decref(note);
    }
    return found;
}

void saved_info(const propagator_id *id, const char *key, char info[INFO_SIZE])
{
    snprintf(info, INFO_SIZE, "key %s, gauge checksum %016llx", key, (unsigned long long)id->checksum);
}

/* The key of a generated field lacks its checksum, which depends on the machine that ran the chain. The file is looked
 * at twice, since another unit may move it aside meanwhile and give its name to another. */
bool saved_read(const propagator_id *id, quarkd_spinor *const *solutions, char path[PATH_MAX], solve_totals *t)
{
    char key[KEY_SIZE], info[INFO_SIZE];
    if (!find(id, key, path, t))
        return false;
    saved_info(id, key, info);
    return propagator_is_of(path, info) && !quarkd_propagator_read(path, (int)t->count, solutions, NULL) &&
           propagator_is_of(path, info);
}

static bool has_plain_sink(const plan *p, const source *s)
{
    bool found = false;
    for (const measurement *m = p->measurements; m < p->measurements + p->measurement_count; m++)
        found |= takes(p, m, s) && !m->sink.given;
    return found;
}

static void keep_in_place(const propagator_id *id)
{
    const plan *p = id->plan;
    char key[KEY_SIZE], name[PATH_MAX];
    for (const measurement *m = p->measurements; m < p->measurements + p->measurement_count; m++) {
        if (m->kind != PROPAGATOR || !takes(p, m, id->item->source) || !has_bit(m->quarks, id->quark))
            continue;
        saved_key(id, m->bits, key);
        propagator_name(id->field, id->item, m, &p->quarks[id->quark], name);
        propagator_keep(p, id->item, name, key);
    }
}

long saved_survey(const plan *p, const field *f, uint64_t checksum, const item *i, bool keep)
{
    const source *s = i->source;
    long solves = 0;
    for (int n = 0; s && n < p->quark_count * (s->through_quark < 0 ? 1 : 2); n++) {
        const propagator_id id = {p, f, checksum, i, n % p->quark_count, n >= p->quark_count};
        char key[KEY_SIZE], path[PATH_MAX];
        solve_totals t;
        const bool needed = has_bit(s->quarks, id.quark) ? !id.sequential || has_plain_sink(p, s)
                                                         : !id.sequential && id.quark == s->through_quark;
        if (!needed || !find(&id, key, path, &t))
            continue;
        solves += t.count;
        if (keep && id.sequential == (s->through_quark >= 0))
            keep_in_place(&id);
    }
    return solves;
}
