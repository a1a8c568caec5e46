"""Checkpoints pass between the GPUs and the simulator."""

import tempfile
from pathlib import Path

from tests.gpu.gpu import GpuTest, on_gpus, simulated

JOB = "healthy/fsdp2"


def program(*actions):
    return ["--set", f"program=[{', '.join(actions)}]"]


def tensor_files(folder):
    return {p.relative_to(folder): p.read_bytes() for p in Path(folder).rglob("*.safetensors")}


class Checkpoints(GpuTest):
    """Sums over two ranks have no order, so the two backends agree bit for bit."""

    def folder(self):
        return self.enterContext(tempfile.TemporaryDirectory())

    def digest_on_gpus(self, ranks, *options):
        options = ["--json", "--set", f"cluster.gpus_per_node={ranks}", *options]
        return self.succeeds(on_gpus(ranks, JOB, *options), ranks).result["payload"]["digest"]

    def test_saves_equal_the_simulators(self):
        for kind in ("full", "sharded"):
            with self.subTest(kind):
                real, virtual = self.folder(), self.folder()
                saves = [f"save_{part}: {{type: {kind}}}" for part in ("model", "optimizer")]
                self.digest_on_gpus(2, *program("step", *saves), "--checkpoint-dir", real)
                simulated("run", JOB, *program("step", *saves), "--checkpoint-dir", virtual)
                self.assertGreater(len(tensor_files(real)), 1)
                self.assertTrue(tensor_files(real) == tensor_files(virtual))

    def test_the_gpus_resume_what_the_simulator_saved(self):
        place = ["--checkpoint-dir", self.folder()]
        saves = [f"save_{part}: {{type: sharded}}" for part in ("model", "optimizer")]
        loads = [save.replace("save", "load") for save in saves]
        saved = simulated("run", JOB, *program("step", *saves), *place)["payload"]
        unbroken = simulated("run", JOB, *program("step", "step"))["payload"]
        self.assertEqual(self.digest_on_gpus(3, *program(*loads), *place), saved["digest"])
        resumed = self.digest_on_gpus(2, *program(*loads, "step"), *place)
        self.assertEqual(resumed, unbroken["digest"])

    def test_real_weights_are_loaded(self):
        folder = self.folder()
        save = program("step", "save_model: {type: full}")
        saved = simulated("run", JOB, *save, "--checkpoint-dir", folder)["payload"]
        weights = next(Path(folder).rglob("model.safetensors"))
        loaded = self.digest_on_gpus(3, "--set", f"model.weights={weights}", *program("eval"))
        self.assertEqual(loaded, saved["digest"])
