"""The map of device memory agrees with one that keeps every byte."""

import random
import unittest

from tests.unit.python.part import regions

SIZE = 64


class Regions(unittest.TestCase):
    def test_random_writes(self):
        rng = random.Random(1)
        memory, every_byte = regions.Regions(), [regions.UNWRITTEN] * SIZE
        for seed in range(1, 3000):
            start = rng.randrange(SIZE)
            end = min(start + rng.randrange(12), SIZE)
            contents = regions.Contents(regions.AGREED, seed, start)
            memory.assign(start, end, contents)
            every_byte[start:end] = [contents] * (end - start)

            start, end = sorted(rng.randrange(SIZE + 1) for _ in range(2))
            pieces = memory.within(start, end)
            found = [(at, contents) for a, b, contents in pieces for at in range(a, b)]
            self.assertEqual(found, list(enumerate(every_byte))[start:end], seed)
            self.assertTrue(all(a < b for a, b, _ in pieces), seed)
