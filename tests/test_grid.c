/* Process grids, the settings that name them, and the numbering of faces and regions. None of it needs MPI. */
#define PRECISION PRECISION_DOUBLE
#include "kernels/faces.h"

#include "support/harness.h"

#include "lattice/geometry.h"
#include "settings/settings.h"
#include <stdlib.h>

static int pick(uint64_t *seed, int count)
{
    return (int)((uniform(seed) + 0.5) * count);
}

static double surface(const int dims[4], const int sides[4])
{
    double sites = 0;
    for (int mu = 0; mu < 4; mu++) {
        if (dims[mu] % (2 * sides[mu]))
            return INFINITY;
        sites += sides[mu] > 1 ? (double)count_sites(dims) / (double)count_sites(sides) * sides[mu] / dims[mu] : 0;
    }
    return sites;
}

static void chosen_grid_has_the_least_surface(void **state)
{
    static const int extents[] = {2, 4, 6, 8, 12, 16, 24, 48};
    uint64_t seed = 1;
    int chosen = 0, refused = 0;
    for (int trial = 0; trial < 300; trial++) {
        const grid_rule rule = {.ranks = 1 + pick(&seed, 12)};
        int dims[4], sides[4];
        for (int mu = 0; mu < 4; mu++)
            dims[mu] = extents[pick(&seed, COUNT(extents))];
        double least = INFINITY;
        for (int n = 0; n < 12 * 12 * 12 * 12; n++) {
            const int other[4] = {1 + n % 12, 1 + n / 12 % 12, 1 + n / 144 % 12, 1 + n / 1728};
            least = count_sites(other) == (size_t)rule.ranks ? fmin(least, surface(dims, other)) : least;
        }
        if (isinf(least)) {
            FAILS(grid_choose(&rule, dims, sides, &err), QUARKD_INVALID, "with --geom ");
            refused++;
            continue;
        }
        OK(grid_choose(&rule, dims, sides, &err));
        assert_int_equal(count_sites(sides), rule.ranks);
        AT_MOST(surface(dims, sides), least + 1e-6);
        chosen++;
    }
    assert_true(chosen > 50 && refused > 50);
}

static void time_is_split_first_and_refusals_list_grids(void **state)
{
    int sides[4];
    OK(grid_choose(&(grid_rule){.ranks = 2}, (int[]){8, 8, 8, 8}, sides, &err));
    assert_memory_equal(sides, ((int[]){1, 1, 1, 2}), sizeof sides);
    FAILS(grid_choose(&(grid_rule){2, {2, 1, 1, 1}}, (int[]){6, 4, 6, 8}, sides, &err), QUARKD_INVALID,
          "on the grid 2,1,1,1; it does on 2 ranks with --geom 1,1,1,2 or 1,2,1,1");
    FAILS(grid_choose(&(grid_rule){.ranks = 4}, (int[]){2, 2, 6, 2}, sides, &err), QUARKD_INVALID,
          "on any grid of 4 ranks; it does on 3 ranks with --geom 1,1,3,1");
}

static void rank_order_lists_the_axes_from_the_fastest(void **state)
{
    const int sides[4] = {2, 3, 4, 5}, position[4] = {1, 2, 0, 3};
    assert_int_equal(grid_rank((int[]){0, 1, 2, 3}, sides, position), 1 + 2 * (2 + 3 * (0 + 4 * 3)));
    assert_int_equal(grid_rank((int[]){3, 2, 1, 0}, sides, position), 3 + 5 * (0 + 4 * (2 + 3 * 1)));
    for (int rank = 0, order[4] = {2, 0, 3, 1}, place[4]; rank < 120; rank++) {
        grid_position(order, sides, rank, place);
        assert_int_equal(grid_rank(order, sides, place), rank);
    }
}

static quarkd_status read_flags(const char *flags, settings *s)
{
    char *words[32] = {"quarkd"}, *copy = strdupa(flags);
    int count = 1;
    while ((words[count] = strsep(&copy, " ")))
        count++;
    return settings_read(s, count, words, &err);
}

static void qmp_spellings_are_accepted(void **state)
{
    static const char *const spellings[] = {"--geom 1,1,2,4 --rank-order=3,2,1,0",
                                            "-geom 1 1 2 4 -qmp-logic-map 3 2 1 0 --quiet",
                                            "-qmp-alloc-map 3 2 1 0 -qmp-logic-map 3 2 1 0 -qmp-geom 1 1 2 4"};
    settings s;
    for (int i = 0; i < COUNT(spellings); i++) {
        OK(read_flags(spellings[i], &s));
        assert_memory_equal(s.server.engine.common.comms.geom, ((int[]){1, 1, 2, 4}), sizeof(int[4]));
        assert_memory_equal(s.server.engine.common.comms.order, ((int[]){3, 2, 1, 0}), sizeof(int[4]));
    }
    FAILS(read_flags("-qmp-alloc-map 3 2 1 0 -qmp-logic-map 0 1 2 3", &s), QUARKD_INVALID,
          "-qmp-logic-map is \"0 1 2 3\"; it must be the same");
    FAILS(read_flags("--rank-order 0,1,2,2", &s), QUARKD_INVALID, "in some order");
    FAILS(read_flags("-geom 1 1 2", &s), QUARKD_INVALID, "four numbers");
    FAILS(read_flags("--geom 1,1,2,0", &s), QUARKD_INVALID, "four numbers");
    FAILS(read_flags("--geom 1,1,2,2,2", &s), QUARKD_INVALID, "four numbers");
    FAILS(read_flags("--p2p 4", &s), QUARKD_INVALID, "0, 1, 2 or 3");
}

