"""`tune` on a large job, against one run of a small one on PyTorch's fake tensors."""

import harness

ACCUMULATE = 8  # so that there are micro-batches to search


def main() -> None:
    scenario = harness.llama("70B", 64)
    scenario["train"]["accumulate"] = ACCUMULATE
    job = harness.write_scenario("tune", scenario)
    seconds = harness.wall_seconds([harness.shardsim(), "tune", job])
    baseline = harness.fake_tensor_seconds()
    harness.report(
        "`tune`, Llama-3-70B on 64 GPUs",
        "no slower than one fake-tensor run of the 8B job",
        f"{baseline / seconds:.1f} times faster: {seconds:.2f} s against {baseline:.1f} s",
        seconds <= baseline,
    )


if __name__ == "__main__":
    main()
