#include "gauge/fattening_derivative.h"

#include <string.h>

enum { OF_LINKS, OF_DERIVATIVE };

static staples_args queue_brackets(task *t, const staple_room *r, int which, link_field links, link_field along,
                                   const double *paths, int mu)
{
    staples_args a = {links, along, .out = r->staples[which], mu};
    memcpy(a.paths, paths, sizeof a.paths);
    task_run(t, KERNEL_staples_first, &a, BOTH_PARITIES, 0);
    share_border(&a.out, &t->single.context, ALL_DIRECTIONS & ~(1 << mu));
    a.in = a.out;
    a.out = r->brackets[which];
    task_run(t, KERNEL_staples_second, &a, BOTH_PARITIES, 0);
    share_border(&a.out, &t->single.context, ALL_DIRECTIONS & ~(1 << mu));
    a.in = a.out;
    return a;
}

static void queue_sum(task *t, const staple_room *r, link_field links, link_field along, const double *paths, int mu,
                      link_field out)
{
    staples_args a = queue_brackets(t, r, OF_DERIVATIVE, links, along, paths, mu);
    a.out = out;
    task_run(t, KERNEL_staples_last, &a, BOTH_PARITIES, 0);
}

void queue_fat_direction(task *t, const staple_room *r, link_field links, const double *paths, int mu, link_field fat)
{
    queue_sum(t, r, links, links, paths, mu, fat);
}

void queue_fat_derivative(task *t, const staple_room *r, link_field links, const double *paths, int mu,
                          link_field by_fat, link_field out)
{
    double beyond_three[PATH_CLASSES];
    memcpy(beyond_three, paths, sizeof beyond_three);
    beyond_three[PATH_3] = 0;
    queue_brackets(t, r, OF_LINKS, links, links, beyond_three, mu);
    queue_sum(t, r, links, by_fat, paths, mu, out);
    const sides_args a = {
        {{links, by_fat}, {r->staples[0], r->staples[1]}, {r->brackets[0], r->brackets[1]}}, out, mu, paths[PATH_7]};
    task_run(t, KERNEL_staples_sides, &a, BOTH_PARITIES, 0);
}