static void grid_without_its_ranks_is_refused(void **state)
{
    assert_int_equal(shell("quarkd --server ipc://$PWD/s --geom 1,1,2,2"), 1);
    CONTAINS(shell_errors, "needs 4 ranks, not 1");
    assert_int_equal(shell("quarkd --server ipc://$PWD/s --grid-partition 1,1,1,2"), 1);
    CONTAINS(shell_errors, "cannot be divided into the 2 sub-grids");
    assert_int_equal(shell("QUDA_TUNING_RANK=1 quarkd --server ipc://$PWD/s"), 1);
    CONTAINS(shell_errors, "tuning rank is 1");
}

/* Halos one and three deep, on every mask, for one parity or both. */
static void for_random_frames(void (*test)(frame *))
{
    uint64_t seed = 2;
    for (int trial = 0; trial < 480; trial++) {
        const int depth = trial / 16 % 2 ? 3 : 1;
        int dims[4];
        for (int mu = 0; mu < 4; mu++)
            dims[mu] = depth + 1 + 2 * pick(&seed, 3);
        const comms alone = comms_single(trial % 16);
        slot table[2];
        frame f = {.lattice = geometry_of(dims, &alone), .slots = table, .width = 2, .parity = trial % 3};
        f.lattice.depth = depth;
        f.lattice.deferred = f.lattice.partitioned;
        test(&f);
    }
}

static void check_boundary(frame *f)
{
    const geometry *g = &f->lattice;
    char *seen = calloc(g->half, 1);
    unsigned count = 0;
    for (int mu = 0, sides[4]; mu < 4; mu++)
        count += shell_sides(g, mu, sides);
    const int part = f->parity / BOTH_PARITIES;
    for (unsigned n = 0; n < count; n++) {
        const site at = boundary_site(f, part, n), same = site_numbered(f, part, at.index);
        assert_memory_equal(at.x, same.x, sizeof at.x);
        seen[at.index]++;
    }
    for (unsigned index = 0; index < g->half; index++)
        assert_int_equal(seen[index], in_boundary(g, site_numbered(f, part, index)));
    free(seen);
}

static void boundary_has_each_of_its_sites_once(void **state)
{
    for_random_frames(check_boundary);
}

static void check_ghosts(frame *f)
{
    const geometry *g = &f->lattice;
    const int parts = 1 + f->parity / BOTH_PARITIES;
    unsigned threads = 0, entry;
    for (int face = 0; face < FACES; face++)
        threads += (unsigned)g->depth * g->layer[face / 2];
    site *packed = calloc(2 * parts * threads + 1, sizeof *packed), from;
    for (unsigned n = 0; n < parts * threads; n++)
        if (face_to_pack(f, f->slots + 1, site_numbered(f, (int)(n / threads), n % threads), &from, &entry) < FACES)
            packed[entry] = from;

    f->parity = parts == 2 ? f->parity : 1 - f->parity;
    for (unsigned n = 0; n < parts * g->half; n++) {
        const site at = site_numbered(f, (int)(n / g->half), n % g->half);
        for (int hop = 0; hop < FACES * (g->depth + 1) / 2; hop++) {
            const int face = hop % FACES, mu = face / 2, steps = 1 + hop / FACES * 2;
            if (!reaches_ghost(g, at, mu, face % 2 == 0, steps))
                continue;
            site wanted = at;
            wanted.x[mu] = (at.x[mu] + (face % 2 ? -steps : steps) + g->extent[mu]) % g->extent[mu];
            entry = ghost_entry(f, f->slots + 1, face, (parts - 1) & ~at.parity,
                                ghost_layer(g, at, mu, face % 2 == 0, steps), layer_index(g, at, mu));
            assert_memory_equal(packed[entry].x, wanted.x, sizeof wanted.x);
        }
    }
    free(packed);
}

static void hops_find_what_was_packed_for_them(void **state)
{
    for_random_frames(check_ghosts);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(chosen_grid_has_the_least_surface),
        cmocka_unit_test(time_is_split_first_and_refusals_list_grids),
        cmocka_unit_test(rank_order_lists_the_axes_from_the_fastest),
        cmocka_unit_test(qmp_spellings_are_accepted),
        cmocka_unit_test(grid_without_its_ranks_is_refused),
        cmocka_unit_test(boundary_has_each_of_its_sites_once),
        cmocka_unit_test(hops_find_what_was_packed_for_them),
    };
    return RUN_TESTS(tests, NULL, NULL);
}
