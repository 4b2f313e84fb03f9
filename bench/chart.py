"""Draws the speed-ups in the output of `make bench-peers` as an SVG.

Usage: python3 -m bench.chart <TABLE >CHART.svg    Any text that holds the table will do, such as docs/performance.md.
"""

import math
import re
import sys
from dataclasses import dataclass
from html import escape

WIDTH, TOP, ROW_HEIGHT, BAR_HEIGHT, BOTTOM = 760, 72, 22, 14, 34
PLOT_LEFT, PLOT_RIGHT, TENON_RIGHT, PEER_RIGHT = 160, 500, 590, 744
ROW = re.compile(r"^\| (\w+) \| ([\d.]+ \w+) \| ([\w. ]+) \| [\d.]+ \w+ \| ([\d.]+)x \|", re.MULTILINE)

# The chart has a background of its own, so it can be read whichever scheme the page around it has.
STYLE = """
text { font: 13px system-ui, "Segoe UI", Helvetica, Arial, sans-serif; fill: #1f2328 }
.title { font-size: 15px; font-weight: 600 } .quiet { fill: #59636e }
.page { fill: #ffffff } .bar { fill: #2a72c8 } .grid { stroke: #dfe3e8 } .level { stroke: #59636e }
@media (prefers-color-scheme: dark) {
text { fill: #e6edf3 } .quiet { fill: #9da7b3 }
.page { fill: #0d1117 } .bar { fill: #4c93e6 } .grid { stroke: #262d37 } .level { stroke: #9da7b3 }
}
"""


@dataclass
class Workload:
    name: str
    tenon_time: str
    peer: str
    speed_up: float


def read_workloads(text: str) -> list[Workload]:
    table = re.search(r"^\| Program \| Tenon \| Fastest peer \|.*(\n\|.*)*", text, re.MULTILINE)
    rows = ROW.findall(table[0]) if table else []
    if not rows:
        sys.exit("the input holds no table from `make bench-peers`")
    workloads = [Workload(name, tenon, peer, float(ratio)) for name, tenon, peer, ratio in rows]
    return sorted(workloads, key=lambda workload: -workload.speed_up)


def label(x: float, y: float, words: str, anchor: str = "start", style: str = "") -> str:
    attributes = f'x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"' + (f' class="{style}"' if style else "")
    return f"<text {attributes}>{escape(words)}</text>"


def draw(workloads: list[Workload]) -> str:
    """Bars grow from 1x on a logarithmic scale, so that a loss shows as plainly as a gain."""
    lowest = min(0, math.floor(math.log2(workloads[-1].speed_up)))
    highest = max(1, math.ceil(math.log2(workloads[0].speed_up)))

    def across(speed_up: float) -> float:
        return PLOT_LEFT + (PLOT_RIGHT - PLOT_LEFT) * (math.log2(speed_up) - lowest) / (highest - lowest)

    floor = TOP + ROW_HEIGHT * len(workloads)
    title = "Speed-up over the fastest peer for each program, on the same CPU"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" viewBox="0 0 {WIDTH} {floor + BOTTOM}" role="img">',
        f"<title>{title}</title><style>{STYLE}</style>",
        '<rect class="page" width="100%" height="100%" rx="6"/>',
        label(16, 26, title, style="title"),
        label(16, 46, "Of XLA, PyTorch, ONNX Runtime and OpenVINO. The scale is logarithmic.", style="quiet"),
        label(TENON_RIGHT, TOP - 6, "Tenon", "end", "quiet"),
        label(PEER_RIGHT, TOP - 6, "Fastest peer", "end", "quiet"),
    ]
    for power in range(lowest, highest + 1):
        x = across(2.0**power)
        parts.append(f'<path class="{"grid" if power else "level"}" d="M{x:.0f} {TOP}V{floor + 4}"/>')
        parts.append(label(x, floor + 20, f"{2.0**power:g}x", "middle", "quiet"))
    for row, workload in enumerate(workloads):
        top = TOP + ROW_HEIGHT * row + (ROW_HEIGHT - BAR_HEIGHT) // 2
        left, right = sorted([across(1), across(workload.speed_up)])
        baseline = top + BAR_HEIGHT - 3
        parts += [
            label(PLOT_LEFT - 10, baseline, workload.name, "end"),
            f'<rect class="bar" x="{left:.0f}" y="{top}" width="{right - left:.0f}" height="{BAR_HEIGHT}"/>',
            label(right + 6, baseline, f"{workload.speed_up:.1f}x"),
            label(TENON_RIGHT, baseline, workload.tenon_time, "end", "quiet"),
            label(PEER_RIGHT, baseline, workload.peer, "end", "quiet"),
        ]
    return "\n".join([*parts, "</svg>", ""])


if __name__ == "__main__":
    sys.stdout.buffer.write(draw(read_workloads(sys.stdin.buffer.read().decode())).encode())
