"""Finds the truth value that lets an `assert`, or an `if` before a `raise`, pass."""

from __future__ import annotations

import dis
import functools
from types import CodeType

_READS = ("PRECALL", "CALL", "TO_BOOL", "EXTENDED_ARG")


def _raises(instructions: list[dis.Instruction], offset: int) -> bool:
    """Whether the code there runs straight into a `raise`."""
    for instruction in instructions:
        if instruction.offset >= offset:
            if instruction.opname == "RAISE_VARARGS":
                return True
            if "JUMP" in instruction.opname or instruction.opname.startswith("RETURN"):
                break
    return False


@functools.cache
def _use(code: CodeType, offset: int) -> tuple[dis.Instruction, list[dis.Instruction]]:
    """The instruction that takes the result of the one at `offset`, and all of them."""
    instructions = list(dis.get_instructions(code))
    first = max(i for i, instruction in enumerate(instructions) if instruction.offset <= offset)
    return next(i for i in instructions[first:] if not i.opname.startswith(_READS)), instructions


def is_returned(code: CodeType, offset: int) -> bool:
    return _use(code, offset)[0].opname == "RETURN_VALUE"


@functools.cache
def passing_answer(code: CodeType, offset: int) -> bool | None:
    """For the instruction at `offset`, which reads a bool; None if that feeds no such check."""
    jump, instructions = _use(code, offset)
    if not jump.opname.startswith("POP_JUMP") or not jump.opname.endswith(("TRUE", "FALSE")):
        return None
    jump_raises = _raises(instructions, jump.argval)
    if jump_raises == _raises(instructions, jump.offset + 1):
        return None
    return jump.opname.endswith("TRUE") != jump_raises
