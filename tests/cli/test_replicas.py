"""diverged_replicas, of a job and of the plan that is saved from it."""

from tests.cli.program import ScratchCase, check, result

JOB = """
model: {config: {model_type: llama, vocab_size: 64, hidden_size: 16, intermediate_size: 32,
                 num_attention_heads: 2, num_hidden_layers: 2}}
cluster: {nodes: 2, gpus_per_node: 2}
parallel: {api: fsdp1, wrap: {classes: [LlamaDecoderLayer]}}
"""
RANK0 = {"model.init": "rank0"}
SYNC = {"parallel.sync_module_states": True}
DDP = {"parallel.api": "ddp"}
HYBRID = {"parallel.strategy": "hybrid_shard", "parallel.shard_size": 2}
OLD = {"torch": "2.0.1"}
UPCAST = {"model.dtype": "bf16", "parallel.mixed_precision.param": "bf16", "parallel.upcast": True}
UNUSED = {"step": {"skip": {"modules": ["model.layers.1"]}}}


def on(ranks, action="load_model"):
    return {action: {"ranks": ranks}}


def program(*actions):
    return {"program": list(actions)}


# Settings, and the finding's action and ranks.
DIVERGED = (
    (RANK0, 0, [1, 2, 3]),
    ({"model.init": "local_rank0"}, 0, [1, 3]),
    (RANK0 | program("move_model", "wrap", "step"), 2, [1, 2, 3]),
    (RANK0 | SYNC | HYBRID | OLD, 0, [2, 3]),
    (RANK0 | SYNC | HYBRID | OLD | UPCAST, 0, [2, 3]),
    (program(on([0]), "wrap", "step"), 1, [1, 2, 3]),
    (program("move_model", on([1]), "wrap", "step"), 2, [0, 2, 3]),
    (SYNC | HYBRID | OLD | program(on([0]), "wrap", "step"), 1, [2, 3]),
    (DDP | program("step", on([0]), "step"), 2, [1, 2, 3]),
    (DDP | program("step", on([0])), 2, [1, 2, 3]),
    (DDP | program("load_model", "step", on([0]), "step"), 3, [1, 2, 3]),
    (DDP | program("load_model", on([0]), "step"), 2, [1, 2, 3]),
    (program("load_model", on([0]), "wrap", "step"), 2, [1, 2, 3]),
    (DDP | program(on([0]), "wrap", on([1, 2, 3]), "step"), 3, [0]),
    (DDP | program("step", on([3], "load_optimizer"), "step"), 2, [0, 1, 2]),
    (DDP | program(UNUSED), 1, [0, 1, 2, 3]),
    (HYBRID | {"parallel.shard_size": 1}, 1, [0, 1, 2, 3]),
)
SOUND = (
    RANK0 | SYNC,
    RANK0 | SYNC | HYBRID | UPCAST,
    RANK0 | {"parallel.api": "fsdp2"},
    RANK0 | DDP,
    RANK0 | program("load_model", "step"),
    {"model.init": "local_rank0"} | SYNC | HYBRID | OLD,
    SYNC | program(on([0]), "wrap", "step"),
    SYNC | program(on([1]), "wrap", "step"),
    program(on([0, 1]), on([2, 3]), "wrap", "step"),
    DDP | program("step", on([0, 1]), on([2, 3]), "step"),
    DDP | program("step", on([0], "load_optimizer")),
    DDP | {"parallel.find_unused_parameters": True} | program(UNUSED),
    HYBRID | {"parallel.api": "fsdp2", "train.accumulate": 3, "train.no_sync": True},
)


class Replicas(ScratchCase):
    def findings(self, settings):
        """Those of the job, which its saved plan must share."""
        saved = self.folder / "plan.json"
        outcomes = [result("check", self.write(JOB), "--save-plan", saved, settings=settings)]
        outcomes.append(check(saved))
        of_job, of_plan = (
            [(f["kind"], f["action"], f["ranks"]) for f in outcome["findings"]]
            for outcome in outcomes
        )
        self.assertEqual(of_job, of_plan)
        return of_job

    def test_values_that_do_not_reach_every_rank(self):
        for settings, action, ranks in DIVERGED:
            with self.subTest(settings):
                self.assertEqual(self.findings(settings), [("diverged_replicas", action, ranks)])

    def test_values_that_do(self):
        for settings in SOUND:
            with self.subTest(settings):
                self.assertEqual(self.findings(settings), [])
