/* The GPU variants, as far as they can be checked without a GPU: NVRTC, launch shapes, and the disk caches. */
#include "support/harness.h"

#include "base/files.h"
#include "cuda/compiler.h"
#include "cuda/tunecache.h"
#include "lattice/hop.h"
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { HOPPER = 90, TURING = 75 };
static const int architectures[] = {70, 75, 80, 86, 89, 90, 100, 120};

static launch launch_on(const int dims[4], kernel_id kernel, int precision)
{
    const comms alone = comms_single(0);
    const geometry g = geometry_of(dims, &alone);
    return (launch){.kernel = kernel, .precision = precision, .frame = {.lattice = g, .sites = g.half, .width = 1}};
}

static launch hop_on(const int dims[4], int precision, int reals, bool clover, fusion_kind fused)
{
    launch l = launch_on(dims, KERNEL_wilson_hop, precision);
    launch_option(&l, OPTION_HOP, fused == FUSE_DESCENT ? HOP_DAGGER : HOP_PLAIN);
    launch_option(&l, OPTION_LINK_REALS, reals);
    launch_option(&l, OPTION_CLOVER, clover);
    launch_option(&l, OPTION_INVERSE, fused == FUSE_RESIDUAL ? INVERT_NOTHING : INVERT_HOP);
    launch_option(&l, OPTION_ADDEND, fused == FUSE_RESIDUAL ? ADD_SITE_TERM : fused ? ADD_X : ADD_NOTHING);
    launch_option(&l, OPTION_FUSION, fused);
    l.frame.sums = fusion_sums(fused);
    return l;
}

static const int large[4] = {32, 32, 32, 32};

static long number_before(const char *log, const char *words)
{
    const char *end = strstr(log, words);
    REQUIRE(end, "ptxas did not report%s", words);
    while (end > log && end[-1] >= '0' && end[-1] <= '9')
        end--;
    return strtol(end, NULL, 10);
}

static void await_program(compiler *c, program *p)
{
    compiler_wait(c, p);
    REQUIRE(p->cubin, "%s", p->log);
}

/* Gives NULL for an architecture that this NVRTC lacks. */
static compiler *compiler_for(int architecture)
{
    compiler *c = NULL;
    if (compiler_create(architecture, NULL, &c, &err))
        CONTAINS(err.message, architecture < TURING ? "an earlier CUDA" : "a later CUDA");
    return c;
}

static void compile_every_kernel(compiler *c)
{
    program *programs[2 * KERNEL_COUNT * PRECISIONS];
    int count = 0;
    for (int kernel = 0; kernel < KERNEL_COUNT; kernel++) {
        for (int precision = 0; precision < (kernel_table[kernel].each_precision ? PRECISIONS : 1); precision++) {
            launch l = launch_on(large, kernel, kernel_table[kernel].precision + precision);
            l.frame.sums = 3;
            if (kernel == KERNEL_fields_combine || kernel == KERNEL_fields_density)
                launch_option(&l, OPTION_COMPONENTS, 3);
            launch_option(&l, OPTION_MAY_PACK, kernel == KERNEL_bicgstab_step || kernel == KERNEL_staggered_hop);
            programs[count++] = compiler_request(c, &l, NULL, WANTED_NOW);
            l.frame.lattice.spins = 1;
            programs[count++] = compiler_request(c, &l, NULL, WANTED_NOW);
        }
    }
    for (int i = 0; i < count; i++)
        await_program(c, programs[i]);
    compiler_destroy(c);
}

/* That is for Volta if NVRTC knows it, and otherwise for Hopper. THOROUGH=1 takes every architecture. */
static void every_kernel_compiles(void **state)
{
    const char *thorough = getenv("THOROUGH");
    int done = 0;
    for (const int *a = architectures; a < architectures + COUNT(architectures); a++) {
        const bool wanted =
            (thorough && strcmp(thorough, "1") == 0) || (!done && (*a == OLDEST_ARCHITECTURE || *a == HOPPER));
        compiler *c = wanted ? compiler_for(*a) : NULL;
        if (c)
            compile_every_kernel(c);
        done += c != NULL;
    }
    assert_true(done > 0);
}

