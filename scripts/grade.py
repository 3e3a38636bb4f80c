"""Run the graders that compare tilery with MLIR 22, and fail if a score is below its floor.

python scripts/grade.py GRADERS TILERY [--record]

The floors are in `.ci/floors.json`, which `--record` rewrites with the current scores.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

FLOORS = Path(__file__).parent.parent / ".ci" / "floors.json"
SAMPLE = 120


def passed(command: list[str]) -> int:
    """Each grader ends with "N passed, M failed", and exits with 1 if M is not 0."""
    output = subprocess.run([sys.executable, "-B", *command], capture_output=True, text=True, check=False)
    print(output.stdout, output.stderr, sep="", end="", flush=True)
    return int(output.stdout.splitlines()[-1].split()[0])


def scores(graders: Path, tilery: str) -> dict[str, int]:
    found = {name: passed([str(graders / name / "check.py"), "--tilery", tilery]) for name in ("faults", "core")}
    found["lowered"] = passed([str(Path(__file__).with_name("grade_lowering.py")), str(graders), tilery, str(SAMPLE)])
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "scores.json")
        passed(
            [str(graders / "conform" / "conform.py"), f"--tilery={tilery}", f"--sample={SAMPLE}", f"--json={report}"]
        )
        return found | {score["name"]: score["passed"] for score in json.loads(report.read_text())}


def main() -> int:
    found = scores(Path(sys.argv[1]), sys.argv[2])
    if "--record" in sys.argv:
        FLOORS.write_text(json.dumps(found, indent=2) + "\n")
    floors: dict[str, int] = json.loads(FLOORS.read_text())
    dropped = [name for name, floor in floors.items() if found.get(name, 0) < floor]
    for name in dropped:
        print(f"{name} dropped from {floors[name]} to {found.get(name, 0)}")
    return 1 if dropped else 0


if __name__ == "__main__":
    sys.exit(main())
