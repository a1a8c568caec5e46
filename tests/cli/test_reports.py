"""The public reports' rules, away from the figures that their scenarios expect."""

import unittest

from tests.cli.program import check, kinds

MIB = 1 << 20
AMPLE = {"cluster.gpu_memory": "4TiB"}


def lead(name, settings=None):
    return check(name, settings)["findings"][0]


def rounded(size):
    return -(-size // (2 * MIB)) * 2 * MIB


class HostMemory(unittest.TestCase):
    def test_peak_is_a_model_for_each_rank_of_a_node(self):
        for nodes, ranks in [(2, 8), (16, 8), (4, 7)]:
            outcome = check(
                "host-oom-all-ranks-load", {"cluster.nodes": nodes, "cluster.gpus_per_node": ranks}
            )
            self.assertAlmostEqual(
                outcome["findings"][0]["bytes"], ranks * outcome["parameters"] * 4, delta=MIB
            )

    def test_killed_job_has_no_step(self):
        outcome = check("host-oom-all-ranks-load")
        self.assertEqual((outcome["step_seconds"], len(outcome["memory"]["actions"])), (None, 1))

    def test_placeholders_cost_only_where_the_release_fills_them(self):
        for release, copies in [("5.17.0", 8), ("4.52.3", 1)]:
            outcome = check("host-oom-zeroed-placeholders", {"transformers": release})
            self.assertAlmostEqual(
                outcome["memory"]["host_peak"], copies * outcome["parameters"] * 2, delta=MIB
            )


class GpuMemory(unittest.TestCase):
    def test_checkpoint_copies_meet_on_gpu_0(self):
        outcome = check("resume-onto-gpu0", AMPLE)
        contexts = 7 * 512 * MIB  # each visitor opens one
        self.assertAlmostEqual(
            outcome["memory"]["actions"][1]["peak_allocated"],
            8 * outcome["parameters"] * 4 + contexts,
            delta=64 * MIB,
        )
        self.assertEqual(kinds(check("resume-onto-gpu0", {"program.1.load_model.to": "gpu"})), [])

    def test_each_node_counts_its_own_readers(self):
        for readers, short in [("0,8-15", [8]), ("0-8", [0])]:
            settings = {"cluster.nodes": 2, "program.1.load_model.ranks": readers}
            findings = check("resume-onto-gpu0", settings)["findings"]
            self.assertEqual(
                [f["ranks"] for f in findings if f["kind"] == "out_of_memory"], [short]
            )

    def test_ddp_bucket_is_the_model_whatever_the_batch_and_world(self):
        settings = {"cluster.nodes": 9, "train.batch": 3, "model.config.num_hidden_layers": 30}
        outcome = check("ddp-buckets-oom", settings)
        self.assertEqual(outcome["findings"][0]["bytes"], rounded(outcome["parameters"] * 4))

    def test_sharded_floor_is_eight_bytes_a_parameter(self):
        for nodes in (2, 4):
            outcome = check(
                "sharded-state-too-large",
                AMPLE | {"cluster.nodes": nodes, "train.optimizer": "adamw_fused"},
            )
            state = sum(
                outcome["memory"]["by_kind"][kind]
                for kind in ("parameters", "gradients", "optimizer")
            )
            self.assertAlmostEqual(state / (outcome["parameters"] * 8 / (8 * nodes)), 1, delta=0.03)

    def test_no_sync_keeps_whole_gradients_at_any_world_size(self):
        for nodes in (1, 8):
            outcome = check("no-sync-oom", AMPLE | {"cluster.nodes": nodes})
            self.assertAlmostEqual(
                outcome["memory"]["by_kind"]["gradients"], outcome["parameters"] * 4, delta=MIB
            )
        self.assertIn("no_sync", lead("no-sync-oom")["cause"])

    def test_root_block_is_both_tables_in_the_reduce_dtype(self):
        finding = lead("root-tables-oom", {"model.config.vocab_size": 262144})
        self.assertEqual(finding["bytes"], rounded((2 * 262144 + 1) * 5120 * 4))
        self.assertEqual(
            finding["fixes"][0]["set"], {"parallel.wrap.names": ["model.embed_tokens", "lm_head"]}
        )

    def test_logits_are_tokens_by_vocabulary(self):
        finding = lead("logits-oom", {"train.batch": 9})
        self.assertEqual(finding["bytes"], rounded(9 * 8192 * 128256 * 4))
        self.assertEqual(finding["fixes"][0]["set"], {"train.loss": "fused"})


class Schedules(unittest.TestCase):
    def test_long_validation_hangs_in_its_last_batch(self):
        batches = {"program.2.eval.repeat": 1271, "program.3.eval.repeat": 1270}
        short, long = lead("uneven-validation-hang"), lead("uneven-validation-hang", batches)
        self.assertEqual(long["seq"] - short["seq"], (1270 - 2) * 32)

    def test_rank_that_goes_on_gives_a_mismatch(self):
        finding = lead("uneven-validation-hang", {"program.4": "barrier"})
        self.assertEqual(finding["kind"], "collective_mismatch")

    def test_ddp_forgives_a_save_on_some_ranks(self):
        self.assertEqual(kinds(check("save-on-some-ranks", AMPLE | {"parallel.api": "ddp"})), [])

    def test_skipping_on_all_ranks_is_healthy(self):
        for name in ("skipped-vision-tower", "unused-experts"):
            self.assertEqual(kinds(check(name, {"program.1.step.skip.ranks": "all"})), [])

    def test_missed_expert_shortens_the_message_by_its_size(self):
        whole, short = lead("unused-experts")["calls"]
        self.assertEqual(whole["numel_in"] - short["numel_in"], 3 * 2048 * 768)

    def test_skipped_layer_of_equal_size_crosses_unnoticed(self):
        settings = {"program.1.step.skip": {"modules": ["layers.3"], "ranks": 3}}
        self.assertEqual(
            kinds(check("skipped-vision-tower", settings)),
            ["collective_mismatch", "crossed_collective"],
        )

    def test_cause_survives_counts_that_even_out(self):
        settings = {
            "parallel.wrap": None,
            "program": [{"eval": {"ranks": 1}}, "save_model", "eval"],
        }
        self.assertIn(
            "Action 1 (eval) runs only on rank 1", lead("uneven-micro-batches", settings)["cause"]
        )

    def test_wait_within_the_timeout_is_healthy(self):
        self.assertEqual(kinds(check("slow-load-timeout", {"program.1.wait.seconds": 1790})), [])

    def test_dead_link_has_no_fix(self):
        finding = lead("dead-link-timeout", {"cluster.gpus_per_node": 8})
        self.assertEqual(finding["calls"][0]["numel_in"], 1050677248 // 8)
        self.assertEqual(finding["fixes"], [])
        self.assertIn("outside the job", finding["no_fix"])


class Settings(unittest.TestCase):
    def test_each_rule_raises_its_own_line(self):
        for name, line in [
            ("lora-mixed-trainable", "uniform `requires_grad`"),
            ("lora-mixed-dtypes", "uniform dtype"),
            ("wrap-class-missing", "Llama4VisionEncoderLayer"),
            ("loss-reads-sharded-head", "size mismatch"),
            ("tie-across-units", "'model.embed_tokens.weight' is shared"),
        ]:
            with self.subTest(name):
                self.assertIn(line, lead(name)["symptom"])

    def test_untrimmed_class_name_is_mended_by_trimming(self):
        finding = lead(
            "wrap-class-missing", {"parallel.wrap.classes": ["LlamaDecoderLayer", " LlamaMLP"]}
        )
        self.assertEqual(
            finding["fixes"][0]["set"], {"parallel.wrap.classes": ["LlamaDecoderLayer", "LlamaMLP"]}
        )

    def test_older_release_cuts_the_tie_silently(self):
        self.assertEqual(kinds(check("tie-across-units", {"torch": "2.7.1"})), ["untied_weights"])
