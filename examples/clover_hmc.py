"""Hybrid Monte Carlo with two flavours of clover quarks on stout links. No field ever leaves the daemon."""

import argparse

import numpy as np

import quarkd


class Theory:
    """S = S_gauge + phi^+ (K^+ K)^-1 phi - 2 ln |det A_even|, for the Schur complement K on the odd sites."""

    def __init__(
        self,
        session: quarkd.Session,
        dims: list[int],
        gluons: quarkd.GaugeAction,
        quarks: quarkd.Action,
        stout: tuple[float, int],
    ) -> None:
        self.gluons, self.quarks, self.stout = gluons, quarks, stout
        self.p, self.smeared_force = session.momentum(dims), session.momentum(dims)
        self.phi, self.x = (session.spinor(dims, quarks, resident=True) for _ in range(2))

    def refresh(self, u: quarkd.Gauge, seed: int, draw: int) -> None:
        self.p.refresh(seed, draw)
        noise = quarkd.Source("normal", all_spins=True, all_colours=True, seed=seed, hit=draw)
        with u.stout(*self.stout) as smeared, u.sources(self.quarks, noise) as eta:
            smeared.apply_into(self.phi, self.quarks, eta.columns[0], matrix="dagger", sites="odd", schur="asymmetric")

    def solve(self, smeared: quarkd.Gauge) -> quarkd.Spinor:
        smeared.submit(
            self.quarks, self.phi, out=self.x, matrix="normal", sites="odd", schur="asymmetric", tolerance=1e-12
        ).wait()
        return self.x

    def energy(self, u: quarkd.Gauge) -> float:
        with u.stout(*self.stout) as smeared:
            # The first of the loops has no gamma matrix, and so is the inner product on each time slice.
            product = quarkd.Propagator([self.phi]).loops(quarkd.Propagator([self.solve(smeared)]))[0].sum()
            fermions = float(product.real) - 2 * smeared.site_determinant(self.quarks)[0]
        return self.p.energy() + u.action(self.gluons) + fermions

    def kick(self, u: quarkd.Gauge, step: float) -> None:
        self.p.add_gauge_force(u, self.gluons, step)
        self.smeared_force.scale(0)
        with u.stout(*self.stout) as smeared:
            self.smeared_force.add_fermion_force(
                smeared,
                self.quarks,
                [self.solve(smeared)],
                [1],
                1,
                sites="odd",
                schur="asymmetric",
                determinants=(2, 0),
            )
        self.p.add_stout_force(u, self.smeared_force, step, *self.stout)

    def leapfrog(self, u: quarkd.Gauge, length: float, steps: int) -> quarkd.Gauge:
        self.kick(u, length / steps / 2)
        for left in reversed(range(steps)):
            u = u.updated(self.p, length / steps, reunitarise=not left)
            self.kick(u, length / steps / (1 if left else 2))
        return u


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dims", type=int, nargs=4, default=[8, 8, 8, 8])
    parser.add_argument("--beta", type=float, default=5.5)
    parser.add_argument("--kappa", type=float, default=0.12)
    parser.add_argument("--steps", type=int, default=25)
    parser.add_argument("--count", type=int, default=20)
    args = parser.parse_args()
    rng = np.random.default_rng(1)
    with quarkd.connect() as session:
        gluons, quarks = quarkd.GaugeAction("wilson", args.beta), quarkd.Action("clover", kappa=args.kappa, csw=1)
        theory = Theory(session, args.dims, gluons, quarks, stout=(0.1, 2))
        u = next(session.generate(args.dims, args.beta, therm=20))
        for number in range(args.count):
            theory.refresh(u, 1, number)
            before = theory.energy(u)
            proposed = theory.leapfrog(u, 1, args.steps)
            change = theory.energy(proposed) - before
            u = proposed if rng.exponential() > change else u
            print(f"{number:4d}  energy change {change:+.4f}  plaquette {u.plaquette:.6f}", flush=True)


if __name__ == "__main__":
    main()
