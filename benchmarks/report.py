"""Write the report of `tilery explain` for each workload, and time how soon Chromium shows it.

python benchmarks/report.py target/release/tilery WORKLOAD... [--picture docs/explain.png]

A workload is a folder with `model.mlir` and `input_*.npy`. The picture is of the last one.
Needs Playwright, and Pillow for the picture.
"""

import argparse
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

SHOWN = "() => document.body?.dataset.shown && performance.now()"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tilery", type=Path)
    parser.add_argument("workloads", type=Path, nargs="+")
    parser.add_argument("--picture")
    arguments = parser.parse_args()
    print(f"{'':16}{'MB':>8}{'ms to open':>12}")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        reports = [Path(folder, f"{number}.html") for number in range(len(arguments.workloads))]
        for workload, report in zip(arguments.workloads, reports, strict=True):
            inputs = [f"--input={path.resolve()}" for path in sorted(workload.glob("input_*.npy"))]
            command = [str(arguments.tilery.resolve()), "explain", f"{workload.name}/model.mlir", *inputs]
            subprocess.run([*command, "-o", str(report)], check=True, cwd=workload.parent)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for workload, report in zip(arguments.workloads, reports, strict=True):
            times = []
            for _ in range(5):
                page = browser.new_page(viewport={"width": 1400, "height": 860})
                page.goto(report.as_uri(), wait_until="commit")
                times.append(page.wait_for_function(SHOWN).json_value())
                if arguments.picture:
                    page.screenshot(path=arguments.picture)
                page.close()
            print(f"{workload.name:16}{report.stat().st_size / 1e6:8.2f}{statistics.median(times):12.0f}")
    if arguments.picture:
        from PIL import Image

        few_colours = Image.open(arguments.picture).convert("RGB").quantize(method=Image.Quantize.FASTOCTREE)
        few_colours.save(arguments.picture, optimize=True)


if __name__ == "__main__":
    main()
