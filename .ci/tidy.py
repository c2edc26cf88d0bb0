"""Usage: tidy.py BUILD_DIR. Runs clang-tidy on each source of the build, once, on all cores."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def write_database(build: Path, folder: Path) -> list[Path]:
    """Keeps one command a file: given several, clang-tidy would run them all."""
    commands = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        commands.setdefault(Path(entry["directory"], entry["file"]).resolve(), entry)
    folder.mkdir(exist_ok=True)
    (folder / "compile_commands.json").write_text(json.dumps(list(commands.values())))
    return [source for source in commands if build not in source.parents]


def tidy(database: Path, source: Path) -> bool:
    command = ["clang-tidy-19", "--quiet", "-p", str(database), str(source)]
    result = subprocess.run(command, text=True, capture_output=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, end="", flush=True)
    return result.returncode == 0


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    database = build / "tidy"
    sources = write_database(build, database)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda source: tidy(database, source), sources))
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
