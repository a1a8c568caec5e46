"""Public models go through shardsim's checkpoints, and the safetensors library reads the result."""

from pathlib import Path

import numpy as np
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file

from tests.cli.program import ScratchCase, result


class PublicModels(ScratchCase):
    def run_job(self, model, parallel, world, program, processes=None):
        cluster = {"gpu": "H100", "gpus_per_node": world}
        job = {"model": model, "cluster": cluster, "parallel": parallel, "program": program}
        options = ["--checkpoint-dir", self.folder / "checkpoint", "--payload-limit=16GiB"]
        payload = result("run", self.write(job), *options, np=processes)["payload"]
        self.assertTrue(payload["verified"])
        return payload["digest"]

    def assert_same_tensors(self, got, expected):
        self.assertEqual(sorted(got), sorted(expected))
        for name, tensor in expected.items():
            self.assertEqual((got[name].dtype, got[name].shape), (tensor.dtype, tensor.shape), name)
            self.assertTrue(got[name].tobytes() == tensor.tobytes(), name)

    def round_trip(self, repository, block, buffer_suffix):
        source = snapshot_download(repository, allow_patterns=["config.json", "model.safetensors"])
        tensors = load_file(Path(source, "model.safetensors"))
        original = {name: t for name, t in tensors.items() if not name.endswith(buffer_suffix)}
        wrap = {"classes": [block]}

        program = [{"save_model": {"type": "sharded"}}]
        first = self.run_job({"config": source, "weights": source}, {"wrap": wrap}, 3, program, 2)
        shards = [load_file(path) for path in sorted(self.folder.glob("checkpoint/*"))]
        self.assertEqual(len(shards), 3)
        joined = {
            name: np.concatenate([s[name] for s in shards if name in s]).reshape(tensor.shape)
            for name, tensor in original.items()
        }
        self.assert_same_tensors(joined, original)

        program = [{"load_model": {"type": "sharded"}}, "save_model"]
        second = self.run_job({"config": source}, {"api": "fsdp2", "wrap": wrap}, 2, program)
        self.assertEqual(second, first)
        self.assert_same_tensors(load_file(self.folder / "checkpoint/model.safetensors"), original)

    def test_distilgpt2_comes_back_unchanged(self):
        self.round_trip("distilbert/distilgpt2", "GPT2Block", ".attn.bias")

    def test_minilm_comes_back_unchanged(self):
        self.round_trip("sentence-transformers/all-MiniLM-L6-v2", "BertLayer", ".position_ids")
