"""Usage: tidy.py BUILD_DIR [FOLDER...]. Runs clang-tidy on the build's sources, on all cores.

Nearly all of clang-tidy's time goes on the standard library's and Catch2's headers, so the C++
files of a folder are checked together, as one translation unit.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TIDY = ["clang-tidy-19", "--quiet"]
GCC_ONLY_FLAGS = {"-fno-reorder-blocks-and-partition"}


def sources_in(unit: Path, build: Path) -> list[Path]:
    """The file itself, or what it includes if it is one of Meson's unity files."""
    if build not in unit.parents:
        return [unit]
    return [Path(name).resolve() for name in re.findall(r"#include ?<(.+)>", unit.read_text())]


def find_groups(build: Path) -> list[tuple[tuple[str, ...], list[Path]]]:
    """Each source once, with those that share its folder and its flags."""
    flags_of: dict[Path, tuple[str, ...]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = [word for word in shlex.split(entry["command"]) if word not in GCC_ONLY_FLAGS]
        first_flag = next(i for i, word in enumerate(words) if word.startswith("-"))
        for source in sources_in((build / entry["file"]).resolve(), build):
            flags_of.setdefault(source, tuple(words[first_flag : words.index("-MD")]))
    groups = defaultdict(list)
    for source, flags in flags_of.items():
        groups[flags, source.parent if source.suffix == ".cpp" else source].append(source)
    return [(flags, sources) for (flags, _), sources in groups.items()]


def run_tidy(build: Path, flags: tuple[str, ...], sources: list[Path]) -> str:
    """The findings, or "" if there are none."""
    with tempfile.TemporaryDirectory() as folder:
        unit = sources[0]
        if len(sources) > 1:
            # The analyzer looks into included source files only under this name.
            unit = Path(folder, "UnifiedSource.cpp")
            unit.write_text("".join(f'#include "{source}" // NOLINT\n' for source in sources))
        # Named outright: clang-tidy 19 would take its header filter from the current folder's.
        settings = Path(folder, "settings")
        settings.write_bytes(subprocess.check_output([*TIDY, "--dump-config", sources[0], "--"]))
        command = [*TIDY, f"--config-file={settings}", str(unit), "--", *flags, "-ferror-limit=0"]
        result = subprocess.run(command, cwd=build, text=True, capture_output=True, check=False)
    if result.returncode == 0:
        return ""
    return result.stdout or result.stderr or f"clang-tidy died on {sources[0].parent}\n"


def clashing(findings: str, sources: list[Path]) -> list[Path]:
    """Those that do not compile after the others, as when two have a private name in common."""
    blamed = set(re.findall(r"(?m)^(.+?):\d+:\d+: error: .*\[clang-diagnostic-error", findings))
    return [source for source in sources[1:] if str(source) in blamed]


def check(build: Path, flags: tuple[str, ...], sources: list[Path]) -> bool:
    findings = run_tidy(build, flags, sources)
    if later := clashing(findings, sources):
        earlier = [source for source in sources if source not in later]
        return all([check(build, flags, earlier), check(build, flags, later)])
    print(findings, end="", flush=True)
    return not findings


def main() -> int:
    build, *folders = (Path(argument).resolve() for argument in sys.argv[1:])
    groups = sorted(find_groups(build), key=lambda group: -len(group[1]))
    groups = [g for g in groups if not folders or set(folders).intersection(g[1][0].parents)]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda group: check(build, *group), groups))
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
