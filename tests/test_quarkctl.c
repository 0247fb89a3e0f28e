/* quarkctl and the example, run as a user would. */
#include "support/harness.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#define OPERATOR "--gauge u.npy --action clover --kappa 0.12 --csw 1.5"

static const int dims[4] = {4, 2, 4, 6}, array_shape[] = {6, 4, 2, 4, 4, 3};
static const quarkd_action action = {sizeof action, QUARKD_CLOVER, 0,      0.12, 1.5, NAN, 1,
                                     {1, 1, 1, -1}, .u0 = 1,       .b5 = 1};
static problem p;
static json_t *report;

static int set_up(void **state)
{
    start_shared(state);
    setenv("QUARKD_SERVER", shared.address, true);
    p = problem_create(shared.session, lattice_random(dims, 1, 1));
    OK(quarkd_array_write("u.npy", 7, (int[]){6, 4, 2, 4, 4, 3, 3}, (double *)p.lattice.links, &err));
    OK(quarkd_array_write("b.npy", 6, array_shape, (double *)p.b, &err));
    return 0;
}

static int tear_down(void **state)
{
    json_decref(report);
    problem_destroy(&p);
    return stop_shared(state);
}

/* Runs it with --json, and leaves the object in `report`. */
static void quarkctl(int expected, const char *words)
{
    REQUIRE(shell("quarkctl %s --json", words) == expected, "%s: %s", words, shell_errors);
    json_decref(report);
    report = json_loads(shell_output, 0, NULL);
    REQUIRE(json_is_object(report), "this is not a JSON object: %s", shell_output);
}

static double number_at(const char *key)
{
    REQUIRE(json_is_number(json_object_get(report, key)), "there is no number %s in %s", key, shell_output);
    return json_number_value(json_object_get(report, key));
}

static double element(const char *key, size_t i)
{
    return json_number_value(json_array_get(json_object_get(report, key), i));
}

static void options_reach_the_operator(void **state)
{
    quarkd_action a = awkward_action(QUARKD_CLOVER);
    quarkd_options o = QUARKD_OPTIONS_INIT;
    a.mass = -0.2;
    o.matrix = QUARKD_NORMAL;
    o.sites = QUARKD_ODD_SITES;
    o.schur = QUARKD_ASYMMETRIC;
    o.shift = 0.5;
    quarkctl(
        0,
        "apply --gauge u.npy --action clover --mass -0.2 --csw=1.3 --csw-t 0.7 --anisotropy 1.4 --boundary -1,1,-1,-1 "
        "--normal --parity odd --schur asymmetric --shift 0.5 --reconstruct 8 --in b.npy --out x.npy");
    assert_true(number_at("reconstruct") == 8);
    OK(quarkd_array_read("x.npy", 6, array_shape, (double *)p.x, &err));
    reference_apply(&p.lattice, &a, &o, p.y, p.b);
    AT_MOST(spinor_distance(&p.lattice, p.x, p.y), 1e-14);
}

static double residual_of_output(void)
{
    OK(quarkd_array_read("x.npy", 6, array_shape, (double *)p.x, &err));
    return reference_residual(&p.lattice, &action, (quarkd_options[]){QUARKD_OPTIONS_INIT}, p.x, p.b, NULL);
}

static void solve_reports_its_residual_and_fails_on_a_miss(void **state)
{
    quarkctl(1, "solve " OPERATOR " --in b.npy --out x.npy --max-iterations 5");
    CONTAINS(shell_output, "\"status\": \"iteration_limit\"");
    AT_MOST(fabs(residual_of_output() / number_at("residual") - 1), 1e-9);
    assert_int_equal(shell("mv x.npy best.npy"), 0);
    quarkctl(0, "solve " OPERATOR " --in b.npy --guess best.npy --out x.npy --tol 1e-12 --solver cg --sloppy half");
    AT_MOST(residual_of_output(), 1e-12);
    CONTAINS(shell_output, "\"solver\": \"cg\", \"precision\": \"half\"");
}

