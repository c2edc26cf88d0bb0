"""Running the command and the examples on the target that the environment names."""

import os
import subprocess
import sys
import unittest

COMMAND = os.environ["GPUEVENT_COMMAND"]
BACKEND = os.environ["GPUEVENT_BACKEND"]
ON_TEST_DRIVER = "libfakecuda" in os.environ.get("GPUEVENT_CUDA_LIBRARY", "")
NO_GPU = {
    "GPUEVENT_CUDA_LIBRARY": "/nonexistent/libcuda.so.1",
    "GPUEVENT_OPENCL_LIBRARY": "disabled",
}


def run(*arguments, env=None, stdout=subprocess.PIPE):
    """Changes the environment by `env`, where None unsets. Output must be UTF-8."""
    environment = {**os.environ, **(env or {})}
    return subprocess.run(
        arguments,
        env={name: value for name, value in environment.items() if value is not None},
        stdout=stdout,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        timeout=120,
        check=False,
    )


class ProgramTest(unittest.TestCase):
    def output_of(self, *arguments, status=0, env=None):
        result = run(*arguments, env=env)
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result.stdout


def main():
    """Runs the caller's tests, or exits with Meson's code for a skip if the hardware is absent."""
    probe = run(COMMAND, "info", "--backend", BACKEND)
    if probe.returncode == 3 and BACKEND != "host" and not ON_TEST_DRIVER:
        print("Skipped:", probe.stdout)
        sys.exit(77)
    unittest.main(verbosity=2)
