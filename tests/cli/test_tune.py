"""`shardsim tune`: what it lists must hold under `check`, and nothing on a grid may beat it."""

import itertools

from tests.cli.program import SOURCE_DIR, ScratchCase, check, kinds, result, shardsim

LLAMA = {
    "model_type": "llama",
    "hidden_size": 2048,
    "intermediate_size": 5632,
    "num_hidden_layers": 3,
    "num_attention_heads": 16,
    "vocab_size": 32000,
}
BLOCKS = {"classes": ["LlamaDecoderLayer"]}
JOB = {
    "model": {"config": LLAMA, "init": "meta"},
    "cluster": {"gpu": "A100-40GB", "nodes": 2, "gpus_per_node": 2, "gpu_memory": "8GiB"},
    "parallel": {"api": "fsdp2", "wrap": BLOCKS, "mixed_precision": {"param": "bf16"}},
    "train": {"batch": 1, "accumulate": 6, "seq_len": 2048, "activation_checkpointing": True},
}
FIGURES = ("step_seconds", "tokens_per_second_per_gpu")
FILES = SOURCE_DIR / "tests/unit/import/files"


def samples_by_step(scenario):
    train, cluster = scenario["train"], scenario["cluster"]
    steps = [action["step"] for action in scenario.get("program", [{"step": {}}])]
    samples = train["batch"] * cluster["nodes"] * cluster["gpus_per_node"]
    return [samples * step.get("accumulate", train["accumulate"]) for step in steps]


