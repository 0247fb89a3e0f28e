#include "comms/grid.h"

#include <stdio.h>
#include <string.h>

enum { LISTED_GRIDS = 6 };

typedef struct {
    int count;
    int sides[LISTED_GRIDS][4];
    double surface[LISTED_GRIDS]; /* ascending */
} shortlist;

static bool divides(int extent, int ranks)
{
    return extent % (2 * ranks) == 0;
}

/* Among equally good grids, the first to be entered stays ahead. */
static void enter(shortlist *list, const int dims[4], const int sides[4])
{
    double surface = 0; /* per site */
    for (int mu = 0; mu < 4; mu++)
        surface += sides[mu] > 1 ? (double)sides[mu] / dims[mu] : 0;
    int place = list->count;
    list->count += list->count < LISTED_GRIDS;
    for (; place > 0 && surface < list->surface[place - 1] - 1e-12; place--) {
        if (place < LISTED_GRIDS) {
            memcpy(list->sides[place], list->sides[place - 1], sizeof list->sides[0]);
            list->surface[place] = list->surface[place - 1];
        }
    }
    if (place < LISTED_GRIDS) {
        memcpy(list->sides[place], sides, sizeof list->sides[0]);
        list->surface[place] = surface;
    }
}

/* A face in t is contiguous in memory and one in x is scattered, so the later axes are split first. */
static shortlist find_grids(const int dims[4], int ranks)
{
    shortlist list = {0};
    for (int x = 1; x <= ranks; x++)
        for (int y = 1; ranks % x == 0 && divides(dims[0], x) && y <= ranks / x; y++)
            for (int z = 1; ranks / x % y == 0 && divides(dims[1], y) && z <= ranks / x / y; z++)
                if (ranks / x / y % z == 0 && divides(dims[2], z) && divides(dims[3], ranks / x / y / z))
                    enter(&list, dims, (int[]){x, y, z, ranks / x / y / z});
    return list;
}

static quarkd_status refuse(const grid_rule *rule, const int dims[4], quarkd_error *err)
{
    char given[64], others[LISTED_GRIDS * 24] = "";
    if (rule->fixed[0])
        snprintf(given, sizeof given, "the grid %d,%d,%d,%d", rule->fixed[0], rule->fixed[1], rule->fixed[2],
                 rule->fixed[3]);
    else
        snprintf(given, sizeof given, "any grid of %d ranks", rule->ranks);
    int ranks = rule->ranks;
    shortlist list = find_grids(dims, ranks);
    while (!list.count)
        list = find_grids(dims, --ranks);
    for (int i = 0; i < list.count; i++) {
        const int *s = list.sides[i];
        snprintf(others + strlen(others), 24, "%s%d,%d,%d,%d", i ? " or " : "", s[0], s[1], s[2], s[3]);
    }
    return fail(err, QUARKD_INVALID,
                "a %dx%dx%dx%d lattice does not divide into even extents on %s; it does on %d rank%s with --geom %s",
                dims[0], dims[1], dims[2], dims[3], given, ranks, ranks == 1 ? "" : "s", others);
}

quarkd_status grid_choose(const grid_rule *rule, const int dims[4], int sides[4], quarkd_error *err)
{
    const shortlist list = rule->fixed[0] ? (shortlist){0} : find_grids(dims, rule->ranks);
    memcpy(sides, list.count ? list.sides[0] : rule->fixed, sizeof rule->fixed);
    for (int mu = 0; mu < 4; mu++)
        if (!sides[mu] || !divides(dims[mu], sides[mu]))
            return refuse(rule, dims, err);
    return QUARKD_OK;
}

int grid_rank(const int order[4], const int sides[4], const int position[4])
{
    int rank = 0;
    for (int i = 3; i >= 0; i--)
        rank = rank * sides[order[i]] + (position[order[i]] + sides[order[i]]) % sides[order[i]];
    return rank;
}

void grid_position(const int order[4], const int sides[4], int rank, int position[4])
{
    for (int i = 0; i < 4; i++) {
        position[order[i]] = rank % sides[order[i]];
        rank /= sides[order[i]];
    }
}

static const int x_fastest[4] = {0, 1, 2, 3};

int grid_place(const int order[4], const int sides[4], int rank)
{
    int position[4];
    grid_position(order, sides, rank, position);
    return grid_rank(x_fastest, sides, position);
}

int grid_rank_at(const int order[4], const int sides[4], int place)
{
    int position[4];
    grid_position(x_fastest, sides, place, position);
    return grid_rank(order, sides, position);
}

int group_size(int left, int usual)
{
    int size = usual;
    while (left % size)
        size--;
    if (size > 1)
        return size;
    for (size = usual; left % size;)
        size++;
    return size;
}
