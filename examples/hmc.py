"""Hybrid Monte Carlo with four flavours of HISQ sea quarks. Within a trajectory no field leaves the daemon."""

import argparse
import math

import numpy as np

import quarkd


class Theory:
    """S = S_gauge + phi^+ (M^+ M)^-1 phi on the even sites. Without a mass it is quenched."""

    def __init__(
        self, session: quarkd.Session, dims: list[int], gluons: quarkd.GaugeAction, mass: float | None
    ) -> None:
        self.gluons = gluons
        self.quarks = None if mass is None else quarkd.Action("hisq", mass=mass)
        self.p = session.momentum(dims)
        self.phi, self.x = (session.spinor(dims, self.quarks, resident=True) for _ in range(2))

    def refresh(self, u: quarkd.Gauge, rng: np.random.Generator) -> None:
        self.p.refresh(seed=int(rng.integers(2**63)))
        if self.quarks:
            noise = rng.normal(size=self.phi.shape) + 1j * rng.normal(size=self.phi.shape)
            self.phi.set(u.apply(self.quarks, noise / math.sqrt(2), matrix="dagger"))

    def solve(self, u: quarkd.Gauge, quarks: quarkd.Action) -> quarkd.Spinor:
        u.submit(quarks, self.phi, out=self.x, matrix="normal", sites="even", tolerance=1e-12).wait()
        return self.x

    def energy(self, u: quarkd.Gauge) -> float:
        fermions = np.vdot(self.phi.array, self.solve(u, self.quarks).array).real if self.quarks else 0
        return self.p.energy() + u.action(self.gluons) + float(fermions)

    def kick(self, u: quarkd.Gauge, step: float) -> None:
        self.p.add_gauge_force(u, self.gluons, step)
        if self.quarks:
            self.p.add_fermion_force(u, self.quarks, [self.solve(u, self.quarks)], [1], step)

    def leapfrog(self, u: quarkd.Gauge, length: float, steps: int) -> quarkd.Gauge:
        self.kick(u, length / steps / 2)
        for left in reversed(range(steps)):
            u = u.updated(self.p, length / steps, reunitarise=not left)
            self.kick(u, length / steps / (1 if left else 2))
        return u

    def trajectory(self, u: quarkd.Gauge, steps: int, rng: np.random.Generator) -> tuple[quarkd.Gauge, float]:
        """The next field of the chain, and the change in energy."""
        self.refresh(u, rng)
        before = self.energy(u)
        proposed = self.leapfrog(u, 1, steps)
        change = self.energy(proposed) - before
        return proposed if rng.exponential() > change else u, change


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dims", type=int, nargs=4, default=[8, 8, 8, 8])
    parser.add_argument("--beta", type=float, default=5.6)
    parser.add_argument("--mass", type=float, default=0.1)
    parser.add_argument("--quenched", action="store_true")
    parser.add_argument("--steps", type=int, default=25)
    parser.add_argument("--count", type=int, default=20)
    args = parser.parse_args()
    rng = np.random.default_rng(1)
    with quarkd.connect() as session:
        theory = Theory(
            session, args.dims, quarkd.GaugeAction("wilson", args.beta), None if args.quenched else args.mass
        )
        u = next(session.generate(args.dims, args.beta, therm=20))
        for number in range(args.count):
            u, change = theory.trajectory(u, args.steps, rng)
            print(f"{number:4d}  energy change {change:+.4f}  plaquette {u.plaquette:.6f}", flush=True)


if __name__ == "__main__":
    main()
