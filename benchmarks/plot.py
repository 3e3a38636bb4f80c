"""Make the table and the plot of docs/performance.md from the JSON files of some races.

python benchmarks/plot.py target/release/tilery WORKLOADS docs/performance.png RACE.json...

Each time is the median over the races. A workload's roofline is the sum, over its kernels, of the least time that
this machine's limits allow for each.
"""

import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean, median

import matplotlib.pyplot as plt

PEERS = {"iree": "IREE", "ort": "ONNX Runtime", "inductor": "torch.compile", "eager": "PyTorch"}
Times = dict[str, dict[str, float]]


def medians(races: list[dict[str, list[dict[str, str]]]], field: str) -> Times:
    found: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for record in (record for race in races for record in race["results"] if record[field]):
        found[record["workload"]][record["contestant"]].append(float(record[field]))
    return {name: {who: median(times) for who, times in row.items()} for name, row in found.items()}


def share_of_roofline(tilery: str, workload: Path, threads: int) -> float:
    inputs = (f"--input={file}" for file in sorted(workload.glob("input_*.npy")))
    command = [tilery, "bench", str(workload / "model.mlir"), *inputs, f"--threads={threads}", "--profile", "--json"]
    kernels = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)["kernels"]
    return float(sum(k["ms"] * min(k["share"], 1) for k in kernels) / sum(k["ms"] for k in kernels))


def best_peer(row: dict[str, float]) -> float:
    return min(time for who, time in row.items() if who != "tilery")


def print_tables(runs: Times, firsts: Times, groups: dict[str, list[str]], shares: dict[str, float]) -> None:
    peers = [peer for peer in PEERS if any(peer in row for row in runs.values())]
    titles = " | ".join(PEERS[peer] for peer in peers)
    print(f"| Geometric mean of the peer's time over tilery's | {titles} | The fastest |\n{'|---' * (len(peers) + 2)}|")
    for what, times in [("Run", runs), ("First result", firsts)]:
        for group, names in groups.items():
            rows = [times[name] for name in names]
            means = [geometric_mean(row[peer] / row["tilery"] for row in rows if peer in row) for peer in peers]
            means.append(geometric_mean(best_peer(row) / row["tilery"] for row in rows))
            print(f"| {what}, {len(names)} {group} | {' | '.join(f'{mean:.3g}' for mean in means)} |")
    print(f"\n| Run, in ms | tilery | {titles} | The fastest over tilery | Of the roofline |")
    print("|---" * (len(peers) + 4) + "|")
    for name, row in runs.items():
        cells = " | ".join(f"{row[who]:.3g}" if who in row else "" for who in ["tilery", *peers])
        print(f"| `{name}` | {cells} | {best_peer(row) / row['tilery']:.2f} | {shares[name]:.0%} |")


def plot(runs: Times, shares: dict[str, float], picture: str) -> None:
    figure, axes = plt.subplots(figsize=(8, 1.4 + 0.27 * len(runs)), layout="constrained")
    axes.axvline(1, color="black", label="tilery")
    axes.scatter([shares[name] for name in runs], list(runs), marker="|", s=150, color="gray", label="Roofline")
    for (peer, title), marker in zip(PEERS.items(), "so^D", strict=True):
        if ratios := {name: row[peer] / row["tilery"] for name, row in runs.items() if peer in row}:
            axes.scatter(list(ratios.values()), list(ratios), marker=marker, label=title, zorder=3)
    ticks = [0.25, 0.5, 1, 2, 4, 8, 16]
    axes.set(xscale="log", xlabel="Time, as a multiple of tilery's (a peer left of the line is faster)")
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.minorticks_off()
    axes.invert_yaxis()
    axes.grid(alpha=0.25)
    figure.legend(loc="outside upper center", ncols=6, frameon=False)
    figure.savefig(picture, dpi=90)


def main() -> None:
    tilery, folder, picture, *files = sys.argv[1:]
    races = [json.loads(Path(file).read_text()) for file in files]
    runs, groups = medians(races, "run_ms"), defaultdict(list)
    for name, group in {record["workload"]: record["group"] for record in races[0]["results"]}.items():
        groups[group].append(name)
    shares = {name: share_of_roofline(tilery, Path(folder, name), races[0]["threads"]) for name in runs}
    print_tables(runs, medians(races, "first_ms"), groups, shares)
    plot(runs, shares, picture)


if __name__ == "__main__":
    main()
