"""Prints the tables of the scaling model in docs/multi-gpu.md, which explains its terms. It measures nothing."""

import math
from dataclasses import dataclass

LATTICE = (96, 96, 96, 192)
GRIDS = [(1, 2, 2, 4), (2, 2, 2, 4), (2, 2, 4, 4), (2, 4, 4, 4), (2, 4, 4, 8)]
NODE_RANKS, BATCH = 8, 12
NETWORKS = (50e3, 12.5e3)  # bytes a microsecond, for each GPU

# These are in microseconds, the first three for each site.
ITERATION, CYCLE, HOP = 0.503e-3, 2.46e-3, 0.067e-3
NEAR_MEETING, FAR_MEETING, FURTHER_PUT = 2.8, 7.6 + 5, 2.0
GHOST_BYTES, DENSE_BYTES = 28, 16384 * 8


def meeting(puts: int) -> float:
    return FAR_MEETING + FURTHER_PUT * (puts - 1) if puts else NEAR_MEETING


def puts_in_steps(ranks: int, group: int) -> list[int]:
    """Counts the partners on other nodes in each step of a sum or a merge."""
    puts, stride = [], 1
    while stride < ranks:
        members = min(group, ranks // stride)
        puts.append(members - min(members, max(1, NODE_RANKS // stride)))
        stride *= members
    return puts


@dataclass
class Rank:
    """The rank that has the most faces leaving its node."""

    grid: tuple[int, ...]

    def __post_init__(self) -> None:
        self.ranks = math.prod(self.grid)
        self.extents = [length // side for length, side in zip(LATTICE, self.grid, strict=True)]
        self.sites = math.prod(self.extents)
        self.faces, self.bytes = 0, 0.0
        for axis, side in enumerate(self.grid):
            in_node = max(1, NODE_RANKS // math.prod(self.grid[:axis]))
            leaving = 0 if in_node >= side else 1 if in_node > 1 else 2
            self.faces += leaving
            self.bytes += leaving * GHOST_BYTES * self.sites / self.extents[axis] / 2
        self.sum = sum(map(meeting, puts_in_steps(self.ranks, 8)))

    def exposed_hop(self, width: int, network: float) -> float:
        return max(0, meeting(self.faces) + width * (self.bytes / network - 0.7 * HOP * self.sites))

    def iteration(self, network: float) -> tuple[float, float]:
        """Gives the time, and that without halos."""
        work = ITERATION * self.sites
        return 1.26 * work + 4 * self.exposed_hop(1, network) + 2 * self.sum, work

    def cycle(self, network: float) -> tuple[float, float]:
        work = BATCH * CYCLE * self.sites
        coarse = 210 * meeting(self.faces) + 18 * BATCH * self.bytes / network
        merge = sum(2 * meeting(n) + n * BATCH * DENSE_BYTES / network for n in puts_in_steps(self.ranks, 4))
        return 1.21 * work + 18 * self.exposed_hop(BATCH, network) + coarse + 88 * self.sum + 16 * merge, work


def main() -> None:
    for model, unit in (Rank.iteration, 1), (Rank.cycle, 1e3):
        print(f"\n{model.__name__}")
        for rank in map(Rank, GRIDS):
            cells = [rank.ranks, ",".join(map(str, rank.grid)), "x".join(map(str, rank.extents))]
            for time, work in (model(rank, network) for network in NETWORKS):
                cells += [f"{float(f'{time / unit:.3g}'):g}", f"{work / time:.0%}"]
            print("| " + " | ".join(map(str, cells)) + " |")


if __name__ == "__main__":
    main()