class Tune(ScratchCase):
    def setUp(self):
        super().setUp()
        self.job = self.write(JOB)

    def test_a_long_job_gets_the_settings_of_a_short_one(self):
        def best(steps):
            settings = {"train.accumulate": 4096, "program": [{"step": {"repeat": steps}}]}
            return result("tune", self.job, settings=settings)["candidates"][0]

        short, long = best(3), best(1000)
        self.assertEqual(long["set"], short["set"])
        self.assertAlmostEqual(long["step_seconds"] / short["step_seconds"], 1, places=4)

    def tune(self, settings=None):
        return result("tune", self.job, settings=settings)

    def assert_holds(self, candidate, settings=None):
        outcome = check(self.job, (settings or {}) | candidate["set"])
        self.assertEqual(kinds(outcome), ["tight_memory"] * candidate["tight_memory"])
        for figure in FIGURES:
            self.assertEqual(candidate[figure], outcome[figure])
        self.assertEqual(candidate["peak_reserved"], outcome["memory"]["peak_reserved"])

    def test_check_gives_each_candidates_figures(self):
        for settings in (
            {},
            {"parallel.api": "fsdp1", "parallel.wrap": None},
            {"parallel.api": "ddp", "model.init": "all_ranks", "train.autocast": "bf16"},
            {"parallel.strategy": "hybrid_shard", "parallel.reshard_after_forward": False},
            {"parallel.wrap.classes": ["Missing"], "train.batch": 4},
            {"model.config.tie_word_embeddings": True, "torch": "2.7.1"},
        ):
            with self.subTest(settings):
                tuning = self.tune(settings)
                times = [candidate["step_seconds"] for candidate in tuning["candidates"]]
                self.assertGreater(len(times), 1)
                self.assertEqual(times, sorted(times))
                for candidate in [*tuning["candidates"], tuning["fewest_gpus"]]:
                    self.assert_holds(candidate, settings)
                    self.assertEqual(candidate["global_batch"], tuning["global_batch"])

    def test_nothing_on_the_grid_is_faster(self):
        strategies = ("full_shard", "shard_grad_op", "hybrid_shard", "hybrid_shard_zero2")
        grid = itertools.product(strategies, (True, False), (1, 2, 3, 6), (False, True))
        times, failures = [], 0
        for strategy, checkpointing, batch, no_sync in grid:
            train = {"batch": batch, "accumulate": 6 // batch, "no_sync": no_sync}
            train["activation_checkpointing"] = checkpointing
            outcome = check(
                self.job, {"parallel.strategy": strategy, "train": JOB["train"] | train}
            )
            failures += outcome["verdict"] == "fails"
            times += [outcome["step_seconds"]] * (outcome["verdict"] == "ok")
        self.assertGreater(failures, 0)
        self.assertLessEqual(self.tune()["candidates"][0]["step_seconds"], min(times))

    def test_a_step_with_its_own_accumulation_keeps_its_batch(self):
        program = [{"step": {}}, {"step": {"accumulate": 4}}]
        tuning = self.tune({"program": program})
        self.assertIn("program.2.step.accumulate", tuning["fewest_gpus"]["set"])
        for candidate in [*tuning["candidates"], tuning["fewest_gpus"]]:
            scenario = result("import", self.job, settings={"program": program} | candidate["set"])
            self.assertEqual(samples_by_step(scenario), [24, 16])

    def test_the_largest_micro_batch_passes_and_the_next_does_not(self):
        tuning = self.tune({"train.activation_checkpointing": False})
        given, lean = tuning["largest_micro_batch_as_given"], tuning["largest_micro_batch"]
        self.assertLess(given["micro_batch"], lean["micro_batch"])
        self.assertLessEqual(set(given["set"]), {"train.batch", "train.accumulate"})
        for candidate in (given, lean):
            settings = {"train.activation_checkpointing": False} | candidate["set"]
            self.assert_holds(candidate, settings)
            larger = settings | {"train.batch": candidate["micro_batch"] + 1}
            self.assertEqual(kinds(check(self.job, larger)), ["out_of_memory"])

    def test_the_fewest_gpus_follow_the_memory(self):
        counts = [
            self.tune({"cluster.gpu_memory": memory})["fewest_gpus"]["gpus"]
            for memory in ("40GiB", "5GiB")
        ]
        self.assertEqual(counts[0], 1)
        self.assertIn(counts[1], (2, 4))

    def test_when_nothing_fits_more_gpus_may(self):
        settings = {"model.config.num_hidden_layers": 30, "train.accumulate": 1}
        self.assertEqual(shardsim("tune", self.job, settings=settings).returncode, 1)
        tuning = self.tune(settings)
        self.assertEqual(tuning["candidates"], [])
        self.assertEqual(kinds(tuning["leanest"]), ["out_of_memory"])
        self.assertGreater(tuning["fewest_gpus"]["gpus"], 4)
        self.assert_holds(tuning["fewest_gpus"], settings)

    def test_a_save_counts(self):
        settings = {"model.config.num_hidden_layers": 8, "train.seq_len": 16}
        settings |= {"cluster.gpu_memory": "6GiB"}
        self.assertTrue(self.tune(settings)["candidates"])
        tuning = self.tune(settings | {"program": ["step", "save_model", "save_optimizer"]})
        self.assertEqual(tuning["candidates"], [])
        self.assertGreater(tuning["leanest"]["findings"][0]["action"], 1)
        self.assertTrue(tuning["given"]["findings"][0]["fixes"])

    def test_a_job_without_a_step_has_no_time(self):
        best = self.tune({"program": ["eval"]})["candidates"][0]
        self.assertEqual((best["set"], best["step_seconds"]), ({}, None))

    def test_changes_are_worded_in_the_users_keys(self):
        files = ["--model", self.write(LLAMA, "config.json"), "--gpu", "H100", "--gpus", "8"]
        files += ["--config", FILES / "axolotl-fsdp2.yaml"]
        self.assertIn("micro_batch_size: ", result("tune", *files)["largest_micro_batch"]["title"])

    def test_what_the_libraries_cannot_do_is_left_out(self):
        trainer = {"per_device_train_batch_size": 2, "gradient_accumulation_steps": 2}
        files = [
            "--model",
            self.write(LLAMA, "config.json"),
            "--gpu",
            "A100-40GB",
            "--config",
            SOURCE_DIR / "examples/accelerate.yaml",
            "--config",
            self.write(trainer, "trainer.json"),
        ]
        settings = {"torch": "2.7.1", "train.seq_len": 2048, "cluster.gpu_memory": "8GiB"}
        candidates = result("tune", *files, settings=settings)["candidates"]
        self.assertTrue(candidates)
        for candidate in candidates:
            self.assertNotIn("train.no_sync", candidate["set"])
            self.assertNotIn("selective_op", candidate["set"].values())

    def test_backward_prefetch_is_turned_on(self):
        settings = {
            "parallel.api": "fsdp1",
            "parallel.backward_prefetch": "none",
            "model.config.num_hidden_layers": 12,
            "cluster.gpu_memory": "7GiB",
        }
        chosen = [candidate["set"] for candidate in self.tune(settings)["candidates"]]
        self.assertIn("pre", [change.get("parallel.backward_prefetch") for change in chosen])

    def test_the_text_shows_what_to_pass(self):
        done = shardsim("tune", self.job)
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        for words in ("FITS", "Choice 1", "--set train.", "Largest micro-batch", "Fewest GPUs"):
            self.assertIn(words, done.stdout)
