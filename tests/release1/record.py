"""record.py SHARDSIM MOCKS: record what release 1 gives, and make the files that it stores.

SHARDSIM is release 1's program, and MOCKS the folder of its mocks of CUDA and NCCL. Source
tests/environment.sh first. Run this only to add a case: never with a later release.
"""

import json
import os
import shutil
import subprocess
import sys

import cases

COMMANDS = ("check", "plan", "run", "replay", "diagnose", "tune", "import")


def store_files(program, on_gpus, environment):
    shutil.rmtree(cases.HERE / "checkpoints", ignore_errors=True)
    (cases.HERE / "checkpoints").mkdir()
    options = {"cwd": cases.HERE, "check": True, "stdout": subprocess.DEVNULL}
    for form in "full", "sharded":
        saves = f"program=[step, save_model: {{type: {form}}}, save_optimizer: {{type: {form}}}]"
        line = ["run", cases.SMALL, "--checkpoint-dir", f"checkpoints/{form}", "--set", saves]
        subprocess.run([program, *line], **options)
    line = ["run", cases.SMALL, "--backend", "nccl", "--save-profile", "profile.json"]
    subprocess.run([*on_gpus, *line], env=environment, **options)


def record(command, lines, **options):
    results, types = cases.execute(command, lines, **options)
    names = {path: " ".join(sorted(types[path])) for path in sorted(types)}
    return {"results": results, "fields": names}


def main(program, mocks):
    on_gpus = ["mpirun", "-np", "2", program]
    environment = os.environ | {"LD_LIBRARY_PATH": mocks}
    store_files(program, on_gpus, environment)
    recorded = {
        "flags": {command: cases.flags(program, command) for command in COMMANDS},
        "sim": record([program], cases.CASES),
        "nccl": record(on_gpus, cases.GPU_CASES, env=environment),
    }
    cases.RECORDED.write_text(json.dumps(recorded, indent=1) + "\n")


if __name__ == "__main__":
    main(*map(os.path.abspath, sys.argv[1:]))