/* Ends the line with the registers and spills. */
static void check_registers(compiler *c, program *p)
{
    await_program(c, p);
    const long spilled = number_before(p->log, " bytes spill stores");
    printf(": %3ld registers, %3ld bytes spilled\n", number_before(p->log, " registers"), spilled);
    AT_MOST((double)number_before(p->log, " bytes stack frame"), (double)spilled + 16);
}

static void hops_compile_and_keep_their_arrays_in_registers(void **state)
{
    enum { VARIANTS = PRECISIONS * 10 };
    static const struct {
        int reals;
        bool clover;
        fusion_kind fused;
        bool specialised;
        hop_region region;
    } forms[] = {{12, false, FUSE_NOTHING, false},
                 {8, true, FUSE_NOTHING, true},
                 {8, true, FUSE_SHADOW, false},
                 {12, true, FUSE_MINIMISE, true},
                 {18, false, FUSE_NORM, false},
                 {12, true, FUSE_DESCENT, false},
                 {18, true, FUSE_RESIDUAL, false},
                 {8, false, FUSE_NOTHING, true, REGION_INTERIOR},
                 {12, true, FUSE_MINIMISE, true, REGION_BOUNDARY},
                 {12, true, FUSE_NORM, false, REGION_BOUNDARY}};
    compiler *c;
    program *programs[VARIANTS];
    OK(compiler_create(HOPPER, NULL, &c, &err));
    for (int i = 0; i < VARIANTS; i++) {
        const int n = i % COUNT(forms);
        launch l = hop_on(large, i / COUNT(forms), forms[n].reals, forms[n].clover, forms[n].fused);
        l.sparse = forms[n].fused == FUSE_RESIDUAL;
        if (forms[n].region) {
            const comms alone = comms_single(15);
            l.frame.lattice = geometry_of(large, &alone);
            l.frame.lattice.depth = 1;
            l.frame.lattice.deferred = forms[n].region == REGION_BOUNDARY ? 14 : 0;
            launch_option(&l, OPTION_REGION, forms[n].region);
            launch_option(&l, OPTION_MAY_PACK, forms[n].region == REGION_INTERIOR);
        }
        shape s = shape_default(&l, false);
        s.registers = !forms[n].specialised ? 0 : l.precision == PRECISION_DOUBLE ? 255 : 128;
        s.streaming = forms[n].specialised;
        programs[i] = compiler_request(c, &l, &s, WANTED_NOW);
    }
    for (int i = 0; i < VARIANTS; i++) {
        const int n = i % COUNT(forms);
        printf("%-6s %-6s %2d reals, fusion %d, region %d, %-11s", precision_names[i / COUNT(forms)],
               forms[n].clover ? "clover" : "wilson", forms[n].reals, forms[n].fused, forms[n].region,
               forms[n].specialised ? "specialised" : "general");
        check_registers(c, programs[i]);
    }
    compiler_destroy(c);
}

/* Turing has no TF32, and gets the portable version. */
static void tiles_compile_and_stay_in_registers(void **state)
{
    static const kernel_id kernels[] = {KERNEL_basis_restrict, KERNEL_basis_prolong, KERNEL_block_gram,
                                        KERNEL_coarse_apply,   KERNEL_last_solve,    KERNEL_galerkin_product};
    compiler *with, *without;
    OK(compiler_create(HOPPER, NULL, &with, &err));
    OK(compiler_create(TURING, NULL, &without, &err));
    for (int i = 0; i < COUNT(kernels); i++) {
        launch l = launch_on(large, kernels[i], PRECISION_SINGLE);
        launch_option(&l, OPTION_LINK_REALS, 12);
        launch_option(&l, OPTION_CLOVER, true);
        program *portable = compiler_request(without, &l, NULL, WANTED_NOW);
        printf("%-16s", kernel_table[kernels[i]].name);
        check_registers(with, compiler_request(with, &l, NULL, WANTED_NOW));
        await_program(without, portable);
    }
    compiler_destroy(with);
    compiler_destroy(without);
}

