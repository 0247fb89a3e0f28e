/* What holds for every operation: its descriptor is whole, it waits for its kernels and for the jobs before it. */
#include "ops/common/operation.h"
#include "support/bare_client.h"
#include "support/sample_requests.h"

#include <stdlib.h>
#include <unistd.h>

static bool has_sample(const operation *op)
{
    bool found = false;
    for (int i = 0; i < sample_request_count && !found; i++) {
        Qd__Request *m = sample_request(i);
        const Qd__Job *sample = m->body_case == QD__REQUEST__BODY_SUBMIT ? m->submit->jobs[0] : NULL;
        found = sample && (int)sample->kind_case == op->kind && (!op->claims || op->claims(&(decoder){sample}));
        qd__request__free_unpacked(m, NULL);
    }
    return found;
}

static int count_operations(unsigned kind)
{
    int count = 0;
    for (const operation *const *op = operation_table; *op; op++)
        count += (*op)->kind == (int)kind;
    return count;
}

static void every_operation_has_a_whole_descriptor_and_a_sample(void **state)
{
    for (const operation *const *row = operation_table; *row; row++) {
        const operation *op = *row;
        const ProtobufCFieldDescriptor *f =
            protobuf_c_message_descriptor_get_field(&qd__job__descriptor, (unsigned)op->kind);
        REQUIRE(f && f->flags & PROTOBUF_C_FIELD_FLAG_ONEOF, "operation %d has no kind", (int)(row - operation_table));
        REQUIRE(op->name && op->decode && op->need && op->start, "%s lacks its name, decode, need or start", f->name);
        REQUIRE(op->claims || count_operations(f->id) == 1, "%s has several operations, and each needs `claims`",
                f->name);
        REQUIRE(op->step || !op->in_batches, "%s runs in batches, and so needs `step`", f->name);
        REQUIRE(!op->step || !op->is_immediate, "%s is immediate, and so has no `step`", f->name);
        REQUIRE(has_sample(op), "%s has no sample in sample_requests.c", f->name);
    }
}

static void every_kind_of_job_has_an_operation(void **state)
{
    const ProtobufCMessageDescriptor *d = &qd__job__descriptor;
    for (const ProtobufCFieldDescriptor *f = d->fields; f < d->fields + d->n_fields; f++)
        REQUIRE(!(f->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) || count_operations(f->id), "%s has no operation", f->name);
}

static void no_operation_launches_a_kernel_that_is_still_compiling(void **state)
{
    const test_daemon usual = shared;
    shared = faulty_daemon_start("SLOW_COMPILER=1");
    bare_client c = open_client();
    attach_side(&c);
    int succeeded = 0;
    for (int i = 0; i < sample_request_count; i++) {
        Qd__Request *m = sample_request(i);
        if (m->body_case == QD__REQUEST__BODY_SUBMIT) {
            const quarkd_status status = send_request(&c, m);
            REQUIRE(status != QUARKD_DEVICE_FAULT, "sample %d: %s", i, err.message);
            succeeded += !status;
        }
        qd__request__free_unpacked(m, NULL);
    }
    assert_true(succeeded >= 38);
    close_client(&c);
    daemon_stop(&shared);
    shared = usual;
}

static long count_waits_for_compiler(const test_daemon *d)
{
    PASSES("grep -c 'a wait for the compiler' %s", d->log);
    return strtol(shell_output, NULL, 10);
}

/* The set-up waits once, its inverses once, and the cycle once. */
static void the_stages_of_multigrids_set_up_compile_side_by_side(void **state)
{
    test_daemon d = faulty_daemon_start("SLOW_COMPILER=1");
    problem p = problem_create(d.session, lattice_random((int[]){4, 4, 4, 8}, 1, 1));
    const quarkd_action a = plain_action(QUARKD_CLOVER, 0.1);
    quarkd_options o = QUARKD_OPTIONS_INIT;
    solve_and_check(&p, &a, &o);
    const long before = count_waits_for_compiler(&d);
    o.solver = QUARKD_MULTIGRID;
    o.no_fallback = true;
    solve_and_check(&p, &a, &o);
    AT_MOST((double)(count_waits_for_compiler(&d) - before), 3);
    problem_destroy(&p);
    daemon_stop(&d);
}

/* x = M^-1 b, y = M x, and then x = M b, with no wait in between. The last must not overtake the second. */
static void jobs_run_as_if_one_after_another(void **state)
{
    problem p = problem_create(shared.session, lattice_random((int[]){4, 4, 4, 8}, 1, 1));
    const quarkd_action a = plain_action(QUARKD_WILSON, 0.1);
    quarkd_options urgent = QUARKD_OPTIONS_INIT;
    quarkd_spinor *resident;
    urgent.priority = 1;
    OK(quarkd_spinor_resident(p.session, p.lattice.dims, &resident, &err));
    for (int i = 0; i < 2; i++) {
        quarkd_spinor *x = i ? resident : p.out;
        quarkd_job *jobs[3];
        memset(p.y, 0, spinor_numbers(&p.lattice) * sizeof *p.y);
        OK(quarkd_solve_submit(p.gauge, &a, NULL, p.in, x, &jobs[0], &err));
        OK(quarkd_apply_submit(p.gauge, &a, NULL, x, p.other, &jobs[1], &err));
        OK(quarkd_apply_submit(p.gauge, &a, &urgent, p.in, x, &jobs[2], &err));
        for (int k = COUNT(jobs) - 1; k >= 0; k--) {
            OK(quarkd_job_wait(jobs[k], QUARKD_FOREVER, NULL, &err));
            quarkd_job_destroy(jobs[k]);
        }
        for (size_t n = 0; n < spinor_numbers(&p.lattice); n++)
            AT_MOST(cabs(p.y[n] - p.b[n]), 1e-7);
    }
    quarkd_spinor_destroy(resident);
    problem_destroy(&p);
}

static void job_fails_if_the_writer_of_its_input_does(void **state)
{
    problem p = slow_problem(shared.session);
    const quarkd_action a = plain_action(QUARKD_WILSON, 3);
    quarkd_job *writer = submit_slow_solve(&p, p.out), *reader, *rewriter;
    OK(quarkd_apply_submit(p.gauge, &a, NULL, p.out, p.other, &reader, &err));
    OK(quarkd_solve_submit(p.gauge, &a, NULL, p.in, p.out, &rewriter, &err));
    await_counter(p.session, "jobs_queued", 2);
    quarkd_job_destroy(writer);
    FAILS(quarkd_job_wait(reader, QUARKD_FOREVER, NULL, &err), QUARKD_CANCELLED, "write one of its inputs has failed");
    quarkd_job_destroy(reader);
    collect_and_check(rewriter, &p, &a, p.x);
    problem_destroy(&p);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_operation_has_a_whole_descriptor_and_a_sample),
        cmocka_unit_test(every_kind_of_job_has_an_operation),
        cmocka_unit_test(no_operation_launches_a_kernel_that_is_still_compiling),
        cmocka_unit_test(the_stages_of_multigrids_set_up_compile_side_by_side),
        cmocka_unit_test(jobs_run_as_if_one_after_another),
        cmocka_unit_test(job_fails_if_the_writer_of_its_input_does),
    };
    return RUN_TESTS(tests, start_shared, stop_shared);
}
