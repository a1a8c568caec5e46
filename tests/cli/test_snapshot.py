"""What --memory-snapshot writes. tests/interop opens it with PyTorch's viewer."""

import pickle

from tests.cli.drawing import OUT_OF_MEMORY, DrawingCase

RESERVING = {"segment_alloc": 1, "segment_map": 1, "segment_free": -1, "segment_unmap": -1}


class Snapshots(DrawingCase):
    def snapshot(self, *arguments, **options):
        outcome, path = self.draw("--memory-snapshot", *arguments, **options)
        return outcome, pickle.loads(path.read_bytes())

    def test_its_events_lead_to_the_peaks_and_to_its_segments(self):
        for settings in {}, OUT_OF_MEMORY, {"env.alloc_conf": "expandable_segments:True"}:
            outcome, snapshot = self.snapshot(settings)
            (events,) = snapshot["device_traces"]
            live, reserved, peak_live, peak_reserved = {}, 0, 0, 0
            for event in events:
                reserved += RESERVING.get(event["action"], 0) * event["size"]
                if event["action"] == "alloc":
                    self.assertIs(live.setdefault(event["addr"], event), event)
                elif event["action"] == "free_requested":
                    self.assertEqual(live.pop(event["addr"])["size"], event["size"])
                peak_live = max(peak_live, sum(e["size"] for e in live.values()))
                peak_reserved = max(peak_reserved, reserved)
            self.assertEqual(peak_reserved, outcome["memory"]["peak_reserved"])
            # Events hold requests, which the allocator rounds up.
            self.assertTrue(0.97 < peak_live / outcome["memory"]["peak_allocated"] <= 1)
            self.assertEqual(reserved, sum(s["total_size"] for s in snapshot["segments"]))
            held = {
                block["address"]: block["frames"]
                for segment in snapshot["segments"]
                for block in segment["blocks"]
                if block["state"] == "active_allocated"
            }
            self.assertEqual(held, {address: event["frames"] for address, event in live.items()})

    def test_a_failed_allocation_is_an_event_that_names_its_origin(self):
        outcome, snapshot = self.snapshot(OUT_OF_MEMORY)
        (finding,) = outcome["findings"]
        oom = snapshot["device_traces"][0][-1]
        self.assertEqual(oom["action"], "oom")
        self.assertEqual(oom["frames"][0]["name"], finding["refused"][0]["name"])
        self.assertEqual(oom["frames"][-1]["name"], "action 1 (step)")
        self.assertIn(f"{oom['device_free'] / 2**30:.2f} GiB is free", finding["symptom"])

    def test_each_gpu_of_a_process_has_its_own_events(self):
        outcome, snapshot = self.snapshot(scenario="resume-oom")
        ends = [events[-1]["action"] == "oom" for events in snapshot["device_traces"]]
        self.assertEqual(ends, [gpu == outcome["findings"][0]["device"] for gpu in range(4)])

    def test_it_is_of_the_fullest_rank_unless_one_is_named(self):
        def reserved(*options):
            outcome, snapshot = self.snapshot({"parallel.api": "ddp", "program": program}, *options)
            held = sum(segment["total_size"] for segment in snapshot["segments"])
            return held / outcome["memory"]["peak_reserved"]

        program = [{"call": {"module": "model", "grad": True, "ranks": 2}}]
        self.assertEqual(reserved(), 1)
        self.assertLess(reserved("--ranks", 1), 1)

    def test_a_long_job_keeps_its_last_events(self):
        _, snapshot = self.snapshot({"program": [{"step": {"repeat": 500}}, "empty_cache"]})
        (events,) = snapshot["device_traces"]
        self.assertEqual((len(events), events[-1]["action"]), (100_000, "segment_free"))
