"""Every kind of input gives the same result however it was saved or typed."""

import json
import re

from tests.cli.program import ScratchCase, result, shardsim

CONFIG = """{
  "model_type": "llama",
  "hidden_size": 1000,
  "intermediate_size": 2000,
  "num_hidden_layers": 2,
  "num_attention_heads": 4,
  "vocab_size": 3000,
  "attention_bias": true,
  "torch_dtype": "bfloat16",
  "unused": 1.5
}
"""
SCENARIO = """# A scenario.
model:
  config: config.json
  dtype: bf16
cluster:
  gpu: a100-80gb
  gpus_per_node: 4
parallel:
  strategy: shard_grad_op
  use_orig_params: true
  wrap:
    min_params: 1000000
train:
  seq_len: 1000
"""
ACCELERATE = """distributed_type: FSDP
num_processes: 4
mixed_precision: bf16
fsdp_config:
  fsdp_auto_wrap_policy: SIZE_BASED_WRAP
  fsdp_min_num_params: 1000000
  fsdp_sharding_strategy: SHARD_GRAD_OP
  fsdp_offload_params: true
"""
TRAINER = """{
  "fsdp": "full_shard auto_wrap",
  "bf16": true,
  "max_seq_length": 1000,
  "unused": 1.5
}
"""
AXOLOTL = """base_model: llama
sequence_len: 1000
gradient_checkpointing: true
optimizer: adamw_8bit
fsdp:
  - full_shard
  - auto_wrap
"""
SCRIPT = """torchrun --nproc_per_node 4 train.py \\
    --fsdp "full_shard auto_wrap" \\
    --bf16 true \\
    --max_seq_length 1000
"""
TREE = """Net(
  (layers): ModuleList(
    (0-2): 3 x Linear(in_features=64, out_features=64, bias=True)
  )
)
"""
PROFILE = """{
  "shardsim_profile": 1,
  "gpu": "A100-80GB",
  "half_flops": 1000000000000
}
"""
BESIDE_MODEL = ["--model", "config.json", "--config"]
# The file's name and text, and the arguments that its name ends.
INPUTS = [
    ("job.yaml", SCENARIO, ["--"]),
    ("model.json", CONFIG, ["--model"]),
    ("model.txt", TREE, ["--model"]),
    ("accelerate.yaml", ACCELERATE, BESIDE_MODEL),
    ("trainer.json", TRAINER, BESIDE_MODEL),
    ("axolotl.yml", AXOLOTL, BESIDE_MODEL),
    ("train.sh", SCRIPT, BESIDE_MODEL),
    ("cluster.profile=profile.json", PROFILE, ["scenario.yaml", "--set"]),
]

SAVED = {
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16 as PowerShell writes it": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16, big-endian, no BOM": lambda text: text.encode("utf-16-be"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "trailing spaces": lambda text: text.replace("\n", "  \n").encode(),
    "no last newline": lambda text: text.rstrip().encode(),
}
CHOICES = r"(?i)\b(\w*(based|auto)_wrap|shard_\w+|full_shard|adamw_8bit|bfloat16|fsdp$|bf16$)\b"
THOUSANDS = r"(?<=\d)(000)+\b"
TYPED = {
    "case": lambda text: re.sub(CHOICES, lambda m: m[0].swapcase(), text, flags=re.MULTILINE),
    "quotes": lambda text: re.sub(r"(?<=: )(\d+|true)(?=,?\n)", r'"\1"', text),
    "exponents": lambda text: re.sub(THOUSANDS, lambda m: f"e{len(m[0])}", text),
    "NaN": lambda text: text.replace(": 1.5", ": [NaN, Infinity, -Infinity]"),
    "underscores": lambda text: (
        text if text[0] == "{" else re.sub(THOUSANDS, lambda m: m[0].replace("000", "_000"), text)
    ),
    "anchors": lambda text: re.sub(
        r"(?m)^(parallel|fsdp_config):\n  (.*)\n", r"\1:\n  <<: &first {\2}\n", text
    ),
}


class Encodings(ScratchCase):
    def setUp(self):
        super().setUp()
        self.write(CONFIG, "config.json")
        self.write(SCENARIO, "scenario.yaml")

    def check(self, name, content, arguments):
        (self.folder / name.split("=")[-1]).write_bytes(content)
        done = shardsim("check", "--json", *arguments, name, cwd=self.folder)
        self.assertEqual(done.returncode, 0, done.stderr or done.stdout)
        return json.loads(done.stdout)

    def test_each_variant_of_each_input(self):
        tried = set()
        for name, text, arguments in INPUTS:
            expected = self.check(name, text.encode(), arguments)
            variants = {how: save(text) for how, save in SAVED.items()}
            variants |= {how: retype(text).encode() for how, retype in TYPED.items()}
            for how, content in variants.items():
                if content != text.encode():
                    tried.add(how)
                    with self.subTest(name=name, how=how):
                        self.assertEqual(self.check(name, content, arguments), expected)
        self.assertEqual(tried, {*SAVED, *TYPED})

    def test_an_alias_repeats_its_anchor(self):
        text = SCENARIO + "program:\n  - &long {step: {repeat: 2}}\n  - *long\n"
        printed = result("import", self.write(text))
        self.assertEqual(printed["program"], [{"step": {"repeat": 2}}] * 2)

    def test_an_ambiguous_value_is_refused_with_its_cause(self):
        for value, cause in (
            ("1,000", "comma"),
            ("010", "octal"),
            ("8\n  seq_len: 9", "duplicate"),
        ):
            done = shardsim("check", self.write(SCENARIO.replace("len: 1000", f"len: {value}")))
            self.assertEqual(done.returncode, 2)
            self.assertRegex(done.stderr, rf"job.yaml:1[45]:\d+: .*{cause}")