static void propagator_and_example_give_the_pion(void **state)
{
    double pion[6] = {0};
    for (size_t source = 0; source < 12; source++) {
        memset(p.y, 0, 12 * p.lattice.sites * sizeof *p.y);
        p.y[source] = 1;
        OK(quarkd_solve(p.gauge, &action, NULL, p.other, p.out, NULL, &err));
        for (size_t i = 0; i < 12 * p.lattice.sites; i++)
            pion[coordinate(&p.lattice, i / 12, 3)] += pow(cabs(p.x[i]), 2);
    }
    quarkctl(0, "propagator " OPERATOR " --source point:0,0,0,0 --correlator pion");
    for (size_t t = 0; t < 6; t++) {
        const double m = element("effective_mass", t), distance = 3 - (double)t;
        AT_MOST(fabs(element("pion", t) / pion[t] - 1), 1e-8);
        AT_MOST(fabs(cosh(m * distance) / cosh(m * (distance - 1)) * pion[(t + 1) % 6] / pion[t] - 1), 1e-8);
    }
    char *line = shell_output;
    assert_int_equal(shell("example-pion u.npy"), 0);
    for (int t = 0; t < 6; t++) {
        assert_int_equal(strtol(line, &line, 10), t);
        AT_MOST(fabs(strtod(line, &line) / pion[t] - 1), 1e-8);
    }
    assert_int_equal(shell("example-chroma"), 0);
    CONTAINS(shell_output, "asymmetric multi-shift shift 1 ");
}

static void status_shows_that_a_second_client_builds_nothing(void **state)
{
    double uploads[2], terms[2];
    for (int i = 0; i < 2; i++) {
        quarkctl(0, "solve " OPERATOR " --in b.npy --out x.npy");
        quarkctl(0, "status");
        uploads[i] = number_at("gauge_uploads");
        terms[i] = number_at("clover_terms_built");
    }
    assert_true(uploads[0] > 0 && uploads[1] == uploads[0] && terms[0] > 0 && terms[1] == terms[0]);
}

static void generate_writes_a_numbered_chain(void **state)
{
    quarkctl(
        0,
        "gauge generate --dims 4,2,2,4 --beta 5.7 --seed 5 --therm 3 --skip 2 --count 3 --start hot --out 'a b.npy'");
    const double last = element("plaquettes", 6);
    quarkctl(0, "gauge generate --dims 4x2x2x4 --beta 5.7 --seed 5 --therm 7 --start hot --out one.npy");
    assert_int_equal(shell("cmp one.npy 'a b-0003.npy' && ! cmp 'a b-0001.npy' 'a b-0002.npy'"), 0);
    quarkctl(0, "gauge info one.npy --server ipc://absent");
    AT_MOST(fabs(number_at("plaquette") - last), 1e-14);
    assert_true(element("dims", 0) == 4 && element("dims", 1) == 2);
}

static void standalone_daemon_leaves_nothing_behind(void **state)
{
    assert_int_equal(shell("mkdir private && TMPDIR=$PWD/private quarkctl solve --standalone --partition 9 " OPERATOR
                           " --in b.npy --out x.npy && rmdir private"),
                     0);
    AT_MOST(residual_of_output(), 1e-10);
}

static void progress_shows_on_a_terminal_only(void **state)
{
    assert_int_equal(
        shell("script -qec 'quarkctl gauge generate --dims 2 --beta 6 --therm 3 --out t.npy' /dev/null </dev/null"), 0);
    CONTAINS(shell_output, "sweep 3 of 3");
    assert_int_equal(shell("quarkctl gauge generate --dims 2 --beta 6 --therm 3 --out t.npy"), 0);
    assert_string_equal(shell_errors, "");
}

