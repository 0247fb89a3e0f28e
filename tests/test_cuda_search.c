/* The tuner's search and its trials, over a driver that runs nothing: see helpers/idle_driver.c. */
#include "support/harness.h"

#include "cuda/tunecache.h"
#include "lattice/hop.h"
#include "launch_list.h"
#include <dlfcn.h>
#include <unistd.h>

typedef struct {
    backend *backend;
    launch launch;
} queued_hop;

static void queue_hop(void *context)
{
    queued_hop *h = context;
    h->backend->launch(h->backend, NULL, &h->launch);
}

/* What a new back end leaves in the cache, for a hop too large for the L2 cache. */
static shape tuned_shape(gpu_switches switches, uint64_t searches)
{
    const comms alone = comms_single(0);
    const geometry g = with_shape(geometry_of((int[]){16, 16, 16, 32}, &alone), (spinor_shape){1, 1});
    queued_hop h = {.launch = {.kernel = KERNEL_staggered_hop,
                               .precision = PRECISION_SINGLE,
                               .frame = {.lattice = g, .sites = g.half, .width = 1},
                               .model = &(slot){0},
                               .operand_bytes[OPERAND_OUT] = (size_t)g.half * sizeof(float[6])}};
    launch_option(&h.launch, OPTION_HOP, HOP_PLAIN);
    launch_option(&h.launch, OPTION_LINK_REALS, 18);
    switches.no_numa = true;
    OK(cuda_backend_create(&(backend_settings){.cache_directory = ".", .tuning = TUNING_HERE, .switches = switches},
                           &h.backend, &err));
    backend *b = h.backend;
    launch_list list;
    launch_list_record(&list, b, queue_hop, &h);
    while (!b->prepare(b, PREPARE_TUNE, &list))
        usleep(1000);
    launch_list_free(&list);
    queue_hop(&h);
    assert_string_equal(b->fault.message, "");
    assert_int_equal(b->counters.tuned, searches);
    assert_int_equal(b->counters.specialised_launches, 1);

    shape s;
    tunecache *c = tunecache_open(".", b->device_name, b->identity, false);
    assert_true(tunecache_find(c, &h.launch, false, &s));
    assert_int_equal(shape_threads(&h.launch, &s), 64);
    tunecache_close(c);
    b->destroy(b);
    return s;
}

static void load_idle_driver(void)
{
    assert_int_equal(shell("printf %%s \"$(command -v idle-driver.so)\""), 0);
    REQUIRE(dlopen(shell_output, RTLD_NOW), "%s", dlerror());
}

static void a_kernel_over_items_has_a_variant_for_each_number_of_spins(void **state)
{
    backend *b;
    load_idle_driver();
    OK(cuda_backend_create(&(backend_settings){.cache_directory = ".", .switches.no_numa = true}, &b, &err));
    for (int spins = 1; spins <= 4; spins += 3) {
        const uint64_t before = b->counters.compiled;
        b->launch(b, NULL,
                  &(launch){.kernel = KERNEL_time_slice_norms,
                            .frame = {.lattice.spins = spins, .items = 1},
                            .args = &(slice_norm_args){.lanes = 1}});
        assert_int_equal(b->counters.compiled, before + 1);
    }
    b->destroy(b);
}

/* A spinor without spins is an empty array. */
static void a_kernel_that_does_not_compile_is_no_fault(void **state)
{
    queued_hop h = {.launch = {.kernel = KERNEL_time_slice_norms, .frame = {.lattice.spins = 0, .items = 1}}};
    load_idle_driver();
    OK(cuda_backend_create(&(backend_settings){.switches.no_numa = true}, &h.backend, &err));
    backend *b = h.backend;
    launch_list list;
    launch_list_record(&list, b, queue_hop, &h);
    for (; !b->uncompiled.status; usleep(1000))
        assert_false(b->prepare(b, PREPARE_COMPILE, &list));
    launch_list_free(&list);
    CONTAINS(b->uncompiled.message, "NVRTC cannot compile the kernel time_slice_norms_double");
    assert_int_equal(b->fault.status, QUARKD_OK);
    b->destroy(b);
}

static void search_finds_the_fastest_shape_that_is_allowed_and_keeps_it(void **state)
{
    load_idle_driver();
    assert_int_equal(tuned_shape((gpu_switches){0}, 1).shared, 20);
    assert_int_equal(tuned_shape((gpu_switches){.blocking = true}, 0).shared, 20);
    assert_int_equal(tuned_shape((gpu_switches){.no_shared_tuning = true}, 1).shared, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_kernel_over_items_has_a_variant_for_each_number_of_spins),
                                       cmocka_unit_test(a_kernel_that_does_not_compile_is_no_fault),
                                       cmocka_unit_test(search_finds_the_fastest_shape_that_is_allowed_and_keeps_it)};
    return RUN_TESTS(tests, NULL, NULL);
}
