"""Plans that no job made, as the content of their files."""

STACK = [
    {"file": "train.py", "line": 40, "function": "<module>", "text": "main()"},
    {"file": "train.py", "line": 12, "function": "main", "text": "exchange(x)"},
    {"file": "/env/site-packages/torch/distributed/c10d.py", "line": 7, "function": "recv"},
]


def plan(ranks, programs, **tables):
    return {
        "shardsim_plan": 1,
        "cluster": {"gpu": "H100", "nodes": -(-ranks // 4), "gpus_per_node": min(ranks, 4)},
        "programs": [{"ranks": str(own), "ops": ops} for own, ops in programs],
        **tables,
    }


def call(name, **keys):
    return {"op": name, "numel": 2**20, "dtype": "bf16", **keys}


def ring(ranks, **tables):
    """Each rank receives before it sends."""
    programs = [
        (rank, [call("recv", peer=(rank - 1) % ranks), call("send", peer=(rank + 1) % ranks)])
        for rank in range(ranks)
    ]
    return plan(ranks, programs, **tables)


def every_call():
    """Two pairs of ranks, whose members are 2, 0 and 3, 1."""

    def ops(index):
        pair = {"comm": "pair", "stream": "p2p"}
        step = [
            {"op": "begin_step"},
            {"op": "compute", "bytes": "1GiB"},
            {"op": "group_start"},
            call("send", peer=1 - index, **pair),
            call("recv", peer=1 - index, **pair),
            {"op": "group_end"},
            call("reduce", root=1, reduction="max", **pair),
            {"op": "all_to_all", "dtype": "bf16", **pair}
            | {"input_splits": [[1, 2], [3, 4]][index], "output_splits": [[1, 3], [2, 4]][index]},
            {"op": "synchronize"},
            {"op": "end_step"},
        ]
        return [
            {"op": "alloc", "buffer": 0, "bytes": "1GiB", "use": "parameters"},
            call("broadcast", root=3),
            {"op": "loop", "repeat": 3, "section": 1},
            *step,
            {"op": "end_loop"},
        ]

    return plan(
        4,
        [("2,3", ops(0)), ("0,1", ops(1))],
        comms=[{"name": "pair", "members": "2,0", "offsets": "0,1"}],
        streams=["default", "p2p"],
        sections=[{"kind": "setup", "name": "load"}, {"kind": "step", "name": "train"}],
        origins=[{"label": "the exchange", "stack": STACK}],
    )
