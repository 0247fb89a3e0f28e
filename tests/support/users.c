#include "support/users.h"

#include <stdlib.h>
#include <unistd.h>

void need_other_users(void)
{
    SKIP_UNLESS(geteuid() == 0);
    assert_int_equal(shell("chmod 777 . && { [ -e quarkctl ] || cp $(command -v quarkctl) $(command -v quarkd) .; }"),
                     0);
}

void become(uid_t uid)
{
    REQUIRE(setegid(MEMBERS) == 0 && seteuid(uid) == 0, "cannot become %u", (unsigned)uid);
}

void become_root(void)
{
    REQUIRE(seteuid(0) == 0 && setegid(0) == 0, "cannot become root again");
}

quarkd_session *connect_as(const test_daemon *d, uid_t uid)
{
    quarkd_session *s;
    become(uid);
    const quarkd_status status = quarkd_connect(d->address, &s, &err);
    become_root();
    OK(status);
    return s;
}

int quarkctl_as(const test_daemon *d, uid_t uid, const char *groups, const char *arguments)
{
    return shell("setpriv --reuid %u --regid %u --groups %s ./quarkctl %s --server %s", (unsigned)uid, (unsigned)uid,
                 groups, arguments, d->address);
}

quarkd_user_row usage_of(quarkd_session *s, uid_t uid)
{
    quarkd_survey *v;
    quarkd_user_row row = {NULL};
    OK(quarkd_survey_get(s, &v, &err));
    for (size_t i = 0; i < v->user_count; i++)
        if (strtoul(v->users[i]->name, NULL, 10) == uid)
            row = *v->users[i];
    quarkd_survey_free(v);
    REQUIRE(row.name, "the survey does not have user %u", (unsigned)uid);
    row.name = NULL;
    return row;
}

void await_charge(const test_daemon *d, uid_t user)
{
    const double before = usage_of(d->session, user).device_seconds;
    for (int look = 0; usage_of(d->session, user).device_seconds == before; look++) {
        REQUIRE(look < 60000, "user %u gets no turn", user);
        usleep(1000);
    }
}
