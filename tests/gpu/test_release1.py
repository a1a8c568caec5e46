"""Release 1's results on the GPU backend keep their fields, and its checkpoints load there."""

import json
import os

from tests.cli.program import SHARDSIM
from tests.gpu.gpu import MOCKS, MPIRUN, GpuTest
from tests.release1 import cases

RECORDED = json.loads(cases.RECORDED.read_text())["nccl"]


class Release1(GpuTest):
    def test_verdicts_and_fields_are_the_same(self):
        results, types = cases.execute(
            [*MPIRUN, "-np", "2", SHARDSIM],
            RECORDED["results"],
            env=os.environ | {"LD_LIBRARY_PATH": str(MOCKS)},
        )
        self.assertEqual(results, RECORDED["results"])
        self.assertEqual(cases.lost_fields(RECORDED["fields"], types), {})
