"""gpuevent run: what it reports of a program's launches, graphs and ranges."""

import json
import os
import signal
import subprocess
import tempfile
import time
import unittest

from programs import COMMAND, ON_TEST_DRIVER, CommandTest, main, run

SUBJECT = os.environ["RUN_SUBJECT"]
OLD_DRIVER = {"FAKE_CUDA_VERSION": "12000"}


def by_name(rows, field):
    return {row["name"]: row[field] for row in rows}


def read_until(stream, text):
    read = ""
    while text not in read:
        line = stream.readline()
        if not line:
            raise AssertionError(f"no {text!r} in {read!r}")
        read += line
    return read


class RunTest(CommandTest):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = folder.name
        self.json = os.path.join(self.folder, "report.json")

    def processes(self):
        with open(self.json, encoding="utf-8") as file:
            report = json.load(file)
        self.assert_keeps_format("run", report)
        return report["processes"]

    def watch(self, *words, flags=(), env=None, status=0, program=SUBJECT):
        """The first process of the JSON report. The text is in self.result."""
        self.result = run(
            COMMAND, "run", "--json", self.json, *flags, "--", program, *words, env=env
        )
        self.assertEqual(self.result.returncode, status, self.result.stderr)
        self.assertLessEqual(
            max(map(len, self.result.stderr.splitlines())), 100, self.result.stderr
        )
        return self.processes()[0]

    def start(self, *program):
        pipe = subprocess.PIPE
        command = [COMMAND, "run", "--json", self.json, "--stall", "0.5", "--", *program]
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True)
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        return process

    def assert_near(self, value, expected):
        self.assertAlmostEqual(value, expected, delta=0.1 * expected, msg=self.result.stderr)


class Launches(RunTest):
    def test_all_are_counted_and_a_sample_gives_their_times(self):
        seen = self.watch("plain")
        kernels = seen["kernels"]
        self.assertEqual(by_name(kernels, "launches"), {"second": 300, "rare": 1, "first": 300})
        self.assertEqual([row["name"] for row in kernels], ["second", "rare", "first"])
        for name, total_ms in (("first", 15.3), ("second", 60.3), ("rare", 40)):
            self.assert_near(by_name(kernels, "total_ms")[name], total_ms)
        self.assert_near(seen["busy_ms"], 115.6)
        self.assertLess(by_name(kernels, "timed")["first"], 100)
        self.assertEqual((seen["unfinished"], seen["fault"]), ([], None))
        self.assertRegex(self.result.stderr, r"~\d+.\d ms +20\d us +300 +\d+  second")

    def test_every_says_how_many_are_timed(self):
        trace = os.path.join(self.folder, "trace.json")
        kernels = self.watch("plain", flags=["--every", "1", "-o", trace])["kernels"]
        self.assertGreater(by_name(kernels, "timed")["first"], 150)
        with open(trace, encoding="utf-8") as file:
            events = [event for event in json.load(file)["traceEvents"] if event["ph"] == "X"]
        self.assertEqual(len(events), sum(row["timed"] for row in kernels))

    def test_every_route_is_seen_and_the_drivers_refusal_reaches_the_program(self):
        kernels = self.watch("every_call")["kernels"]
        self.assertEqual(by_name(kernels, "launches"), {"first": 5, "memset": 1, "memcpy DtoH": 1})
        self.assertEqual(by_name(kernels, "timed")["memset"], 1)
        self.assertEqual(self.result.stdout, "1\n")

    def test_ranges_get_the_time_of_their_kernels_also_in_replays(self):
        zones = self.watch("ranges")["zones"]
        expected = {"step": 72, "größe": 40, "replay": 12, "captured": 12}
        self.assertEqual(by_name(zones, "count"), dict.fromkeys(expected, 20))
        for name, total_ms in expected.items():
            self.assert_near(by_name(zones, "total_ms")[name], total_ms)

    def test_many_threads_on_two_devices(self):
        seen = self.watch("threads")
        self.assertEqual(by_name(seen["kernels"], "launches"), {"first": 800, "second": 800})
        self.assertEqual((by_name(seen["zones"], "count"), seen["unfinished"]), ({"thread": 8}, []))

    def test_a_reset_under_running_work(self):
        seen = self.watch("reset")
        self.assertEqual(by_name(seen["kernels"], "launches"), {"first": 100, "second": 5})
        self.assertEqual((seen["unfinished"], seen["fault"]), ([], None))

    def test_forks_before_and_after_the_driver_starts(self):
        self.watch("forks")
        counts = [by_name(process["kernels"], "launches") for process in self.processes()]
        self.assertEqual(counts, [{"first": 1}, {"second": 2}])

    def test_our_own_bench_stays_right(self):
        self.watch("check", "--backend", "cuda", program=COMMAND)
        self.assertIn("Passed.", self.result.stdout)


