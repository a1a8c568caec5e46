"""A made-up bool gets the value that passes the check that reads it."""

import sys
import unittest

from tests.unit.python.part import checks


class MadeUp:
    """It asks as the Python part does: about the frame that reads it."""

    answer = "unread"

    def __bool__(self):
        frame = sys._getframe(1)
        self.answer = checks.passing_answer(frame.f_code, frame.f_lasti)
        return bool(self.answer)

    item = __bool__


class Checks(unittest.TestCase):
    def test_answers(self):
        for code, answer in (
            ("assert x", True),
            ("assert not x, 'why'", False),
            ("assert x.item()", True),
            ("if x:\n    raise ValueError(f'{x}')", False),
            ("if not x:\n    print\n    raise ValueError", True),
            ("if x:\n    y = 1\nelse:\n    raise ValueError", True),
            ("if x:\n    y = 1", None),
            ("if x:\n    if not x:\n        raise ValueError", None),
            ("y = x.item()", None),
        ):
            with self.subTest(code):
                exec(code, {"x": (x := MadeUp())})
                self.assertIs(x.answer, answer)

    def test_returned(self):
        def caller():
            frame = sys._getframe(1)
            return checks.is_returned(frame.f_code, frame.f_lasti)

        self.assertTrue((lambda: caller())())
        self.assertFalse(caller())
