"""The nucleon's bare axial charge at one separation, on generated gauge fields. No field leaves the daemon."""

import argparse

import numpy as np

import quarkd
from quarkd import G5, GAMMA, GZ, Gauge, Propagator

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--dims", type=int, nargs=4, default=[8, 8, 8, 16], metavar="N")
parser.add_argument("--count", type=int, default=10, help="of gauge fields")
parser.add_argument("--separation", type=int, default=6, help="of the sink from the source")
args = parser.parse_args()

action = quarkd.Action("clover", kappa=0.125, csw=1.769)
axial_current = 1j * GAMMA[G5] @ GAMMA[GZ]
spin_along_z = quarkd.projector(1, "z")


def measure(gauge: Gauge) -> list[float]:
    """Gives the two-point function at the sink, and then the three-point function of u - d at each time up to it."""
    links = gauge.ape(0.5, 10, spatial=True)

    def smear(fields: Propagator) -> Propagator:
        return fields.gaussian(links, 2, 10)

    light = gauge.propagator(action, smear(gauge.sources(action, quarkd.Source("point"))))
    quarks = {"u": light, "d": light}
    up, down = (
        quarkd.baryon_three_point(gauge, action, "proton", quarks, flavour, args.separation, spin_along_z, sink=smear)
        for flavour in "ud"
    )
    three_point = up.local(axial_current) - down.local(axial_current)
    two_point = smear(light).nucleon()[0, args.separation]
    return [two_point.real, *three_point[: args.separation].real]


with quarkd.connect() as session:
    samples = [measure(gauge) for gauge in session.generate(args.dims, beta=6.0, count=args.count, therm=100, skip=20)]

ratios, errors = quarkd.jackknife(np.array(samples), lambda mean: mean[1:] / mean[0])
for time in range(1, args.separation):
    print(f"t = {time}: bare g_A {ratios[time]:.4f} +- {errors[time]:.4f}")
