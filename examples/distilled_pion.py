"""A pion by distillation, at rest and in motion. Its sources and solutions never leave the daemon."""

import argparse

import numpy as np

import quarkd

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--dims", type=int, nargs=4, default=[8, 8, 8, 16], metavar="N")
parser.add_argument("--vectors", type=int, default=16)
args = parser.parse_args()

action = quarkd.Action("clover", kappa=0.125, csw=1.769)
momenta = [(0, 0, 0), (1, 0, 0)]
source_times = 0, args.dims[3] // 2

with quarkd.connect() as session:
    gauge = next(session.generate(args.dims, beta=6.0, therm=100))
    basis = quarkd.Distillation(gauge.stout(0.1, 5, spatial=True), args.vectors)
    phi = basis.elementals(momenta)
    pion = np.zeros((len(momenta), args.dims[3]))
    for t0 in source_times:
        tau = basis.perambulator(gauge, action, t0)
        # The antiquark's line is the adjoint of the quark's between two g5, which cancel those of the pion.
        at_each_time = np.einsum("ptij,tajbk,plk,taibl->pt", phi, tau, phi[:, t0].conj(), tau.conj(), optimize=True)
        pion += np.roll(at_each_time.real, -t0, -1) / len(source_times)

for momentum, correlator in zip(momenta, pion, strict=True):
    print(f"effective energies at {momentum}:", *(f"{e:.4f}" for e in quarkd.effective_mass(correlator)))
