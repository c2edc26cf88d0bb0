"""The package's copy of the header is right, and so is the way that it finds the library."""

import ctypes
import re
import shutil
from pathlib import Path

import pytest
from support import TESTS, compile_c, run_python

import gpuevent
from gpuevent import _abi

INCLUDE = TESTS.parents[3] / "include"
HEADER = re.sub(r"/\*.*?\*/", "", (INCLUDE / "gpuevent/gpuevent.h").read_text(), flags=re.S)
FAMILIES = ("BACKEND", "APPLIED", "WARNING", "STOP")
SONAME = "libgpuevent.so.1"
C_TYPES = {
    ctypes.c_int32: "int32_t",
    ctypes.c_uint32: "uint32_t",
    ctypes.c_int64: "int64_t",
    ctypes.c_uint64: "uint64_t",
    ctypes.c_double: "double",
    ctypes.c_char_p: "const char*",
}
PRINT_LOADED = """
import gpuevent
print(*{line.split()[-1] for line in open("/proc/self/maps") if "libgpuevent" in line})
"""
PRINT_IMPORT_ERROR = """
try:
    import gpuevent
except ImportError as error:
    print(error)
"""


def constants():
    known = {n: v for n, v in vars(_abi).items() if n.isupper() and isinstance(v, int)}
    known |= {f"ERROR_{status.name}" if status else "OK": status.value for status in _abi.Status}
    for family in FAMILIES:
        known |= {f"{family}_{n.upper()}": v for n, v in getattr(_abi, family).items()}
    return known


def layout_claims():
    for struct in vars(_abi).values():
        if not (isinstance(struct, type) and hasattr(struct, "_fields_")):
            continue
        c_name = "evt" + re.sub("([A-Z])", r"_\1", struct.__name__).lower()
        yield f"sizeof({c_name}) == {ctypes.sizeof(struct)}"
        for name, kind in struct._fields_:
            c_type = C_TYPES.get(kind, f"char[{ctypes.sizeof(kind)}]")
            yield f"offsetof({c_name}, {name}) == {getattr(struct, name).offset}"
            yield f"__builtin_types_compatible_p(__typeof__((({c_name}*)0)->{name}), {c_type})"


def test_constants_and_layouts_match_the_header(tmp_path):
    claims = [f"EVT_{name} == (__typeof__(EVT_{name})){v:d}ull" for name, v in constants().items()]
    claims += layout_claims()
    assert "sizeof(evt_completion) == 16" in claims
    source = "#include <gpuevent/gpuevent.h>\n"
    source += "".join(f'_Static_assert({claim}, "{claim}");\n' for claim in claims)
    compile_c(source, tmp_path / "claims.o", "-c", f"-I{INCLUDE}")


def test_no_member_of_a_family_is_missing():
    declared = re.findall(rf"#define EVT_((?:ERROR|{'|'.join(FAMILIES)})_\w+)", HEADER)
    assert len(declared) > 30
    assert set(declared) <= set(constants())


def test_signatures_match_the_header():
    scalars = {name: kind for kind, name in C_TYPES.items()}
    scalars |= {"size_t": ctypes.c_size_t, "evt_backend": ctypes.c_int32}

    def kind_of(parameter):
        if "*" in parameter or "[" in parameter:
            return ctypes.c_void_p
        return scalars.get(parameter.split()[0], ctypes.c_void_p)

    declared = {
        name: tuple(kind_of(p) for p in parameters.split(",") if p != "void")
        for name, parameters in re.findall(r"(?:evt_status|int32_t) (\w+)\((.*?)\);", HEADER, re.S)
    }
    assert {name: declared[name] for name in _abi.SIGNATURES} == _abi.SIGNATURES


def test_the_version_is_the_headers():
    assert gpuevent.__version__ == ".".join(re.findall(r"#define EVT_VERSION_\w+ (\d+)", HEADER))


@pytest.fixture
def places(tmp_path):
    """A copy of the library in each place where it is looked for."""
    maps = Path("/proc/self/maps").read_text().splitlines()
    library = next(line.split()[-1] for line in maps if "libgpuevent" in line)
    shutil.copytree(TESTS.parent / "gpuevent", tmp_path / "gpuevent")
    found = {name: tmp_path / name / SONAME for name in ("named", "loaded", "gpuevent", "system")}
    for path in found.values():
        path.parent.mkdir(exist_ok=True)
        shutil.copy(library, path)
    return found


def test_the_library_is_looked_for_in_order(places, tmp_path):
    where = {"PYTHONPATH": tmp_path, "LD_LIBRARY_PATH": places["system"].parent}
    preload = f"import ctypes; ctypes.CDLL('{places['loaded']}')"
    named = run_python(preload + PRINT_LOADED, GPUEVENT_LIBRARY=places["named"], **where)
    assert str(places["named"]) in named.split()
    where["GPUEVENT_LIBRARY"] = None
    assert run_python(preload + PRINT_LOADED, **where) == str(places["loaded"])
    assert run_python(PRINT_LOADED, **where) == str(places["gpuevent"])
    places["gpuevent"].unlink()
    assert run_python(PRINT_LOADED, **where) == str(places["system"])


def test_a_missing_library_is_explained(tmp_path):
    message = run_python(PRINT_IMPORT_ERROR, GPUEVENT_LIBRARY=tmp_path / "nothing.so")
    assert "nothing.so" in message
    assert "GPUEVENT_LIBRARY" in message


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("unsigned evt_version(void) { return 0x000900; }", "too old: it is version 0.9"),
        ("unsigned evt_version(void) { return 0x020000; }", "too new: it is version 2.0"),
        ("int other;", "evt_version"),
    ],
)
def test_a_wrong_library_is_explained(tmp_path, source, complaint):
    compile_c(source, tmp_path / "wrong.so", "-shared", "-fPIC")
    assert complaint in run_python(PRINT_IMPORT_ERROR, GPUEVENT_LIBRARY=tmp_path / "wrong.so")
