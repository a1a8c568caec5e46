"""Our declarations of NVIDIA's interfaces against the real headers, wherever those are installed.

Each side is measured by a C program of its own: constants, the layout of structures, and how each
function's parameters are passed. The CUDA toolkit is looked in, and then the wheels of each virtual
environment in $SHARDSIM_ENVIRONMENTS. What an older release lacks is left out.
"""

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

SOURCE_DIR = Path(os.environ["SHARDSIM_SOURCE_DIR"])
TOOLKIT = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")) / "include"

# Structures that we fill whole. Of the others we may declare just the start.
WHOLE = {"cudaDeviceProp", "cublasLtMatmulHeuristicResult_t", "ncclUniqueId", "CUtensorMap"}
# Their parameters changed in CUDA 13, and we read none.
CHANGED = {"cudaMemPrefetchAsync", "cudaMemAdvise"}
# Of our functions, the share that even the oldest release has.
LEAST_FOUND = 0.7

PRELUDE = r"""
#include <stddef.h>
int printf(const char *, ...);
struct { int field; } a_struct;
#define CLASS __builtin_classify_type
#define SHOW(key, value) printf("%s=%ld\n", key, (long)(value))
/* Reals travel in other registers; a pointer and an integer of its size travel alike. */
#define PASSING(x) (sizeof(x) + 1000 * (CLASS(x) == CLASS(0.0)))
"""


