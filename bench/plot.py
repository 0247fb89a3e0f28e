"""Throughput against batch width, as SVG."""

import math

WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 640, 360, 60, 580, 40, 310
COLOURS = ("#1f6fb4", "#c8501e", "#2a8a3e")


def throughput_plot(curves: dict[int, dict[int, float]], device: str) -> str:
    """`curves` maps a lattice's extent to the milliseconds per solve at each width."""
    rates = {extent: {w: extent**4 / ms / 1e3 for w, ms in curve.items()} for extent, curve in curves.items()}
    top = 2 * math.ceil(max(max(curve.values()) for curve in rates.values()) / 2)

    def x(width: int) -> float:
        return LEFT + (RIGHT - LEFT) * math.log2(width) / 6

    def y(rate: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * rate / top

    def text(left: float, down: float, words: object, anchor: str = "middle", colour: str = "#222") -> str:
        return f'<text x="{left:.0f}" y="{down:.0f}" text-anchor="{anchor}" fill="{colour}">{words}</text>'

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}" font-family="sans-serif" '
        'font-size="13"><rect width="100%" height="100%" fill="white"/>',
        text(LEFT, 22, f"Million lattice sites solved per second, {device}", "start"),
        text((LEFT + RIGHT) / 2, HEIGHT - 10, "solves submitted together"),
    ]
    for rate in range(0, top + 1, 2):
        parts.append(f'<path d="M{LEFT} {y(rate):.0f}H{RIGHT}" stroke="#ddd"/>')
        parts.append(text(LEFT - 8, y(rate) + 4, rate, "end"))
    parts += [text(x(2**power), BOTTOM + 18, 2**power) for power in range(7)]
    for colour, (extent, curve) in zip(COLOURS, rates.items(), strict=False):
        points = " ".join(f"{x(width):.0f},{y(rate):.0f}" for width, rate in curve.items())
        parts.append(f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts.append(text(x(1) + 6, y(curve[1]) + 16, f"{extent}^4", "start", colour))
    return "\n".join(parts) + "\n</svg>\n"
