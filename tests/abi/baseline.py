"""Usage: baseline.py compare|write LIBRARY

`compare` fails if abidiff finds any change from baseline.abi but an addition.
"""

import subprocess
import sys
import tempfile
from xml.etree import ElementTree

import header

BASELINE = header.HERE / "baseline.abi"
PORTABLE = ["--no-architecture", "--no-corpus-path", "--no-comp-dir-path", "--no-elf-needed"]
STEADY = ["--no-show-locs", "--short-locs", "--type-id-style", "hash"]


def describe(library):
    text = header.output("abidw", "--exported-interfaces-only", *PORTABLE, *STEADY, library)
    if "<function-decl" not in text:
        # abidiff would compare names only, and pass.
        sys.exit(f"{library} has no debug information: build it with --buildtype=debug")
    return text


def drop_new_fields(corpus):
    """A struct that starts with its size may grow. abidiff's own suppression for that is no use:
    in version 2.2 it also hides changed field and parameter types."""
    sized = ".//class-decl[@size-in-bits]"
    old = {s.get("name"): s.get("size-in-bits") for s in ElementTree.parse(BASELINE).findall(sized)}
    for struct in corpus.findall(sized):
        size = old.get(struct.get("name"))
        if size is None or struct.find("data-member/var-decl").get("name") != "size":
            continue
        for field in struct.findall("data-member"):
            if int(field.get("layout-offset-in-bits")) >= int(size):
                struct.remove(field)
                struct.set("size-in-bits", size)


def compare(library):
    corpus = ElementTree.fromstring(describe(library))
    drop_new_fields(corpus)
    with tempfile.NamedTemporaryFile(suffix=".abi") as current:
        ElementTree.ElementTree(corpus).write(current.name)
        options = ["--no-default-suppression", "--no-added-syms"]
        sys.exit(subprocess.call(["abidiff", *options, BASELINE, current.name]))


def write(library):
    BASELINE.write_text(describe(library))


if __name__ == "__main__":
    {"compare": compare, "write": write}[sys.argv[1]](sys.argv[2])
