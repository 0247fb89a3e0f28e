/* Every kind of request, with each of its numbers spoilt in turn, while another user's work goes on. */
#include "support/bare_client.h"
#include "support/sample_requests.h"
#include "support/users.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static int start_small(void **state)
{
    shared = ranks_start(1, "--quiet --device-memory 64 --shared-memory 64 %s", geteuid() ? "" : FOR_MEMBERS);
    return 0;
}

/* As another user if that can be done, since the daemon's own may drain it. */
static bare_client open_as(uid_t uid, bool with_handles)
{
    const bool root = !geteuid();
    if (root) {
        need_other_users();
        become(uid);
    }
    bare_client c = open_client();
    attach_side(&c);
    if (root)
        become_root();
    for (int i = 0; i < SAMPLE_SET_UP && with_handles; i++)
        OK(send_sample(&c, i));
    return c;
}

static bool is_harmless(const Qd__Request *m)
{
    return m->body_case != QD__REQUEST__BODY_DRAIN || !geteuid();
}

typedef struct {
    bare_client *client;
    const Qd__Request *request;
    int tried;
} trial;

typedef void spoiler(trial *, const ProtobufCFieldDescriptor *, void *value);

/* Calls `spoil` on every number in the message. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static void visit(trial *t, ProtobufCMessage *m, spoiler *spoil)
{
    for (const ProtobufCFieldDescriptor *f = m->descriptor->fields; f < m->descriptor->fields + m->descriptor->n_fields;
         f++) {
        const void *quantifier = (char *)m + f->quantifier_offset;
        const bool repeated = f->label == PROTOBUF_C_LABEL_REPEATED;
        char *values = repeated ? *(char **)((char *)m + f->offset) : (char *)m + f->offset;
        const size_t size = f->type == PROTOBUF_C_TYPE_MESSAGE || f->type == PROTOBUF_C_TYPE_DOUBLE ? 8 : 4;
        if (f->flags & PROTOBUF_C_FIELD_FLAG_ONEOF && *(const uint32_t *)quantifier != f->id)
            continue;
        for (size_t i = 0; i < (repeated ? *(const size_t *)quantifier : 1); i++) {
            if (f->type != PROTOBUF_C_TYPE_MESSAGE)
                spoil(t, f, values + i * size);
            else if (((void **)values)[i])
                visit(t, ((void **)values)[i], spoil);
        }
    }
}

static void for_each_number(bare_client *c, spoiler *spoil, int at_least)
{
    trial t = {c};
    for (int i = 0; i < sample_request_count; i++) {
        Qd__Request *m = sample_request(i);
        t.request = m;
        visit(&t, &m->base, spoil);
        qd__request__free_unpacked(m, NULL);
    }
    assert_true(t.tried >= at_least);
}

static void must_be_refused(trial *t, const ProtobufCFieldDescriptor *f, void *value, const void *bad, size_t size)
{
    char kept[8];
    memcpy(kept, value, size);
    memcpy(value, bad, size);
    const quarkd_status status = send_request(t->client, t->request);
    REQUIRE((status == QUARKD_INVALID || status == QUARKD_NOT_FOUND || status == QUARKD_NO_MEMORY) && err.message[0],
            "a bad %s gives %s", f->name, quarkd_status_name(status));
    memcpy(value, kept, size);
    t->tried++;
}

static bool is_named(const ProtobufCFieldDescriptor *f, const char *names)
{
    char word[64];
    snprintf(word, sizeof word, " %s ", f->name);
    return strstr(names, word);
}

static bool is_handle(const ProtobufCFieldDescriptor *f, const void *value)
{
    return is_named(f, " handle gauge from field ") && *(const uint64_t *)value;
}

static void samples_are_valid_and_so_are_their_duplicates(void **state)
{
    bare_client c = open_as(ALICE, true);
    for (int i = SAMPLE_SET_UP; i < sample_request_count; i++) {
        Qd__Request *m = sample_request(i);
        const Qd__Job__KindCase kind = m->body_case == QD__REQUEST__BODY_SUBMIT ? m->submit->jobs[0]->kind_case : 0;
        const bool once = kind == QD__JOB__KIND_REMOVE_NAME || m->body_case == QD__REQUEST__BODY_RELEASE;
        const quarkd_status expected =
            kind == QD__JOB__KIND_FIND_GAUGE || kind == QD__JOB__KIND_MOVE_BLOCK ? QUARKD_NOT_FOUND
            : kind == QD__JOB__KIND_BENCHMARK                                    ? QUARKD_NO_MEMORY
            : m->body_case == QD__REQUEST__BODY_DRAIN || (kind == QD__JOB__KIND_OBSERVE && !geteuid()) ? QUARKD_DENIED
                                                                                                       : QUARKD_OK;
        const bool in_order = kind == QD__JOB__KIND_SPACE && m->submit->jobs[0]->space->task == QUARKD_SPACE_WRITE;
        for (int again = 0; again < 2 - in_order && is_harmless(m); again++)
            REQUIRE(send_request(&c, m) == (again && once ? QUARKD_NOT_FOUND : expected), "sample %d: %s", i,
                    err.message);
        qd__request__free_unpacked(m, NULL);
    }
    close_client(&c);
}

static void use_as_it_is(trial *t, const ProtobufCFieldDescriptor *f, void *value)
{
    if (is_handle(f, value)) {
        FAILS(send_request(t->client, t->request), QUARKD_NOT_FOUND, "this session");
        t->tried++;
    }
}

static void handles_of_another_user_and_stale_ones_name_nothing(void **state)
{
    bare_client alice = open_as(ALICE, true), bob = open_as(BOB, false);
    for_each_number(&bob, use_as_it_is, 25);
    memcpy(bob.id, alice.id, sizeof bob.id);
    for (int i = 0; i < sample_request_count && !geteuid(); i++) {
        const quarkd_status status = send_sample(&bob, i);
        assert_true(bob.reply->welcome && !status ? bob.reply->body_case == QD__REPLY__BODY_WELCOME
                                                  : bob.reply->session_ended);
    }
    Qd__Release m = QD__RELEASE__INIT;
    for (m.handle = 1; m.handle <= SAMPLE_SET_UP; m.handle++)
        OK(bare_call(&alice, QD__REQUEST__BODY_RELEASE, &m));
    for_each_number(&alice, use_as_it_is, 25);
    close_client(&alice);
    close_client(&bob);
}

static void spoil_number(trial *t, const ProtobufCFieldDescriptor *f, void *value)
{
    static const int32_t extents[] = {-2, 3, 4098, INT32_MAX - 1, INT32_MIN};
    static const uint64_t sizes[] = {UINT64_MAX, UINT64_MAX - 15, (uint64_t)1 << 40};
    static const double reals[] = {NAN, INFINITY, -INFINITY};
    for (int i = 0; i < COUNT(reals) && f->type == PROTOBUF_C_TYPE_DOUBLE; i++)
        must_be_refused(t, f, value, &reals[i], sizeof(double));
    for (int i = 0; i < COUNT(extents) && is_named(f, " dims extent origin site boundary "); i++)
        must_be_refused(t, f, value, &extents[i], sizeof(int32_t));
    if (f->type != PROTOBUF_C_TYPE_DOUBLE && f->type != PROTOBUF_C_TYPE_STRING &&
        is_named(
            f,
            " spins slices slice spin colour kind matrix sites schur reduce_to precision sloppy link_reals solver ls "
            "cycle_length mr_steps max_iterations sweeps overrelaxations start phases width source_time priority "
            "steps stride gamma momentum momenta time_step link_order spinor_order "))
        must_be_refused(t, f, value, &(int32_t){INT32_MAX}, sizeof(int32_t));
    const bool in_buffer =
        is_named(f, " offset ") && ((uint64_t *)value)[-1] && ((uint64_t *)value)[-1] != SAMPLE_DEVICE_BUFFER;
    for (int i = 0; i < COUNT(sizes) && (is_named(f, " bytes ") || in_buffer || is_handle(f, value)); i++)
        must_be_refused(t, f, value, &sizes[i], sizeof(uint64_t));
    if (in_buffer)
        must_be_refused(t, f, value,
                        &(uint64_t){SAMPLE_BUFFER_BYTES - (t->request->body_case == QD__REQUEST__BODY_SUBMIT ? 16 : 8)},
                        sizeof(uint64_t));
}

/* The largest extents that are allowed one by one. */
static void spoil_whole_lattice(trial *t, const ProtobufCFieldDescriptor *f, void *value)
{
    int32_t *dims = value;
    if (!is_named(f, " dims ") || dims[0] != 2)
        return;
    const bool takes_memory = t->request->submit->jobs[0]->kind_case != QD__JOB__KIND_CHECK_TRANSPORTS;
    for (int extent = takes_memory ? 64 : 256; extent <= MAX_EXTENT; extent *= 4) {
        dims[0] = dims[1] = dims[2] = dims[3] = extent;
        must_be_refused(t, f, value, &extent, sizeof extent);
    }
}

