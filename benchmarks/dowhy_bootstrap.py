"""Time DoWhy's effect with a bootstrap interval, and print the seconds and the effect.

Arguments: FILE RESAMPLE_COUNT CONFOUNDER... `bench_causal` can run this in another environment.
"""

import sys
import time

import pandas as pd


def main(path: str, resample_count: str, *confounders: str) -> None:
    from dowhy import CausalModel

    frame = pd.read_csv(path)
    start_time = time.perf_counter()
    model = CausalModel(frame, "x", "y", common_causes=list(confounders), effect_modifiers=[])
    estimate = model.estimate_effect(
        model.identify_effect(proceed_when_unidentifiable=True),
        method_name="backdoor.linear_regression",
        confidence_intervals="bootstrap",
        method_params={"num_simulations": int(resample_count)},
    )
    assert estimate.get_confidence_intervals() is not None
    print(time.perf_counter() - start_time, estimate.value)


if __name__ == "__main__":
    main(*sys.argv[1:])
