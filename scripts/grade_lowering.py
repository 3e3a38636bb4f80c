"""Lower the graders' programs with `tilery opt` alone, run them in `mlir-runner-22`, and compare what they print.

python scripts/grade_lowering.py GRADERS TILERY [SAMPLE]
"""

import importlib
import sys
from pathlib import Path
from typing import Any


def main() -> int:
    graders, tilery = Path(sys.argv[1]), sys.argv[2]
    sys.path.insert(0, str(graders / "conform"))
    corpus, outputs, process, reference = map(importlib.import_module, ("corpus", "outputs", "process", "reference"))
    folder = graders / "corpus" / "programs"
    programs = corpus.sample(corpus.load(folder), int(sys.argv[3]) if sys.argv[3:] else None)
    expected = dict(corpus.load(folder, ".expected"))
    libraries = reference.locate(reference.RUNNER).parent.parent / "lib"
    runner = [reference.RUNNER, "-e", "main", "-entry-point-result=void"]
    runner += [f"-shared-libs={min(libraries.glob(f'libmlir_{kind}runner_utils.so*'))}" for kind in ("", "c_")]

    def failure(program: Any) -> str:
        done = process.call([tilery, "opt", *reference.LOWER, "-"], program.text)
        if not done.status:
            done = process.call(runner, done.stdout)
        return str(done.describe() if done.status else outputs.difference(expected[program.id], done.stdout))

    results = zip(programs, process.parallel(failure, programs), strict=True)
    failures = [f"FAIL {program.id}: {why}" for program, why in results if why]
    print(*failures, f"{len(programs) - len(failures)} passed, {len(failures)} failed", sep="\n")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