class Graphs(RunTest):
    def test_each_kernel_of_each_replay_is_timed(self):
        kernels = self.watch("graph")["kernels"]
        self.assertEqual(by_name(kernels, "timed"), {"second": 50, "first": 50})
        self.assertEqual(by_name(kernels, "launches"), {"second": 50, "first": 50})
        self.assert_near(by_name(kernels, "mean_us")["second"], 301)

    def test_a_twin_follows_updates(self):
        kernels = self.watch("updates")["kernels"]
        self.assertEqual(by_name(kernels, "launches"), {"store_after": 5, "other": 1})
        self.assertEqual(by_name(kernels, "timed"), {"store_after": 5, "other": 1})

    def test_launches_keep_their_order_and_a_twin_gives_way(self):
        launches = by_name(self.watch("order")["kernels"], "launches")
        self.assertEqual(launches, {"store_after": 2, "graph of 1 node from store_after": 1})
        self.assertIn("after an update that could not be followed (1)", self.result.stderr)


class Troubles(RunTest):
    def test_a_hang_is_reported_while_it_lasts_and_after_an_abort(self):
        for where in ("plain", "graph"):
            with self.subTest(where):
                process = self.start(SUBJECT, "trouble", "stuck", where)
                report = read_until(process.stderr, "a wait for an event")
                self.assertRegex(
                    report,
                    r"has not moved for 0.5 s(?s:.*)Running:\n  stuck, for .*\n"
                    r" +grid 3x2x1, block 32x1x1, device 0, stream \d+\n +in layer 7\n",
                )
                (dumped,) = json.loads(run(COMMAND, "dump", str(process.pid), "--json").stdout)[
                    "processes"
                ]
                self.assertEqual(process.communicate("\n")[1].count("has not moved"), 0)
                self.assertEqual(process.returncode, -signal.SIGABRT)
                for seen in (dumped, *self.processes()):
                    states = by_name(seen["unfinished"], "state")
                    self.assertEqual(
                        [name for name in states if states[name] == "running"], ["stuck"]
                    )
                    self.assertEqual((states["an event"], states["rare"]), ("waiting", "queued"))

    def test_a_hang_is_reported_when_our_thread_can_tell_no_more(self):
        process = self.start(SUBJECT, "hang_at_exit")
        read_until(process.stderr, "has work in flight, and no news of it")
        read_until(process.stderr, "Running:\n  stuck")
        process.kill()

    def test_the_process_that_is_shown_is_the_one_that_waits(self):
        process = self.start("sh", "-c", '"$0" updates; "$0" wait_for_value', SUBJECT)
        read_until(process.stderr, "run_subject: in a wait for a value in memory")
        read_until(process.stderr, "Running:\n  a wait for a value in memory")
        process.communicate("\n")

    def candidates(self, *words, env=None):
        fault = self.watch("trouble", "fault_after", *words, status=-signal.SIGABRT, env=env)[
            "fault"
        ]
        self.assertEqual((fault["status"], fault["driver_error"]), ("EVT_ERROR_DEVICE_FAULT", 700))
        self.assertIn("an illegal memory access", self.result.stderr)
        return fault["candidates"]

    # A watcher that was late must list more, and no test can keep it from being late every time.
    def test_a_fault_is_among_the_candidates_and_alone_if_it_was_seen(self):
        lists = [self.candidates("plain") for _ in range(8)]
        self.assertTrue(all("fault_after" in candidates for candidates in lists), lists)
        self.assertIn(["fault_after"], lists)

    def test_a_fault_in_a_graph_is_named_alone(self):
        self.assertEqual(self.candidates("graph"), ["fault_after"])
        self.assertRegex(self.result.stderr, r"It came from:\n  fault_after\n.*\n +in layer 7\n")

    def test_a_launch_that_waits_for_its_own_fault_is_named(self):
        self.assertEqual(
            self.candidates("plain", env={"CUDA_LAUNCH_BLOCKING": "1"}), ["fault_after"]
        )

    def test_each_busy_stream_gives_a_candidate(self):
        for where in ("plain", "graph"):
            self.assertLessEqual({"fault_after", "other"}, set(self.candidates(where, "streams")))

    def test_the_rank_that_differs_is_named(self):
        script = 'exec 3<&0; for rank in 0 1 2; do RANK=$rank "$0" rank <&3 & done; wait'
        process = self.start("sh", "-c", script, SUBJECT)
        for _ in range(3):
            read_until(process.stdout, "hung")
        time.sleep(0.6)
        reports = read_until(process.stderr, "it is idle, and the rest in stuck")
        process.communicate("\n")
        odd = next(seen["pid"] for seen in self.processes() if seen["name"].endswith("rank 2"))
        self.assertIn(f"Process {odd} differs", reports)