static void staggered_hops_compile_and_keep_their_arrays_in_registers(void **state)
{
    compiler *c;
    program *programs[2 * PRECISIONS];
    OK(compiler_create(HOPPER, NULL, &c, &err));
    for (int i = 0; i < COUNT(programs); i++) {
        launch l = launch_on(large, KERNEL_staggered_hop, i / 2);
        l.frame.lattice = with_shape(l.frame.lattice, (spinor_shape){1, 1});
        launch_option(&l, OPTION_HOP, HOP_PLAIN);
        launch_option(&l, OPTION_LONG_LINKS, true);
        launch_option(&l, OPTION_LINK_REALS, i % 2 ? 9 : 13);
        shape s = shape_default(&l, false);
        s.registers = i % 2 ? (l.precision == PRECISION_DOUBLE ? 168 : 96) : 0;
        programs[i] = compiler_request(c, &l, &s, WANTED_NOW);
    }
    for (int i = 0; i < COUNT(programs); i++) {
        printf("%-6s hisq   %s", precision_names[i / 2], i % 2 ? " 9 reals, specialised" : "13 reals, general    ");
        check_registers(c, programs[i]);
    }
    compiler_destroy(c);
}

static void twisted_and_sliced_hops_compile_and_keep_their_arrays_in_registers(void **state)
{
    static const char *const names[] = {"twisted clover", "doublet", "mobius"};
    compiler *c;
    program *programs[3 * PRECISIONS];
    OK(compiler_create(HOPPER, NULL, &c, &err));
    for (int i = 0; i < COUNT(programs); i++) {
        launch l = hop_on(large, i / 3, 12, true, FUSE_NORM);
        l.kernel = (kernel_id[]){KERNEL_wilson_hop, KERNEL_doublet_hop, KERNEL_mobius_hop}[i % 3];
        l.frame.lattice.slices = (int[]){1, 2, 12}[i % 3];
        launch_option(&l, OPTION_CLOVER, i % 3 ? CLOVER_STORED : CLOVER_SOLVED);
        launch_option(&l, OPTION_TWISTED, true);
        launch_option(&l, OPTION_COLUMN, i % 3 > 0);
        shape s = shape_default(&l, false);
        s.registers = i % 2 ? (l.precision == PRECISION_DOUBLE ? 255 : 128) : 0;
        programs[i] = compiler_request(c, &l, &s, WANTED_NOW);
    }
    for (int i = 0; i < COUNT(programs); i++) {
        printf("%-6s %-14s, %-11s", precision_names[i / 3], names[i % 3], i % 2 ? "specialised" : "general");
        check_registers(c, programs[i]);
    }
    compiler_destroy(c);
}

static void dense_and_force_kernels_keep_their_arrays_in_registers(void **state)
{
    static const kernel_id kernels[] = {KERNEL_dense_overlaps,  KERNEL_dense_combine, KERNEL_paths_sum,
                                        KERNEL_bundle_products, KERNEL_staples_first, KERNEL_staples_second,
                                        KERNEL_staples_last,    KERNEL_staples_sides, KERNEL_long_derivative,
                                        KERNEL_fatten_middle};
    compiler *c;
    OK(compiler_create(HOPPER, NULL, &c, &err));
    for (const kernel_id *k = kernels; k < kernels + COUNT(kernels); k++) {
        for (int precision = 0; precision < (kernel_table[*k].each_precision ? PRECISIONS : 1); precision++) {
            launch l = launch_on(large, *k, precision);
            launch_option(&l, OPTION_ACROSS, MAX_ACROSS);
            printf("%-6s %-15s", precision_names[precision], kernel_table[*k].name);
            check_registers(c, compiler_request(c, &l, NULL, WANTED_NOW));
        }
    }
    compiler_destroy(c);
}

/* These hold all the code that differs between architectures, and all the PTX. */
static void every_architecture_compiles(void **state)
{
    int done = 0;
    EACH (i, COUNT(architectures)) {
        compiler *c = compiler_for(architectures[i]);
        if (!c)
            continue;
        const launch hop = hop_on(large, PRECISION_HALF, 8, true, FUSE_MINIMISE);
        const launch tiles = launch_on(large, KERNEL_basis_restrict, PRECISION_SINGLE);
        shape s = shape_default(&hop, false);
        s.registers = 128;
        s.streaming = true;
        program *first = compiler_request(c, &hop, &s, WANTED_NOW);
        await_program(c, compiler_request(c, &tiles, NULL, WANTED_NOW));
        await_program(c, first);
        compiler_destroy(c);
        done++;
    }
    assert_true(done >= 5);
}

