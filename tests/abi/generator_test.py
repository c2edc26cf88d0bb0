"""The generator follows additions to the header, and refuses what breaks its conventions."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import header

DESCRIPTION = "src/api/gpuevent.json"
ADDITIONS = """
#define EVT_SHAPE_ROUND 1
#define EVT_SHAPE_SIDE_LEFT 2

typedef struct evt_shape {
    uint32_t size;
    int32_t side; /* an EVT_SHAPE_SIDE_ value */
    const char* first;
    const char* second;
} evt_shape;

/* [gpu] Lists
 * the shapes. */
EVT_API evt_status evt_trace_shapes(evt_trace trace, evt_shape* shapes, size_t stride,
                                    size_t capacity, size_t* count);
"""


def by_name(items):
    return {item["name"]: item for item in items}


class Exports(unittest.TestCase):
    def test_each_function_has_its_version_node_in_the_library(self):
        symbols = header.output("nm", "-D", "--defined-only", os.environ["GPUEVENT_LIBRARY"])
        exported = dict(re.findall(r"(\w+)@@(\S+)", symbols))
        described = json.loads((header.ROOT / DESCRIPTION).read_text())["functions"]
        self.assertEqual(exported, {each["name"]: each["version_node"] for each in described})
        first = sorted(name for name, node in exported.items() if node == "GPUEVENT_1.0")
        self.assertEqual(first, header.functions(header.HERE / "v1.0/gpuevent/gpuevent.h"))


class OnACopy(unittest.TestCase):
    def setUp(self):
        self.root = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.root)
        unneeded = shutil.ignore_patterns("_build", "bin", "obj", ".*")
        for folder in ("include", "src/api", "src/bindings", "tests/abi"):
            shutil.copytree(header.ROOT / folder, self.root / folder, ignore=unneeded)
        self.header = self.root / header.HEADER.relative_to(header.ROOT)

    def edit(self, old, new):
        text = self.header.read_text()
        self.assertIn(old, text)
        self.header.write_text(text.replace(old, new))

    def declare(self, text):
        self.header.write_text(f"{self.header.read_text()}\n{text}\n")

    def generate(self, *options, status=0):
        command = [sys.executable, self.root / "src/bindings/generate", *options]
        result = subprocess.run(command, text=True, capture_output=True, check=False)
        self.assertEqual(result.returncode, status, result.stderr)
        return result.stdout + result.stderr

    def described(self, part):
        return by_name(json.loads((self.root / DESCRIPTION).read_text())[part])

    def test_check_names_a_stale_file_and_writes_nothing(self):
        self.generate()
        script = self.root / "src/api/exports.map"
        script.write_text("edited")
        self.assertIn("exports.map is out of date", self.generate("--check", status=1))
        self.assertEqual(script.read_text(), "edited")
        self.assertEqual(self.generate(), "Wrote src/api/exports.map\n")
        self.assertEqual(self.generate("--check"), "")

    def test_additions_need_no_change_to_the_generator(self):
        self.declare(ADDITIONS)
        written = re.findall(r"Wrote (.*)", self.generate())
        self.assertEqual(len(written), 7)
        for name in written:
            self.assertRegex((self.root / name).read_text(), "evt_(trace_)?shape", name)

        function = self.described("functions")["evt_trace_shapes"]
        self.assertEqual((function["blocking"], function["doc"]), ("gpu", "Lists the shapes."))
        self.assertEqual(
            [f"{each['direction']} {each['role']}" for each in function["parameters"]],
            ["in value", "out array", "in stride", "in capacity", "out count"],
        )
        fields = by_name(self.described("structs")["evt_shape"]["fields"])
        self.assertEqual((fields["side"]["one_of"], fields["second"]["offset"]), ("shape_side", 16))
        constants = self.described("constants")
        self.assertEqual(constants["EVT_SHAPE_ROUND"]["family"], "shape")
        self.assertEqual(constants["EVT_SHAPE_SIDE_LEFT"]["member"], "left")

    def test_a_struct_that_grows_keeps_its_first_size(self):
        size = header.MODEL.structs["evt_trace_options"].size
        self.edit("} evt_trace_options;", "    const char* other;\n} evt_trace_options;")
        self.generate()
        struct = self.described("structs")["evt_trace_options"]
        self.assertEqual((struct["first_size"], struct["size"]), (24, size + 8))

    def test_the_next_version_gets_a_node_once_this_one_is_frozen(self):
        major, minor, _ = header.version()
        self.edit(f"EVT_VERSION_MINOR {minor}", f"EVT_VERSION_MINOR {minor + 1}")
        self.declare(ADDITIONS)
        copy = f"tests/abi/v{major}.{minor}/gpuevent"
        shutil.rmtree(self.root / copy, ignore_errors=True)
        self.assertIn(copy, self.generate(status=1))

        (self.root / copy).mkdir(parents=True)
        shutil.copy(header.HEADER, self.root / copy)
        self.generate()
        old, new = f"GPUEVENT_{major}.{minor}", f"GPUEVENT_{major}.{minor + 1}"
        self.assertEqual(
            " ".join((self.root / "src/api/exports.map").read_text().split()[-6:]),
            f"{new} {{ global: evt_trace_shapes; }} {old};",
        )

    def test_what_breaks_a_convention_is_refused(self):
        original = self.header.read_text()
        for text, complaint in {
            "EVT_API evt_status evt_new(void);": "evt_new must start with one of",
            "/* Does [gpu] things. */\nEVT_API evt_status evt_new(void);": "must start with",
            "/* [gpu] */\nevt_status evt_new(void);": "cannot read",
            "/* [gpu] */\nEVT_API evt_status evt_new(float x);": "has the type float",
            "/* [gpu] */\nEVT_API evt_status evt_new(double x);": "integers or pointers",
            "#define EVT_LONELY 1": "EVT_LONELY has no family",
            "#define EVT_STOP_NEW 1 << 4": "cannot read",
        }.items():
            with self.subTest(text):
                self.header.write_text(original)
                self.declare(text)
                self.assertIn(complaint, self.generate(status=1))


if __name__ == "__main__":
    unittest.main()
