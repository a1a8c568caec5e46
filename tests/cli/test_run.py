"""`shardsim run` gives one result, however its ranks are spread over processes."""

import subprocess

from tests.cli.program import (
    PATIENCE_SECONDS,
    SCENARIOS,
    ScratchCase,
    check,
    command,
    kinds,
    result,
    shardsim,
)

# Six ranks, so that processes cut through groups, and eight leave some without a rank. The
# embedding is several chunks of a reduction long.
JOB = {
    "model": {
        "config": {
            "model_type": "llama",
            "vocab_size": 20011,
            "hidden_size": 10,
            "intermediate_size": 13,
            "num_attention_heads": 1,
            "num_hidden_layers": 2,
        }
    },
    "cluster": {"gpu": "H100", "nodes": 2, "gpus_per_node": 3},
    "parallel": {"wrap": {"classes": ["LlamaDecoderLayer"]}},
}
HEALTHY = {
    "fsdp1, from rank 0, uneven optimizer gathers": {
        "torch": "2.1.2",
        "model.init": "rank0",
        "model.trainable": ["*.mlp.*", "lm_head.*"],
        "parallel.sync_module_states": True,
        "parallel.use_orig_params": True,
        "program": ["step", "save_optimizer", "step"],
    },
    "fsdp2, hybrid, bf16, clipped": {
        "parallel.api": "fsdp2",
        "parallel.strategy": "hybrid_shard",
        "parallel.mixed_precision": {"param": "bf16", "reduce": "bf16"},
        "train": {"accumulate": 2, "clip_grad_norm": True},
    },
    "ddp": {"parallel.api": "ddp", "model.config.tie_word_embeddings": True},
}
FAILING = {
    "hang": {"program": ["step", {"step": {"ranks": "0-4"}}]},
    "collective_mismatch": {"program": ["step", {"barrier": {"ranks": 5}}, "step"]},
    "timeout": {"program": ["step", {"wait": {"seconds": 1e6, "ranks": 1}}, "step"]},
    "sharded_access": {"program": ["step", {"call": {"module": "lm_head", "ranks": 3}}, "step"]},
    "out_of_memory": {"program": ["step", {"all_reduce": {"numel": 2**40, "ranks": 4}}, "step"]},
}


class AnyProcesses(ScratchCase):
    def same_result(self, counts, *arguments, **options):
        alone = result("run", *arguments, **options)
        for np in counts:
            self.assertEqual(result("run", *arguments, np=np, **options), alone, f"-np {np}")
        return alone

    def test_healthy_jobs(self):
        for name, settings in HEALTHY.items():
            with self.subTest(name):
                ran = self.same_result((1, 2, 4, 8), self.write(JOB), settings=settings)
                self.assertEqual((ran["payload"]["verified"], ran["payload"]["stride"]), (True, 1))

    def test_a_sampled_payload_of_a_full_size_model(self):
        settings = {"program": ["step"], "parallel.strategy": "hybrid_shard", "cluster.nodes": 2}
        job = SCENARIOS / "full-state-dict-oom.yaml"
        ran = self.same_result((3,), job, "--payload-limit=4MiB", settings=settings)
        self.assertTrue(ran["payload"]["verified"])
        self.assertGreater(ran["payload"]["stride"], ran["parameters"] / 2**22)

    def test_failing_jobs_end_with_the_finding_of_check(self):
        for kind, settings in FAILING.items():
            with self.subTest(kind):
                ran = self.same_result((4,), self.write(JOB), settings=settings)
                self.assertEqual(kinds(ran)[0], kind)
                self.assertIsNone(ran.pop("payload")["verified"])
                checked = check(self.write(JOB), settings)
                self.assertEqual(ran["findings"], checked["findings"])
                self.assertEqual(ran["memory"], checked["memory"])

    def test_without_checks_the_digest_is_the_same(self):
        checked = result("run", self.write(JOB))["payload"]
        unchecked = result("run", self.write(JOB), "--no-verify")["payload"]
        self.assertEqual(unchecked, checked | {"verified": None})


class Refusals(ScratchCase):
    def test_a_world_too_large_to_play_is_refused_once(self):
        settings = {"cluster.nodes": 4096, "program": [{"step": {"repeat": 1000}}]}
        done = shardsim("run", self.write(JOB), np=2, settings=settings)
        self.assertEqual((done.returncode, done.stderr.count("shardsim check")), (2, 1))

    def test_processes_that_read_different_jobs_do_not_wait_for_each_other(self):
        job = self.write(JOB)
        other = command("run", job, settings={"model.config.num_hidden_layers": 3})
        done = subprocess.run(
            [*command("run", job, np=1), ":", "-np", "1", *other],
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
            check=False,
        )
        self.assertEqual((done.returncode, done.stderr.count("different jobs")), (2, 1))