static bool comes_from_disk(int architecture)
{
    compiler *c;
    OK(compiler_create(architecture, "cubin-cache", &c, &err));
    const launch l = launch_on(large, KERNEL_array_copy, PRECISION_DOUBLE);
    program *p = compiler_request(c, &l, NULL, WANTED_NOW);
    await_program(c, p);
    const bool from_disk = p->from_disk;
    compiler_destroy(c);
    return from_disk;
}

static void cubins_are_kept_and_damaged_ones_replaced(void **state)
{
    assert_false(comes_from_disk(HOPPER));
    assert_true(comes_from_disk(HOPPER));
    assert_int_equal(shell("for f in cubin-cache/cubins/*; do printf xyz | dd of=$f bs=1 seek=700 conv=notrunc; done"),
                     0);
    assert_false(comes_from_disk(HOPPER));
    assert_true(comes_from_disk(HOPPER));
    assert_false(comes_from_disk(TURING));
}

static void every_lattice_has_valid_shapes(void **state)
{
    static const int extents[] = {2, 4, 6, 10, 16, 24, 34, 48, 134};
    uint64_t seed = 1;
    for (int trial = 0; trial < 3000; trial++) {
        int dims[4];
        for (int mu = 0; mu < 4; mu++)
            dims[mu] = extents[(int)((uniform(&seed) + 0.5) * COUNT(extents))];
        launch l = launch_on(dims,
                             trial % 5 > 2 ? KERNEL_mobius_hop
                             : trial % 5   ? KERNEL_wilson_hop
                                           : KERNEL_cg_step,
                             trial % 3);
        l.frame.lattice.slices = l.kernel == KERNEL_wilson_hop ? 1 : 2 + trial / 5 % 32 * 2;
        launch_option(&l, OPTION_REGION, is_hop(&l) && trial % 7 == 0 ? REGION_BOUNDARY : REGION_ALL);
        shape candidates[MAX_CANDIDATES], first = shape_default(&l, trial % 2);
        REQUIRE(shape_is_valid(&l, &first), "no default on %dx%dx%dx%d", dims[0], dims[1], dims[2], dims[3]);
        const int count = shape_tile_candidates(&l, trial % 2, candidates);
        l.frame.width = 1 + trial % 13;
        for (int i = 0; i < count; i++) {
            const grid g = shape_apply(&l, &candidates[i], &l.frame);
            assert_true((size_t)g.blocks * g.threads * g.slots >=
                        (size_t)l.frame.lattice.half * (size_t)(l.frame.width * l.frame.lattice.slices));
            assert_true(g.site_blocks * sizeof(double[MAX_SUMS]) <= partials_bytes(&l.frame.lattice) / 2);
        }
    }
}