static void bad_numbers_are_refused_beside_another_users_solve(void **state)
{
    problem p = problem_create(shared.session, lattice_random((int[]){4, 4, 4, 8}, 1, 1));
    const quarkd_action a = plain_action(QUARKD_WILSON, -1);
    bare_client c = open_as(ALICE, true);
    quarkd_job *job;
    OK(quarkd_solve_submit(p.gauge, &a, NULL, p.in, p.out, &job, &err));
    for_each_number(&c, spoil_number, 800);
    for_each_number(&c, spoil_whole_lattice, 28);
    collect_and_check(job, &p, &a, p.x);
    problem_destroy(&p);
    close_client(&c);
}

static void truncated_requests_are_answered(void **state)
{
    bare_client c = open_as(ALICE, true);
    for (int i = 0; i < sample_request_count; i++) {
        uint8_t bytes[1024];
        Qd__Request *m = sample_request(i);
        const size_t size = bare_pack(&c, m->body_case, m->hello, bytes);
        for (size_t length = 0; length < size; length++)
            assert_int_not_equal(bare_send_bytes(&c, bytes, length), QUARKD_OK);
        qd__request__free_unpacked(m, NULL);
    }
    close_client(&c);
}

typedef struct {
    volatile double *numbers;
    _Atomic bool enough;
} scribbler;