def compiler(source, folders, *arguments):
    line = ["cc", "-w", "-xc", "-", *(f"-I{folder}" for folder in folders), *arguments]
    done = subprocess.run(line, input=source, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


class Headers:
    def __init__(self, names, folders):
        self.includes = "".join(f"#include <{name}>\n" for name in names)
        self.folders = folders
        lines = compiler(self.includes, folders, "-E", "-P", "-dD").splitlines()
        self.macros = dict(m.groups() for x in lines if (m := re.match(r"#define (\w+) (.*)", x)))
        code = " ".join(line for line in lines if not line.startswith("#"))
        self.code = re.sub(r"__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)", "", code)
        self.words = set(re.findall(r"\w+", self.code)) | set(self.macros)
        prototype = r"\b((?:cu|nccl|nvml)\w+)\s*\(((?:[^(){};]|\([^()]*\))*)\)\s*;"
        self.functions = dict(re.findall(prototype, self.code))

    def constants(self):
        bodies = re.findall(r"enum \{(.*?)\}", self.code)
        return [name for body in bodies for name in re.findall(r"\b[A-Za-z]\w+", body)]

    def structures(self):
        """The fields of each, by its name."""
        found = re.findall(r"typedef struct ((?:cu|CU|nccl|nvml|dim)\w+) \{(.*?)\}", self.code)
        return {name: re.findall(r"(\w+)(?:\[\d+\])?[,;]", body) for name, body in found}

    def signature(self, name):
        parameters = re.findall(r"(?:[^,()]|\([^()]*\))+", self.functions[name])
        parameters = [p for p in parameters if p.strip() != "void"]
        yield f'SHOW("{name} parameters", {len(parameters)});'
        for i, text in enumerate(parameters):
            text = "void *callback" if "(" in text else re.sub(r"(\w+)\s*\[\w*\]", r"*\1", text)
            variable = re.findall(r"\w+", text)[-1]
            yield f'{{ {text}; SHOW("{name} parameter {i}", PASSING({variable}));'
            if "*" in text and not re.fullmatch(r"\s*(const )?void\s*\*\s*\w+\s*", text):
                yield f"if (CLASS(*{variable}) != CLASS(a_struct))"
                yield f'SHOW("{name} parameter {i} points at", PASSING(*{variable}));'
            yield "}"

    def measure(self, constants, structures, functions):
        lines = [f'SHOW("{name}", {name});' for name in constants]
        for key, (name, fields) in structures.items():
            lines.append(f'SHOW("size of {key}", sizeof({name}));')
            for field in fields:
                lines.append(f'SHOW("{key}.{field}", offsetof({name}, {field}));')
                lines.append(f'SHOW("{key}.{field} size", sizeof((({name} *)0)->{field}));')
        lines += [line for name in functions for line in self.signature(name)]
        body = "\n".join(lines)
        source = f"{self.includes}{PRELUDE}int main(void) {{\n{body}\n}}"
        with tempfile.TemporaryDirectory() as folder:
            compiler(source, self.folders, "-o", f"{folder}/measure")
            printed = subprocess.check_output([f"{folder}/measure"], text=True)
        return {key: int(value) for key, value in (x.split("=") for x in printed.splitlines())}


def installations():
    """Lists of folders. The wheels lack a few of the toolkit's headers."""
    yield [TOOLKIT, Path("/usr/include")], []
    for root in filter(None, os.environ.get("SHARDSIM_ENVIRONMENTS", "").split(os.pathsep)):
        yield sorted(Path(root).glob("lib/python*/site-packages/nvidia/*/include")), [TOOLKIT]


def real_headers(names):
    for folders, fallback in installations():
        searched = folders + fallback
        if all(any((folder / name).exists() for folder in folders) for name in names) and any(
            (folder / "crt/host_defines.h").exists() for folder in searched
        ):
            yield Headers(names, searched)


def shared_structures(ours, real):
    """Two tables from a key to a structure's name and fields: ours, and the real one."""
    major = int(real.macros.get("CUDART_VERSION", 0)) // 1000
    ours_by_key, real_by_key = {}, {}
    for name, fields in ours.structures().items():
        key = "cudaDeviceProp" if name == f"cudaDeviceProp{major}" else name
        if key in real.words:
            fields = [field for field in fields if not field.startswith("unused_")]
            is_tag = not re.search(rf"(\}}|typedef [\w ]+)\s*{key}\s*;", real.code)
            ours_by_key[key] = name, fields
            real_by_key[key] = f"struct {key}" if is_tag else key, fields
    return ours_by_key, real_by_key


class DeclarationsTest(unittest.TestCase):
    def each(self, *names):
        found = list(real_headers(names))
        if not found:
            self.skipTest(f"{names[0]} is not installed")
        return found

    def compare(self, header, prefix, *real_names):
        ours = Headers([f"launch/vgpu/api/{header}"], [SOURCE_DIR])
        own_functions = [name for name in ours.functions if re.match(prefix, name)]
        for real in self.each(*real_names):
            functions = [name for name in own_functions if name in real.functions]
            self.assertGreater(len(functions), LEAST_FOUND * len(own_functions))
            if int(real.macros.get("CUDART_VERSION", 13000)) < 13000:
                functions = [name for name in functions if name not in CHANGED]
            constants = [name for name in ours.constants() if name in real.words]
            our_structures, real_structures = shared_structures(ours, real)
            mine = ours.measure(constants, our_structures, functions)
            theirs = real.measure(constants, real_structures, functions)
            wrong = {
                key: (value, theirs[key])
                for key, value in mine.items()
                if value != theirs.get(key, value)
                and not (key.startswith("size of") and key[8:] not in WHOLE and value < theirs[key])
            }
            self.assertFalse(wrong, f"ours and those of {real.folders[0]}")

    def test_runtime(self):
        self.compare("cudart.h", "cuda", "cuda_runtime_api.h")

    def test_driver(self):
        self.compare("driver.h", "cu[A-Z]", "cuda.h")

    def test_cublas(self):
        self.compare("cublas.h", "cublas", "cublas_v2.h", "cublasLt.h")

    def test_cudnn(self):
        self.compare("cudnn.h", "cudnn", "cudnn.h")

    def test_cupti(self):
        self.compare("cupti.h", "cupti", "cupti.h")

    def test_nccl(self):
        self.compare("nccl.h", "nccl", "nccl.h")

    def test_nvml(self):
        self.compare("nvml.h", "nvml", "nvml.h")

    def test_every_function_of_the_driver_is_exported(self):
        ours = Headers(["launch/vgpu/api/driver.h"], [SOURCE_DIR])
        missing = (SOURCE_DIR / "launch/vgpu/loader/missing.def").read_text()
        exported = {*ours.functions, *re.findall(r"SS_MISSING\((\w+)\)", missing)}
        for real in self.each("cuda.h"):
            if int(real.macros["CUDA_VERSION"]) <= int(ours.macros["SS_DRIVER_VERSION"]):
                self.assertEqual(set(real.functions) - exported, set())
