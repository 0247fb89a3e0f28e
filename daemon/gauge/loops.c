#include "gauge/loops.h"

#include "base/heap.h"

#include <math.h>
#include <string.h>

enum { BACKWARDS = 4, SYMMETRIES = 24 * 16 };

quarkd_status loop_parse(const char *text, double coefficient, link_path *p, quarkd_error *err)
{
    static const char axes[] = "xyzt";
    int end[4] = {0};
    *p = (link_path){coefficient};
    for (const char *c = text; *(c += strspn(c, " ,")); c += 2) {
        const char *axis = c[1] ? strchr(axes, c[1]) : NULL;
        if (!axis || (*c != '+' && *c != '-') || p->length == MAX_LOOP_STEPS)
            return fail(err, QUARKD_INVALID,
                        "a loop is up to %d steps, each a sign and one of x, y, z and t, as in +x+y-x-y",
                        MAX_LOOP_STEPS);
        p->steps[p->length++] = (uint8_t)((axis - axes) + (*c == '-' ? BACKWARDS : 0));
        end[axis - axes] += *c == '-' ? -1 : 1;
    }
    if (!p->length || end[0] || end[1] || end[2] || end[3])
        return fail(err, QUARKD_INVALID, "the loop \"%.120s\" is empty, or does not come back to its start", text);
    if (!(fabs(coefficient) <= 1e12))
        return fail(err, QUARKD_INVALID, "a loop's coefficient is %g; it must be up to 1e12 in magnitude", coefficient);
    return QUARKD_OK;
}

/* Gives the same loop starting at step `first`, or the reversed loop starting after it. */
static link_path turned(const link_path *p, int first, bool reversed)
{
    link_path q = *p;
    for (int k = 0; k < p->length; k++)
        q.steps[k] =
            reversed ? p->steps[(first - k + p->length) % p->length] ^ BACKWARDS : p->steps[(first + k) % p->length];
    return q;
}

static link_path canonical(const link_path *p)
{
    link_path least = *p;
    for (int n = 0; n < 2 * p->length; n++) {
        const link_path q = turned(p, n / 2, n % 2);
        least = memcmp(q.steps, least.steps, p->length) < 0 ? q : least;
    }
    return least;
}

static link_path mapped(const link_path *p, int symmetry)
{
    int axes[4] = {0, 1, 2, 3};
    for (int i = 0, rest = symmetry / 16; i < 3; rest /= 4 - i, i++) {
        const int other = i + rest % (4 - i), moved = axes[other];
        axes[other] = axes[i];
        axes[i] = moved;
    }
    link_path q = *p;
    for (int k = 0; k < p->length; k++) {
        const int mu = p->steps[k] % 4;
        q.steps[k] = (uint8_t)((axes[mu] | (p->steps[k] & BACKWARDS)) ^ (symmetry >> mu & 1 ? BACKWARDS : 0));
    }
    return q;
}

link_path *loops_expand(const loop_table *t, size_t *count)
{
    const int images = t->symmetrised ? SYMMETRIES : 1;
    link_path *all = NEW_ARRAY(link_path, (size_t)(t->count * images));
    *count = 0;
    for (const link_path *p = t->loops; p < t->loops + t->count; p++) {
        const size_t first = *count;
        for (int symmetry = 0; symmetry < images; symmetry++) {
            const link_path image = mapped(p, symmetry);
            all[*count] = canonical(&image);
            size_t same = first;
            while (memcmp(all[same].steps, all[*count].steps, p->length) != 0)
                same++;
            *count += same == *count;
        }
    }
    return all;
}

link_path *loops_open(const link_path *loops, size_t count, size_t *opened)
{
    size_t steps = 0;
    for (size_t i = 0; i < count; i++)
        steps += loops[i].length;
    link_path *all = NEW_ARRAY(link_path, steps);
    *opened = 0;
    for (const link_path *p = loops; p < loops + count; p++) {
        for (int k = 0; k < p->length; k++) {
            /* The loop is turned so that step k comes last and goes backwards. */
            const bool reversed = !(p->steps[k] & BACKWARDS);
            link_path *q = &all[(*opened)++];
            *q = turned(p, (k + p->length + (reversed ? -1 : 1)) % p->length, reversed);
            q->mu = q->steps[--q->length] ^ BACKWARDS;
            q->coefficient /= -3;
        }
    }
    return all;
}