/* Opens the cache, and leaves what it warned of in shell_errors. */
static tunecache *open_cache(const char *directory, const char *card)
{
    assert_true(make_directories(directory, 0700));
    const int kept = dup(STDERR_FILENO), log = open("warnings", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    dup2(log, STDERR_FILENO);
    tunecache *c = tunecache_open(directory, card, 1, false);
    dup2(kept, STDERR_FILENO);
    close(kept);
    close(log);
    shell("cat warnings >&2");
    return c;
}

static void add_entry(tunecache *c, int precision)
{
    const launch l = hop_on(large, precision, 12, false, FUSE_NOTHING);
    tunecache_add(c, &l, false, &(shape){{16, 2, 2, 1}, {32, 4 << precision}, 1, 128, 1}, 1e-4);
}

/* The precisions that a new daemon would find entries for, as bits. */
static int entries_found(const char *directory, const char *card)
{
    tunecache *c = open_cache(directory, card);
    int found = 0;
    for (int precision = 0; precision < PRECISIONS; precision++) {
        const launch l = hop_on(large, precision, 12, false, FUSE_NOTHING);
        shape s;
        assert_false(tunecache_find(c, &l, true, &s));
        if (tunecache_find(c, &l, false, &s)) {
            assert_memory_equal(&s, (&(shape){{16, 2, 2, 1}, {32, 4 << precision}, 1, 128, 1}), sizeof s);
            found |= 1 << precision;
        }
    }
    tunecache_close(c);
    return found;
}

static void daemons_sharing_a_tunecache_lose_no_entry(void **state)
{
    tunecache *caches[] = {open_cache("both", "card"), open_cache("both", "card"), open_cache("both", "other\tcard")};
    write_file("both/tunecache.tsv.lock", "left by a dead daemon", 21);
    for (int i = 0; i < COUNT(caches); i++) {
        add_entry(caches[i], i);
        tunecache_close(caches[i]);
    }
    assert_int_equal(entries_found("both", "card"), 3);
    assert_string_equal(shell_errors, "");
    assert_int_equal(entries_found("both", "other\tcard"), 4);
    assert_int_equal(entries_found("both", "a third card"), 0);
    CONTAINS(shell_errors, "another card or build");
}

static void damaged_tunecache_rows_are_ignored(void **state)
{
    tunecache *c = open_cache("damaged", "card");
    for (int precision = 0; precision < PRECISIONS; precision++)
        add_entry(c, precision);
    tunecache_close(c);
    shell("sed -i 's/$/\\r/' damaged/tunecache.tsv");
    assert_int_equal(entries_found("damaged", "card"), 7);
    shell("sed -i '/single/s/16x2x2x1/16x3x0x1/' damaged/tunecache.tsv; truncate -s -9 damaged/tunecache.tsv");
    assert_int_equal(entries_found("damaged", "card"), 1);
    CONTAINS(shell_errors, "1 damaged row");
}

static void tuning_of_another_build_is_taken_only_if_asked_for(void **state)
{
    const launch l = hop_on(large, PRECISION_SINGLE, 12, false, FUSE_NOTHING);
    tunecache *c = open_cache("versions", "card");
    add_entry(c, PRECISION_SINGLE);
    tunecache_close(c);
    for (int i = 0; i < 4; i++) {
        shape s;
        c = tunecache_open("versions", i == 2 ? "cart" : "card", 2, i == 1 || i == 2);
        assert_int_equal(tunecache_find(c, &l, false, &s), i == 1);
        add_entry(c, PRECISION_HALF);
        tunecache_close(c);
    }
}

static void foreign_tunecache_is_left_alone(void **state)
{
    shell("mkdir foreign; printf 'tunecache\\t1.1.0\\tsm_90\\n32x32x32x32\\tDslash\\n' | tee original "
          ">foreign/tunecache.tsv");
    tunecache *c = open_cache("foreign", "card");
    CONTAINS(shell_errors, "another program's");
    add_entry(c, PRECISION_SINGLE);
    tunecache_close(c);
    assert_int_equal(shell("cmp original foreign/tunecache.tsv"), 0);
    assert_int_equal(entries_found("foreign", "card"), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kernel_compiles),
        cmocka_unit_test(tiles_compile_and_stay_in_registers),
        cmocka_unit_test(hops_compile_and_keep_their_arrays_in_registers),
        cmocka_unit_test(staggered_hops_compile_and_keep_their_arrays_in_registers),
        cmocka_unit_test(twisted_and_sliced_hops_compile_and_keep_their_arrays_in_registers),
        cmocka_unit_test(dense_and_force_kernels_keep_their_arrays_in_registers),
        cmocka_unit_test(every_architecture_compiles),
        cmocka_unit_test(cubins_are_kept_and_damaged_ones_replaced),
        cmocka_unit_test(every_lattice_has_valid_shapes),
        cmocka_unit_test(daemons_sharing_a_tunecache_lose_no_entry),
        cmocka_unit_test(damaged_tunecache_rows_are_ignored),
        cmocka_unit_test(tuning_of_another_build_is_taken_only_if_asked_for),
        cmocka_unit_test(foreign_tunecache_is_left_alone),
    };
    /* Where there is a driver, NVRTC keeps a cache, and what comes from that has no report of its registers. */
    setenv("CUDA_CACHE_DISABLE", "1", true);
    return RUN_TESTS(tests, NULL, NULL);
}
