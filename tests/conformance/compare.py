"""Compare `shardsim plan --json` with recordings of PyTorch. Needs only the standard library."""

import argparse
import json
import subprocess
import sys
import zlib
from itertools import zip_longest
from pathlib import Path

CASES = Path(__file__).parent / "cases"


def describe_group(ranks):
    """A run of ranks is "0-7"; any other group is listed."""
    if len(ranks) > 2 and ranks == list(range(ranks[0], ranks[-1] + 1)):
        return f"{ranks[0]}-{ranks[-1]}"
    return ",".join(map(str, ranks))


def describe_call(call):
    """ACTION OP GROUP, and for a collective on tensors DTYPE NUMEL_IN NUMEL_OUT."""
    fields = [call["action"], call["op"], describe_group(call["group"])]
    fields += [call[key] for key in ("dtype", "numel_in", "numel_out") if key in call]
    return " ".join(map(str, fields))


def describe_part(part):
    """A unit with its sizes, or a bucket with a checksum of its parameters' names in order."""
    if "module" in part:
        return f"{part['module'] or 'root'} {part['numel']} {part['padded_numel']}"
    return f"bucket {part['numel']} {zlib.crc32(' '.join(part['parameters']).encode()):08x}"


def first_difference(what, recorded, planned):
    for index, (expected, actual) in enumerate(zip_longest(recorded, planned, fillvalue="nothing")):
        if expected != actual:
            return f"{what} {index}: PyTorch has {expected}, shardsim {actual}"
    return None


def rank_difference(recorded, planned):
    calls = [describe_call(call) for call in planned["collectives"]]
    raises = recorded.get("raises", {})
    if raises.get("action") != planned.get("raises_in_action"):
        return (
            f"PyTorch raises {raises or 'nothing'}, "
            f"shardsim in action {planned.get('raises_in_action')}"
        )
    return first_difference("collective", recorded["collectives"], calls)


def difference(recording, plan):
    """The first point at which a plan departs from a recording, or None."""
    if plan["parameters"] != recording["parameters"]:
        return f"parameters: PyTorch has {recording['parameters']}, shardsim {plan['parameters']}"
    planned = {entry["rank"]: entry for entry in plan["ranks"]}
    for recorded in recording["classes"]:
        for rank in recorded["ranks"]:
            if problem := rank_difference(recorded, planned[rank]):
                return f"rank {rank}: {problem}"
    if recording["layout"] is None:
        return None
    parts = [describe_part(part) for part in plan.get("units", plan.get("buckets"))]
    return first_difference("unit or bucket", recording["layout"], parts)


def load_recording(case):
    return json.loads(case.with_suffix(".json").read_text())


def check(shardsim, case, *options):
    """Why a scenario's plan differs from the recording beside it, or None."""
    recording = load_recording(case)
    ranks = ",".join(str(rank) for entry in recording["classes"] for rank in entry["ranks"])
    command = [shardsim, "plan", case, "--json", "--ranks", ranks, *options]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        return f"exit status {done.returncode}: {done.stderr.strip()}"
    return difference(recording, json.loads(done.stdout))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shardsim", help="the program to test")
    parser.add_argument("folder", nargs="?", type=Path, default=CASES)
    args = parser.parse_args()

    cases = [path.with_suffix(".yaml") for path in sorted(args.folder.glob("*.json"))]
    failed = 0
    for case in cases:
        if problem := check(args.shardsim, case):
            failed += 1
            print(f"FAIL {case.stem}: {problem}")
    print(f"{len(cases) - failed} passed, {failed} failed")
    return 1 if failed or not cases else 0


if __name__ == "__main__":
    sys.exit(main())
