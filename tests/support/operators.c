#include "support/operators.h"

static const int link_forms[] = {18, 12, 8};
static const double accuracy[] = {[QUARKD_DOUBLE] = 1e-14, [QUARKD_SINGLE] = 1e-6, [QUARKD_HALF] = 3e-4};

quarkd_options system_numbered(int n)
{
    quarkd_options o = QUARKD_OPTIONS_INIT;
    o.matrix = n % 3;
    o.sites = n / 3 == 0 ? QUARKD_ALL_SITES : n / 3 % 2 ? QUARKD_EVEN_SITES : QUARKD_ODD_SITES;
    o.schur = n / 3 > 2 ? QUARKD_ASYMMETRIC : QUARKD_SYMMETRIC;
    return o;
}

/* All at once, so that a GPU compiles the variants side by side. */
void check_every_variant(const problem *p, quarkd_action a)
{
    enum { STORAGES = 9 };
    struct {
        quarkd_job *job;
        quarkd_spinor *out;
        number *data;
    } runs[SYSTEMS][STORAGES];
    for (int n = 0; n < SYSTEMS; n++) {
        for (int s = 0; s < STORAGES; s++) {
            quarkd_options o = system_numbered(n);
            o.apply_precision = QUARKD_DOUBLE + s / 3;
            o.link_reals = link_forms[s % 3];
            runs[n][s].out = new_spinor(p, &runs[n][s].data);
            OK(quarkd_apply_submit(p->gauge, &a, &o, p->in, runs[n][s].out, &runs[n][s].job, &err));
        }
    }
    for (int n = 0; n < SYSTEMS; n++) {
        const quarkd_options o = system_numbered(n);
        reference_apply(&p->lattice, &a, &o, p->y, p->b);
        for (int s = 0; s < STORAGES; s++) {
            quarkd_result r = QUARKD_RESULT_INIT;
            OK(quarkd_job_wait(runs[n][s].job, QUARKD_FOREVER, &r, &err));
            assert_int_equal(r.link_reals, link_forms[s % 3] + (p->lattice.fat_and_long && s % 3));
            const double distance = spinor_distance(&p->lattice, runs[n][s].data, p->y);
            REQUIRE(distance <= accuracy[QUARKD_DOUBLE + s / 3], "system %d in storage %d is off by %g", n, s,
                    distance);
            quarkd_job_destroy(runs[n][s].job);
            quarkd_spinor_destroy(runs[n][s].out);
        }
    }
}

int check_apply(const problem *p, const quarkd_action *a, const quarkd_options *o)
{
    quarkd_result r = QUARKD_RESULT_INIT;
    OK(quarkd_apply(p->gauge, a, o, p->in, p->out, &r, &err));
    reference_apply(&p->lattice, a, o, p->y, p->b);
    AT_MOST(spinor_distance(&p->lattice, p->x, p->y),
            accuracy[o->apply_precision ? o->apply_precision : QUARKD_DOUBLE]);
    return r.link_reals;
}

void check_adjoint(const problem *p, const quarkd_action *a)
{
    spinor_fill(&p->lattice, p->y, 8);
    for (int n = 0; n < SYSTEMS; n += 3) {
        quarkd_options o = system_numbered(n);
        OK(quarkd_apply(p->gauge, a, &o, p->in, p->out, NULL, &err));
        const number forward = spinor_inner(&p->lattice, p->y, p->x);
        o.matrix = QUARKD_M_DAGGER;
        OK(quarkd_apply(p->gauge, a, &o, p->other, p->out, NULL, &err));
        AT_MOST(cabs(spinor_inner(&p->lattice, p->x, p->b) / forward - 1), 1e-12);
    }
}

static void rotate_spinor(const lattice *l, const lattice *rotation, number *v)
{
    REQUIRE(l->spins > 0 && l->sites > 0, "the lattice is empty");
    for (size_t i = 0; i < spinor_numbers(l) / 3; i++) {
        const number *c = v + 3 * i, old[3] = {c[0], c[1], c[2]};
        for (size_t row = 0; row < 3; row++) {
            const number *g = rotation->links[i / (size_t)l->spins % l->sites][0].e[row];
            v[3 * i + row] = g[0] * old[0] + g[1] * old[1] + g[2] * old[2];
        }
    }
}

void check_gauge_covariance(quarkd_session *s, const quarkd_action *a, const int dims[4])
{
    lattice rotation = lattice_random(dims, 3, 6), turned = lattice_for(a, dims, 1.5, 7);
    for (size_t site = 0; site < turned.sites; site++)
        for (int mu = 0; mu < 4; mu++)
            turned.links[site][mu] = su3_mul(su3_mul(rotation.links[site][0], turned.links[site][mu]),
                                             su3_adjoint(rotation.links[neighbour(&turned, site, mu, 1)][0]));
    problem p = problem_create(s, lattice_for(a, dims, 1.5, 7)), q = problem_create(s, turned);
    rotate_spinor(&turned, &rotation, q.b);
    AT_MOST(fabs(quarkd_gauge_plaquette(p.gauge) - quarkd_gauge_plaquette(q.gauge)), 1e-14);
    for (int n = 0; n < SYSTEMS; n += 4) {
        const quarkd_options o = system_numbered(n);
        OK(quarkd_apply(p.gauge, a, &o, p.in, p.out, NULL, &err));
        OK(quarkd_apply(q.gauge, a, &o, q.in, q.out, NULL, &err));
        rotate_spinor(&turned, &rotation, p.x);
        AT_MOST(spinor_distance(&p.lattice, q.x, p.x), 1e-14);
    }
    lattice_free(&rotation);
    problem_destroy(&p);
    problem_destroy(&q);
}
