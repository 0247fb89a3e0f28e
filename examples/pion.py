"""From generated gauge fields to a plotted pion mass with jackknife errors. It needs matplotlib."""

import argparse

import matplotlib.pyplot as plt
import numpy as np

import quarkd

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--dims", type=int, nargs=4, default=[8, 8, 8, 16], metavar="N")
parser.add_argument("--count", type=int, default=10, help="of gauge fields")
parser.add_argument("--out", default="pion.png")
args = parser.parse_args()

action = quarkd.Action("wilson", kappa=0.15)
with quarkd.connect() as session:
    fields = session.generate(args.dims, beta=5.8, count=args.count, therm=100, skip=20)
    pions = [gauge.propagator(action).mesons()[quarkd.G5].real for gauge in fields]

plateau = slice(args.dims[3] // 4 + 1, args.dims[3] // 2)
masses, errors = quarkd.jackknife(pions, quarkd.effective_mass)
mass, error = map(float, quarkd.jackknife(pions, lambda mean: quarkd.effective_mass(mean)[plateau].mean()))
print(f"pion mass {mass:.4f} +- {error:.4f}")

times = np.arange(len(masses)) + 0.5
plt.errorbar(times, masses, errors, fmt="o")
plt.fill_between((times[plateau][0] - 0.5, times[-1] + 0.5), mass - error, mass + error, alpha=0.3)
plt.xlabel("t")
plt.ylabel("effective mass")
plt.savefig(args.out)
