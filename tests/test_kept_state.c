/* Which of several spaces a solve gets. */
#include "precond/deflation/space.h"
#include "support/rig.h"

enum { OWNER = 1, OTHER = 2 };

static gauge_field *field;
static normal_operator normal;

/* Its eigenvalues go up to 1, and each has this residual. */
static uint64_t publish(uid_t owner, int count, double residual)
{
    space *s;
    OK(space_create(field, &normal, owner, count, PRECISION_SINGLE, &s, &err));
    for (int i = 0; i < count; i++)
        s->pairs[i] = (eigenpair){(i + 1.0) / count, residual, i};
    space_publish(s);
    const uint64_t id = s->kept.id;
    space_release(s);
    return id;
}

static int count_found_by(uid_t uid)
{
    space *s = space_find(field, &normal, uid);
    const int count = s->count;
    space_release(s);
    return count;
}

static bool is_kept(uid_t uid, uint64_t id)
{
    kept_state *k = kept_numbered(field, normal.key, uid, id);
    kept_release(k);
    return k;
}

static void poor_space_never_displaces_a_good_one(void **state)
{
    lattice l = lattice_random((int[]){4, 4, 4, 4}, 1, 1);
    field = rig_gauge(&l);
    normal = normal_operator_of(field, &(linear_system){{QUARKD_WILSON, .anisotropy = 1}});
    const uint64_t good = publish(OWNER, 24, 1e-6), others = publish(OTHER, 96, 0.3), poor = publish(OWNER, 64, 0.3);
    assert_true(count_found_by(OWNER) == 24 && count_found_by(OTHER) == 24);
    assert_true(is_kept(OWNER, good) && is_kept(OWNER, poor));

    /* A user keeps one poor space at most, and a good one replaces both. */
    publish(OWNER, 48, 0.5);
    assert_true(is_kept(OWNER, good) && !is_kept(OWNER, poor));
    publish(OWNER, 16, 1e-6);
    assert_true(count_found_by(OWNER) == 16 && !is_kept(OWNER, good) && is_kept(OTHER, others));
    gauge_field_destroy(field);
    lattice_free(&l);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(poor_space_never_displaces_a_good_one)};
    return RUN_TESTS(tests, rig_start, rig_stop);
}
