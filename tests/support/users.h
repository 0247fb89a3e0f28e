/* Clients under other uids. That takes root, so without it these skip the test. */
#pragma once
#include "support/harness.h"

/* None of them needs an account. */
enum { ALICE = 61001, BOB = 61002, CAROL = 61003, MEMBERS = 61100, ADMINISTRATORS = 61101 };
#define FOR_MEMBERS "--socket-group 61100 --admin-group 61101 "

/* Opens the scratch directory to others. */
void need_other_users(void);

/* The whole process has this uid and the members' gid in between, as the kernel then reports to the daemon. */
void become(uid_t);
void become_root(void);

quarkd_session *connect_as(const test_daemon *, uid_t);

/* Runs quarkctl with these supplementary groups, such as "61100,61101"; as for `shell`. */
int quarkctl_as(const test_daemon *, uid_t, const char *groups, const char *arguments);

quarkd_user_row usage_of(quarkd_session *, uid_t);

/* Waits until the user has had some more of the device. */
void await_charge(const test_daemon *, uid_t);