static void *scribble(void *argument)
{
    scribbler *s = argument;
    static const double values[] = {1, -0.25, 1e300, NAN, 0, 3};
    for (size_t round = 0; !s->enough; round++, usleep(20))
        for (size_t i = round % 7; i < SAMPLE_BUFFER_BYTES / 8; i += 7)
            s->numbers[i] = values[round / 7 % COUNT(values)];
    return NULL;
}

/* The other user's solves share the batch of one of the samples. */
static void buffer_rewritten_during_a_request_spoils_that_request_alone(void **state)
{
    problem p = problem_create(shared.session, lattice_random((int[]){2, 2, 2, 2}, 1, 1));
    const quarkd_action a = plain_action(QUARKD_WILSON, 0.5);
    bare_client c = open_as(ALICE, false);
    int descriptor;
    Qd__Request *create = sample_request(SAMPLE_BUFFER - 1);
    OK(send_sample(&c, 0));
    OK(bare_call(&c, create->body_case, create->submit));
    OK(next_result(&c));
    assert_int_equal(receive_with_descriptor(c.side, &(char){0}, 1, &descriptor), 1);
    OK(send_sample(&c, SAMPLE_SPINOR - 1));
    scribbler s = {mmap(NULL, SAMPLE_BUFFER_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0)};
    assert_int_not_equal(ftruncate(descriptor, 0), 0);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, scribble, &s), 0);
    for (int n = 0; n < 10 * sample_request_count; n++) {
        Qd__Request *m = sample_request(n % sample_request_count);
        quarkd_job *job;
        if (n % sample_request_count >= SAMPLE_SET_UP && m->body_case == QD__REQUEST__BODY_SUBMIT) {
            OK(quarkd_solve_submit(p.gauge, &a, NULL, p.in, p.out, &job, &err));
            const quarkd_status status = send_request(&c, m);
            assert_true(status != QUARKD_DEVICE_FAULT && status != QUARKD_UNAVAILABLE);
            collect_and_check(job, &p, &a, p.x);
        }
        qd__request__free_unpacked(m, NULL);
    }
    s.enough = true;
    pthread_join(thread, NULL);
    qd__request__free_unpacked(create, NULL);
    close(descriptor);
    problem_destroy(&p);
    close_client(&c);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(samples_are_valid_and_so_are_their_duplicates),
        cmocka_unit_test(handles_of_another_user_and_stale_ones_name_nothing),
        cmocka_unit_test(bad_numbers_are_refused_beside_another_users_solve),
        cmocka_unit_test(truncated_requests_are_answered),
        cmocka_unit_test(buffer_rewritten_during_a_request_spoils_that_request_alone),
    };
    return RUN_TESTS(tests, start_small, stop_shared);
}
