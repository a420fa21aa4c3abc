"""Effective samples per second of the beta-binomial regression, against JAGS where it is installed.

Both use the smallest effective sample size of any term, from the same estimator. bnapp is timed
from the data frame to the result table. JAGS is timed on sampling only, excluding R's start-up,
compilation and burn-in, with the faster of two parameterisations of the model.
"""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.measure import BenchmarkRow, measure_seconds
from bnapp.examples.admissions import berkeley_frame
from bnapp.regression.diagnostics import compute_ess
from bnapp.regression.fitting import regress
from bnapp.regression.result import Regression

_RUN_COUNT = 600
_LIKELIHOODS = (
    "p[i] ~ dbeta(a[i], b[i]) T(1e-12, 1 - 1e-12); y[i] ~ dbin(p[i], n[i])",
    # Each row's rate integrated out, by the zeros trick.
    "zero[i] ~ dpois(10000 - loggam(y[i] + a[i]) - loggam(n[i] - y[i] + b[i])"
    " + loggam(n[i] + phi) + loggam(a[i]) + loggam(b[i]) - loggam(phi))",
)
_SCRIPT = """
suppressMessages(library(rjags))
table <- as.matrix(read.csv("table.csv"))
data <- list(y = table[, 1], n = table[, 2], x = table[, -(1:2)], zero = 0 * table[, 1])
text <- "model {
  for (i in 1:length(y)) {
    logit(mu[i]) <- inprod(x[i, ], beta); a[i] <- mu[i] * phi; b[i] <- (1 - mu[i]) * phi
    LIKELIHOOD
  }
  for (j in 1:length(x[1, ])) { beta[j] ~ dnorm(0, 0.01) }
  phi ~ dexp(1)
}"
start <- list(.RNG.name = "base::Mersenne-Twister", .RNG.seed = 1)
options(warn = -1)
model <- jags.model(textConnection(text), data, start, n.adapt = 300, quiet = TRUE)
timing <- system.time(draws <- coda.samples(model, c("beta", "phi"), STEPS, progress.bar = "none"))
write.csv(as.matrix(draws), "draws.csv", row.names = FALSE)
cat(timing[["elapsed"]])
"""


def run_benchmarks() -> Iterator[BenchmarkRow]:
    cases = {
        "Berkeley, 12 rows": (berkeley_frame(), ["gender"], 20_000),
        "120 simulated rows, 4 predictors": (_simulate_table(120), list("abcd"), 2000),
        "1,200 simulated rows, 4 predictors": (_simulate_table(1200), list("abcd"), 400),
    }
    rscript = _find_rscript()
    for case, (frame, predictors, step_count) in cases.items():
        run_fit = partial(_fit_model, frame, predictors)
        fit = run_fit()
        yield BenchmarkRow(
            "Beta-binomial regression, per 1,000 effective samples",
            "Python",
            case,
            1000 * measure_seconds(run_fit) / fit.ess,
            "JAGS" if rscript else "JAGS (skipped: no R with rjags)",
            min(_measure_jags(rscript, fit, likelihood, step_count) for likelihood in _LIKELIHOODS)
            if rscript
            else None,
            goal="5×",
        )
    for row_count, phi in ((30, 2), (30, 5), (30, 20), (100, 5), (12, 5)):
        coverage = np.mean(
            [_check_coverage(row_count, phi, seed) for seed in range(_RUN_COUNT)], axis=0
        )
        measurement = f"{coverage[:-1].mean():.1%} for coefficients and {coverage[-1]:.1%} for phi"
        case = f"beta-binomial, {row_count} rows, phi = {phi}, {_RUN_COUNT} runs"
        yield BenchmarkRow(
            "95% intervals that cover", "Python", case, measurement=measurement, goal="93 to 97%"
        )


def _check_coverage(row_count: int, phi: float, seed: int) -> pd.Series:
    rng, true_values = np.random.default_rng([row_count, seed]), [-0.5, 0.8, 0.4, phi]
    frame = pd.DataFrame({"a": np.arange(row_count) % 2, "b": rng.normal(size=row_count), "n": 40})
    mean = expit(true_values[0] + frame[["a", "b"]].to_numpy() @ true_values[1:3])
    frame["y"] = rng.binomial(40, rng.beta(phi * mean, phi * (1 - mean)))
    table = regress(frame, "y", "n", ["a", "b"], "beta-binomial", draws=2000, seed=seed).table
    return (table["low"] < true_values) & (table["high"] > true_values)


def _fit_model(frame: pd.DataFrame, predictors: list[str]) -> Regression:
    fit = regress(frame, "admitted", "applied", predictors, "beta-binomial")
    _ = fit.table
    return fit


def _simulate_table(row_count: int) -> pd.DataFrame:
    rng = np.random.default_rng(row_count)
    frame = pd.DataFrame(rng.normal(size=(row_count, 4)), columns=list("abcd"))
    mean = expit(frame.to_numpy() @ [0.5, -0.3, 0.1, 0])
    frame["applied"] = rng.integers(10, 200, row_count)
    frame["admitted"] = rng.binomial(frame["applied"], rng.beta(5 * mean, 5 * (1 - mean)))
    return frame


def _find_rscript() -> str | None:
    """Return the first Rscript that has rjags: the one on PATH, or Debian's."""
    for command in filter(None, map(shutil.which, ["Rscript", "/usr/bin/Rscript"])):
        if subprocess.run([command, "-e", "library(rjags)"], capture_output=True).returncode == 0:
            return command
    return None


def _measure_jags(rscript: str, fit: Regression, likelihood: str, step_count: int) -> float:
    """Return JAGS's seconds per 1,000 effective samples of the same posterior."""
    columns = [fit.rows.successes, fit.rows.trials, fit.design.matrix[fit.design.pattern]]
    script = _SCRIPT.replace("LIKELIHOOD", likelihood).replace("STEPS", str(step_count))
    with tempfile.TemporaryDirectory() as directory:
        pd.DataFrame(np.column_stack(columns)).to_csv(Path(directory, "table.csv"), index=False)
        Path(directory, "run.R").write_text(script)
        output = subprocess.check_output([rscript, "run.R"], cwd=directory, text=True)
        draws = pd.read_csv(Path(directory, "draws.csv")).to_numpy()
    z_scores = (draws.mean(0)[:-1] - fit.sample.points.mean(0)[:-1]) / draws.std(0)[:-1]
    if np.abs(z_scores).max() > 0.5:
        raise RuntimeError(f"JAGS's posterior means differ by {z_scores} standard deviations.")
    return 1000 * float(output.split()[-1]) / compute_ess(draws[:, None]).min()
