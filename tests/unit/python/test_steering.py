"""Which reads of a number decide what a script does. The read is on the first line of each."""

from tests.cli.program import ScratchCase
from tests.unit.python.part import steering

STEERS = [
    "if loss.item() < best:\n    save()",
    "if loss < best:\n    save()",
    "while loss > 1:\n    pass",
    "x = loss.item()\ntotal += x\nif total / n < best:\n    break",
    "losses.append(loss.item())\nif mean(losses) < best:\n    dist.barrier()",
    "stopper(loss.item())\nif stopper.stop:\n    break",
    "if loss.item() < best:\n    bad = 0\nif bad > 3:\n    break",
    "a, b = both.tolist()\nsave() if b else None",
    "for x in losses.tolist():\n    assert x",
]
GOES_NOWHERE = [
    "print(loss.item())",
    "x = loss.item()\nif step % 10 == 0:\n    dist.barrier()\n    writer.add_scalar('loss', x)",
    "if loss.item() > 1:\n    logger.warning('high')",
    "if loss.item() < best:\n    best = loss.item()\nprint(best)",
    "x = loss.item()\nif math.isnan(x):\n    break",
    "if not torch.isfinite(loss):\n    continue",
    "losses.append(loss.item())\nif len(losses) > 5:\n    break",
    "x = loss.item()\nif x is not None:\n    save()",
    "torch.save(x.cpu())\nimport torch\nif torch.cuda.is_available():\n    train()",
    "x = loss.item()\ndef other():\n    if x:\n        save()",
    "n = loss.item()\ntorch.empty(n)",
]


class Steering(ScratchCase):
    def script(self, text):
        return str(self.write(text + "\n", f"{len(list(self.folder.iterdir()))}.py"))

    def test_branches_that_act(self):
        for text in STEERS:
            with self.subTest(text):
                self.assertEqual(steering.follow(self.script(text), 1, False), steering.STEERS)

    def test_logging(self):
        for text in GOES_NOWHERE:
            with self.subTest(text):
                self.assertEqual(steering.follow(self.script(text), 1, False), steering.NOWHERE)

    def test_integers_that_become_sizes(self):
        for use in ("torch.empty(n)", "x[:n]", "dist.all_to_all_single(a, b, n, n)"):
            with self.subTest(use):
                script = self.script(f"n = counts.tolist()\n{use}")
                self.assertEqual(steering.follow(script, 1, True), steering.STEERS)

    def test_values_that_leave_a_function(self):
        for body in ("return 2 * loss.item()", "self.last = loss.item()"):
            with self.subTest(body):
                script = self.script(f"def validate(self):\n    {body}")
                self.assertEqual(steering.follow(script, 2, False), steering.TO_CALLER)

    def test_source_that_cannot_be_read(self):
        for path in (self.script("def ("), "<stdin>"):
            self.assertEqual(steering.follow(path, 1, False), steering.TO_CALLER)

    def test_checks(self):
        script = self.script("x = y.item()\nassert x\nif x:\n    raise E\nassert z\nif x:\n    f()")
        guarded = [line for line in range(2, 8) if steering.guards(script, 1, line)]
        self.assertEqual(guarded, [2, 4])

    def test_loops_that_poll(self):
        script = self.script(
            "sleep(1)\nfor _ in x:\n    sleep(1)\nwhile not ready():\n    sleep(1)\n"
            "for _ in x:\n    sleep(1)\n    if ready():\n        break"
        )
        polls = [steering.may_poll(script, line) for line in (1, 3, 5, 7)]
        self.assertEqual(polls, [False, False, True, True])