static void benchmarks_and_warm_run(void **state)
{
    static const char *const rows[] = {"bench dslash --action clover --dims 4 --precision half --rhs 3",
                                       "bench blas --dims 4", "bench solve --dims 4 --rhs 2 --kappa 0.1",
                                       "bench iteration --dims 4 --kappa 0.1",
                                       "bench service --dims 4 --clients 3 --fields 2 --kappa=0.1 --tol 1e-6"};
    for (int i = 0; i < COUNT(rows); i++) {
        quarkctl(0, rows[i]);
        assert_true(number_at("value") > 0 && number_at("copy_gbs") > 0);
        if (i == 0)
            AT_MOST(fabs(number_at("gflops") * number_at("value") / (128 * 1.824) - 1), 1e-9);
    }
    const uint64_t solves = counter(shared.session, "solves");
    quarkctl(0, "warm --dims 4,4,2,2 --action wilson");
    assert_int_equal(counter(shared.session, "solves"), solves + 1);
}

static void mistakes_are_named(void **state)
{
    static const struct {
        const char *words, *message;
        int status;
    } cases[] = {
        {"solve " OPERATOR " --in b.npy", "--out is needed", 2},
        {"solve " OPERATOR " --in b.npy --out x.npy --tolerance 1", "no option --tolerance", 2},
        {"solve " OPERATOR " --in b.npy --out x.npy --mass 1", "either --mass or --kappa", 2},
        {"solve " OPERATOR " --in b.npy --out x.npy --tol 1,5", "not a finite number", 2},
        {"solve " OPERATOR " --in b.npy --out x.npy --solver gmres",
         "auto, cg, eigcg, bicgstab, bicgstab-l, gcr or multigrid", 2},
        {"solve " OPERATOR " --in b.npy --out x.npy --backend cpu", "add --standalone", 2},
        {"solve " OPERATOR " --in u.npy --out x.npy", "it must be (6, 4, 2, 4, 4, 3)", 1},
        {"solve " OPERATOR " --in b.npy --out absent/x.npy", "cannot write absent/x.npy", 1},
        {"apply --gauge u.npy --action clover --mass 1 --in b.npy --out x.npy", "needs --csw", 2},
        {"propagator " OPERATOR " --source point:0,0,0", "point:X,Y,Z,T", 2},
        {"propagator " OPERATOR " --source point:0,0,0,6", "t = 6", 2},
        {"gauge generate --dims 4,4,4,3 --beta 6 --out g.npy", "is odd", 2},
        {"gauge info \"$(printf 'a\\377\"\\nb')\"", "No such file", 1},
    };
    for (int i = 0; i < COUNT(cases); i++) {
        quarkctl(cases[i].status, cases[i].words);
        CONTAINS(shell_errors, cases[i].message);
        assert_true(strchr(shell_errors, '\n')[1] == 0);
        assert_true(json_is_string(json_object_get(report, "error")));
    }
}

static void help_lists_commands_and_their_options(void **state)
{
    assert_int_equal(shell("quarkctl --help"), 0);
    CONTAINS(shell_output, "gauge generate");
    assert_int_equal(shell("quarkctl propagator --help"), 0);
    CONTAINS(shell_output, "--heavy-quark-tol");
    assert_null(strstr(shell_output, "--beta"));
    assert_int_equal(shell("quarkctl gauge frobnicate"), 2);
    CONTAINS(shell_errors, "gauge info");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(options_reach_the_operator),
        cmocka_unit_test(solve_reports_its_residual_and_fails_on_a_miss),
        cmocka_unit_test(propagator_and_example_give_the_pion),
        cmocka_unit_test(status_shows_that_a_second_client_builds_nothing),
        cmocka_unit_test(generate_writes_a_numbered_chain),
        cmocka_unit_test(standalone_daemon_leaves_nothing_behind),
        cmocka_unit_test(progress_shows_on_a_terminal_only),
        cmocka_unit_test(benchmarks_and_warm_run),
        cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(help_lists_commands_and_their_options),
    };
    return RUN_TESTS(tests, set_up, tear_down);
}
