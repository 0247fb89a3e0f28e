"""What the tests of multigrid share."""

import naive
import numpy as np
from support import Case

import quarkd

CLOVER = quarkd.Action("clover", mass=-0.3, csw=1.2)
TWISTED = quarkd.Action("twisted-clover", mass=-0.3, csw=1.2, mu=0.01)
SMALL = {"multigrid_vectors": 12}


class MultigridCase(Case):
    dims = (4, 4, 4, 8)

    def setUp(self):
        super().setUp()
        self.links = naive.random_su3(np.random.default_rng(list(self.id().encode())), (*self.dims[::-1], 4), 0.35)
        self.gauge = self.session.upload(self.links)
        self.addCleanup(self.gauge.close)
        self.before = self.session.status()

    def built(self):
        now = self.session.status()
        return tuple(now[name] - self.before[name] for name in ("hierarchies_built", "coarse_inversions"))

    def cycles(self, action, gauge=None, count=1, system=None, summary=max, **options):
        """Checks each answer with the operator, and sums up the iterations."""
        gauge, system = gauge or self.gauge, system or {}
        flavours = [] if action.epsilon is None else [2]
        sources = [naive.gaussian(self.rng, *flavours, *gauge.dims[::-1], 4, 3) for _ in range(count)]
        if "sites" in system:
            wanted = sum(naive.coordinates(gauge.dims)) % 2 == (system["sites"] == "odd")
            sources = [b * wanted[..., None, None] for b in sources]
        options = {"solver": "multigrid", "no_fallback": True} | options
        futures = [gauge.submit(action, b, **system, **options) for b in sources]
        for b, future in zip(sources, futures, strict=True):
            residual = gauge.apply(action, future.result(), **system) - b
            self.assertLessEqual(np.linalg.norm(residual), 1.001e-10 * np.linalg.norm(b))
        return summary([future.report.iterations for future in futures])
