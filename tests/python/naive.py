"""The measurements as docs/measurements.md writes them, in numpy. Nothing here calls quarkd.

Fields are (T, Z, Y, X, ...), so direction mu is axis 3 - mu.
"""

import itertools
from functools import reduce

import numpy as np

G = np.array(
    [
        [[0, 0, 0, 1j], [0, 0, 1j, 0], [0, -1j, 0, 0], [-1j, 0, 0, 0]],
        [[0, 0, 0, -1], [0, 0, 1, 0], [0, 1, 0, 0], [-1, 0, 0, 0]],
        [[0, 0, 1j, 0], [0, 0, 0, -1j], [-1j, 0, 0, 0], [0, 1j, 0, 0]],
        [[0, 0, 1, 0], [0, 0, 0, 1], [1, 0, 0, 0], [0, 1, 0, 0]],
    ]
)
GAMMA = [reduce(np.matmul, [G[mu] for mu in range(4) if n >> mu & 1], np.eye(4)) for n in range(16)]
G5 = GAMMA[15]


def dag(m):
    return m.conj().swapaxes(-1, -2)


def trace(m):
    return np.trace(m, axis1=-2, axis2=-1)


def at(field, mu, steps=1):
    """The field at x + steps mu."""
    return np.roll(field, -steps, 3 - mu)


def coordinates(dims):
    return np.indices(dims[::-1])[::-1]


def gaussian(rng, *shape):
    return rng.normal(size=shape) + 1j * rng.normal(size=shape)


def algebra(m):
    m = (m - dag(m)) / 2
    return m - trace(m)[..., None, None] * np.eye(3) / 3


def exponential(x):
    values, vectors = np.linalg.eigh(-1j * x)
    return vectors * np.exp(1j * values)[..., None, :] @ dag(vectors)


def random_su3(rng, shape, roughness):
    return exponential(roughness * algebra(gaussian(rng, *shape, 3, 3)))


def unit_links(dims):
    return np.broadcast_to(np.eye(3, dtype=complex), (*dims[::-1], 4, 3, 3))


def directions(u):
    return list(np.moveaxis(u, 4, 0))


def transformed(u, g):
    return np.stack([g @ link @ dag(at(g, mu)) for mu, link in enumerate(directions(u))], 4)


def times(m, psi):
    return np.einsum("tzyxab,tzyx...b->tzyx...a", m, psi)


# ---- Links ----


def staples(middle, side, mu, nu):
    return side @ at(middle, nu) @ dag(at(side, mu)) + at(dag(side) @ middle @ at(side, mu), nu, -1)


def staple_sum(u, mu, count=4):
    return sum(staples(u[mu], u[nu], mu, nu) for nu in range(count) if nu != mu)


def project(m):
    left, _, right = np.linalg.svd(m)
    w = left @ right
    return w * np.exp(-1j * np.angle(np.linalg.det(w)) / 3)[..., None, None]


def ape(links, alpha, count):
    u = directions(links)
    return np.stack(
        [project((1 - alpha) * u[mu] + alpha / (2 * count - 2) * staple_sum(u, mu, count)) for mu in range(count)]
        + u[count:],
        4,
    )


def generator(links, count=4):
    u = directions(links)
    return np.stack([algebra(staple_sum(u, mu, count) @ dag(u[mu])) * (mu < count) for mu in range(4)], 4)


def stout(links, rho, count):
    return exponential(rho * generator(links, count)) @ links


def hyp(links, alphas):
    u = directions(links)

    def smeared(mu, without):
        if len(without) == 3:
            return u[mu]
        others = [nu for nu in range(4) if nu != mu and nu not in without]
        total = sum(staples(smeared(mu, (*without, nu)), smeared(nu, (*without, mu)), mu, nu) for nu in others)
        alpha = alphas[len(without)]
        return project((1 - alpha) * u[mu] + alpha / (2 * len(others)) * total)

    return np.stack([smeared(mu, ()) for mu in range(4)], 4)


def flow_step(w0, step):
    z0 = step * generator(w0)
    w1 = exponential(z0 / 4) @ w0
    z1 = step * generator(w1)
    w2 = exponential(8 / 9 * z1 - 17 / 36 * z0) @ w1
    return exponential(3 / 4 * step * generator(w2) - 8 / 9 * z1 + 17 / 36 * z0) @ w2


def path(u, steps):
    """Steps are (direction, sign)."""
    product = np.eye(3)
    for mu, sign in reversed(steps):
        product = (
            u[mu] @ (at(product, mu) if product.ndim > 2 else product) if sign > 0 else at(dag(u[mu]) @ product, mu, -1)
        )
    return product


