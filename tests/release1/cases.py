"""Command lines that release 1 took, and what of their results every later release keeps."""

import json
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
RECORDED = HERE / "recorded.json"

SMALL = "files/small.yaml"
OWN = "--model files/config.json --config files/accelerate.yaml --gpu H100 --gpus 8"
HANG = "--set 'program=[step, eval: {ranks: 0}]'"
FILES = "--html page.html --trace traces --memory-snapshot memory.pickle --ranks 0 --verbose"
RESUME = "--set 'program=[load_model, load_optimizer, step]'"
SCENARIOS = sorted(path.name for path in (HERE / "scenarios").glob("*.yaml"))

# Each is run with --json, in a copy of this folder.
CASES = [
    *(f"run scenarios/{name} --payload-limit 1MiB" for name in SCENARIOS),
    f"check {SMALL} {FILES}",
    f"check {SMALL} {HANG}",
    f"check {OWN} --set train.seq_len=4096",
    f"check {SMALL} --set cluster.profile=../profile.json",
    "check scenarios/full-state-dict-oom.yaml",
    f"plan {SMALL} --ranks 1",
    f"plan {SMALL} --set parallel.api=ddp",
    "plan scenarios/wrap-class-missing.yaml --ranks 0",
    f"run {SMALL} {FILES} --backend sim --no-verify",
    f"run {SMALL} --checkpoint-dir checkpoints/full {RESUME}",
    f"run {SMALL} --checkpoint-dir checkpoints/sharded {RESUME} --set cluster.gpus_per_node=3",
    f"run {SMALL} --set model.weights=../checkpoints/full",
    "replay scenarios/imu-transformer.yaml scenarios/tie-across-units.yaml --payload-limit 16MiB",
    f"replay {SMALL} {HANG}",
    "diagnose files/full-state-dict-oom.log",
    "diagnose files/tied-weights-broadcast-hang.log"
    " --job scenarios/tied-weights-broadcast-hang.yaml",
    "diagnose files/config.json",
    f"tune {SMALL}",
    f"tune {SMALL} --set train.batch=1 --set train.seq_len=10000000 --set cluster.gpu_memory=2GiB",
    f"import {OWN}",
    "check files/absent.yaml",
    f"check {SMALL} --set train.batch=many",
    f"check {SMALL} --unchecked",
    f"check {SMALL} --output absent/result.json",
]
# On two processes, against the mocks of CUDA and NCCL.
GPU_CASES = [
    f"run {SMALL} --backend nccl --save-profile profile.json --timeout 100 --unchecked",
    f"run {SMALL} --backend nccl --share-device --checkpoint-dir checkpoints/sharded {RESUME}",
]

# The keys of a fix's `set` are the scenario's, and vary with the fix.
OPAQUE = {"set"}
TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", type(None): "null"}


def fields(value, path=""):
    """Each (path, type) in a JSON value."""
    yield path, TYPES.get(type(value), "number")
    if isinstance(value, dict) and path.rpartition(".")[2] not in OPAQUE:
        for key, member in value.items():
            yield from fields(member, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from fields(item, f"{path}[]")


def kept(line, status, result):
    """No figure is among these: a later release may correct them."""
    errors = [f for f in result.get("findings", []) if f["severity"] == "error"]
    values = {
        "exit": status,
        "verdict": result.get("verdict"),
        "kind": errors[0]["kind"] if errors else None,
        "parameters": result.get("parameters"),
        # A GPU's sums are in no fixed order.
        "digest": None if line in GPU_CASES else result.get("payload", {}).get("digest"),
    }
    return {key: value for key, value in values.items() if value is not None}


def execute(command, lines, **options):
    """What is kept of each line, and for each command the types that each of its fields takes."""
    results, types = {}, {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(HERE, Path(scratch, "copy"), copy_function=shutil.copyfile)
        for path in (folder, *folder.rglob("*/")):
            path.chmod(0o700)  # `make distcheck` makes its sources read-only
        for line in lines:
            arguments = [*command, *shlex.split(line), "--json"]
            done = subprocess.run(arguments, cwd=folder, capture_output=True, text=True, **options)
            result = json.loads(done.stdout) if done.returncode in (0, 1) else {}
            results[line] = kept(line, done.returncode, result)
            for path, kind in fields(result):
                types.setdefault(line.split()[0] + path, set()).add(kind)
    return results, types


def flags(program, command):
    """Each flag of a command's help, with its placeholder if it has one."""
    done = subprocess.run([program, command, "--help"], capture_output=True, text=True, check=True)
    return re.findall(r"(?m)^  (--[\w-]+(?: [A-Z=]+\b)?)", done.stdout)


def lost_fields(recorded, types):
    """Those that are gone, or have a new type. What release 1 gave as null may gain a value."""
    return {
        path: sorted(types.get(path, []))
        for path, names in recorded.items()
        if path not in types or (names != "null" and not types[path] <= set(names.split()))
    }