@unittest.skipUnless(ON_TEST_DRIVER, "needs the test driver")
class OnTheTestDriver(RunTest):
    def test_cuda_12_0_has_names_and_takes_graphs_as_a_whole(self):
        kernels = self.watch("plain", env=OLD_DRIVER)["kernels"]
        self.assertEqual(by_name(kernels, "launches"), {"second": 300, "rare": 1, "first": 300})
        (whole,) = self.watch("graph", env=OLD_DRIVER)["kernels"]
        self.assertEqual((whole["name"], whole["launches"]), ("graph of 2 nodes from first", 50))
        self.assert_near(whole["mean_us"], 402)
        self.assertIn("need CUDA 12.3", self.result.stderr)

    def test_the_program_goes_on_whichever_call_of_ours_is_refused(self):
        calls = (
            "StreamIsCapturing StreamGetId StreamGetCtx CtxGetId EventCreate EventRecord EventQuery"
        )
        calls += " ModuleLoadData MemHostRegister FuncGetName GraphClone GraphNodeFindInClone"
        calls += " GraphGetNodes GraphAddKernelNode GraphAddDependencies GraphKernelNodeGetParams"
        for name in calls.split():
            for nth in ("1", "2"):
                with self.subTest(name=name, nth=nth):
                    seen = self.watch("refused", "cu" + name, nth)
                    self.assertTrue(nth == "2" or self.result.stdout == "refused\n")
                    counted = sum(row["launches"] for row in seen["kernels"])
                    self.assertTrue(counted == 2 or seen["missed"] > 0, self.result.stderr)

    def test_a_launch_that_was_not_followed_leaves_the_next_one_in_doubt(self):
        candidates = self.watch("unfollowed_fault")["fault"]["candidates"]
        self.assertIn("(work that was not followed)", candidates)

    def test_a_query_that_is_held_up_until_after_a_fault_leaves_the_culprit_in_doubt(self):
        self.assertIn("fault_after", self.watch("held_up_at_fault")["fault"]["candidates"])

    def test_a_fault_is_reported_if_a_call_that_queues_no_work_meets_it_first(self):
        for call in ("cuEventRecord", "cuEventCreate", "cuMemAlloc"):
            fault = self.watch("first_to_meet_fault", call, status=-signal.SIGABRT)["fault"]
            self.assertEqual(fault["candidates"], ["fault_after"], call)

    def test_a_programs_own_trace_is_held_too_and_its_graphs_get_no_twin(self):
        process = self.start(os.environ["TRACED_PROGRAM"])
        zone = "begin mine\ndelay_ms 5\nend x\n"
        process.communicate("trace own\nstream s\n" + zone * 10 + "replay work\nwait x\n")
        (seen,) = self.processes()
        self.assertEqual(by_name(seen["zones"], "count"), {"mine": 10, "graph": 1})
        self.assertEqual(by_name(seen["kernels"], "launches")["evt_delay"], 10)
        self.assertEqual(by_name(seen["kernels"], "launches")["graph of 3 nodes from work"], 1)

    def test_without_our_kernels_launches_are_still_followed(self):
        seen = self.watch("refused", "cuModuleLoadData", "1")
        self.assertEqual(by_name(seen["kernels"], "launches"), {"first": 1, "store_after": 1})
        self.assertIn("Missed: contexts in which a launch is timed only if", self.result.stderr)

    def test_a_process_that_passes_us_by_is_named_with_the_reason(self):
        driver = os.environ["GPUEVENT_CUDA_LIBRARY"]
        for lead, reason in (
            ([], "by its path"),
            (["env", "-u", "LD_LIBRARY_PATH"], "has lost our folder"),
        ):
            process = self.start(*lead, SUBJECT, "bypass", driver)
            read_until(process.stdout, "launched")
            time.sleep(1.5)  # the command looks when the file is opened, and again soon after
            report = process.communicate("\n")[1]
            self.assertRegex(
                report, rf"run_subject \(process \d+\) reached the driver(?s:.*){reason}"
            )


if __name__ == "__main__":
    main()