def flow_observables(links):
    u = directions(links)
    f, plaquettes = {}, 0
    for mu, nu in itertools.permutations(range(4), 2):
        loop = [(mu, 1), (nu, 1), (mu, -1), (nu, -1)]
        f[mu, nu] = algebra(sum(path(u, loop[i:] + loop[:i]) for i in range(4))) / 4
        plaquettes += (3 - trace(path(u, loop)).real).mean()
    clover = sum(-trace(m @ m).real.mean() for m in f.values()) / 2
    charge = sum(
        -np.linalg.det(np.eye(4)[list(p)]) * trace(f[p[:2]] @ f[p[2:]]).real.sum()
        for p in itertools.permutations(range(4))
    )
    return plaquettes, clover, charge / (32 * np.pi**2)


def theta(links, count):
    divergence = sum(algebra(link - at(link, mu, -1)) for mu, link in enumerate(directions(links)[:count]))
    return trace(divergence @ dag(divergence)).real.mean() / 3


# ---- Quarks ----


def hop(link, psi, mu, steps):
    for _ in range(abs(steps)):
        psi = times(link, at(psi, mu)) if steps > 0 else at(times(dag(link), psi), mu, -1)
    return psi


def smear(links, psi, width, steps, stride):
    for _ in range(steps):
        lap = sum(
            hop(u, psi, mu, stride) + hop(u, psi, mu, -stride) - 2 * psi for mu, u in enumerate(directions(links)[:3])
        )
        psi = psi + width**2 / (4 * steps * stride**2) * lap
    return psi


def with_boundary(links, phases):
    links = links.copy()
    for mu, phase in enumerate(phases):
        np.moveaxis(links, 3 - mu, 0)[-1, ..., mu, :, :] *= phase
    return links


def wilson(links, mass, psi, boundary=(1, 1, 1, -1)):
    out = (4 + mass) * psi
    for mu, u in enumerate(directions(with_boundary(links, boundary))):
        out = out - ((np.eye(4) - G[mu]) @ hop(u, psi, mu, 1) + (np.eye(4) + G[mu]) @ hop(u, psi, mu, -1)) / 2
    return out


def plane_wave(dims, momentum, origin):
    x = coordinates(dims)
    return np.exp(2j * np.pi * sum(momentum[i] * (x[i] - origin[i]) / dims[i] for i in range(3)))


def corner_sign(dims, mask, origin):
    x = coordinates(dims)
    return (-1.0) ** sum((mask >> i & 1) * (x[i] - origin[i]) for i in range(3))


def correlators(densities, momenta, origin):
    dims = densities[0].shape[::-1]
    sums = [[(d * plane_wave(dims, p, origin).conj()).sum(axis=(1, 2, 3)) for p in momenta] for d in densities]
    return np.roll(sums, -origin[3], -1)


def as_matrix(columns):
    """(T, Z, Y, X, colour, source's colour, spin, source's spin)"""
    return np.einsum("jbtzyxia->tzyxabij", columns.reshape(4, -1, *columns.shape[1:]))


def mesons(first, second, source_gamma=None):
    s1, backwards = as_matrix(first), G5 @ dag(as_matrix(second)) @ G5
    sources = GAMMA if source_gamma is None else [GAMMA[source_gamma]] * 16
    return [
        -trace(sink @ s1 @ G[3] @ dag(source) @ G[3] @ backwards).sum(axis=(4, 5))
        for sink, source in zip(GAMMA, sources, strict=True)
    ]


def nucleon(up, down):
    u, d, cg5 = as_matrix(up), as_matrix(down), G[1] @ G[3] @ G5
    densities = []
    for parity in (np.eye(4) + G[3]) / 2, (np.eye(4) - G[3]) / 2:
        total = 0
        for p, q in itertools.product(itertools.permutations(range(3)), repeat=2):
            sign = np.linalg.det(np.eye(3)[list(p)] @ np.eye(3)[list(q)])
            diquark = (cg5 @ d[..., p[1], q[1], :, :] @ dag(cg5)).swapaxes(-1, -2)
            direct = trace(diquark @ u[..., p[0], q[0], :, :]) * trace(parity @ u[..., p[2], q[2], :, :])
            total += sign * (direct - trace(diquark @ u[..., p[0], q[2], :, :] @ parity @ u[..., p[2], q[0], :, :]))
        densities.append(total)
    return densities


def loops(noise, solutions):
    return [(noise.conj() * (gamma @ solutions)).sum(axis=(0, 5, 6)) for gamma in GAMMA]
