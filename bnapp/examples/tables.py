"""The example datasets, each with a network."""

from functools import cache

import numpy as np

from bnapp.backends.reading import read_data
from bnapp.learning.parameters import DEFAULT_PRIOR, fit
from bnapp.model.dataset import Dataset
from bnapp.model.paths import DATA_DIRECTORY
from bnapp.preprocessing.choices import Choice
from bnapp.project.project import Project

# The two structures of Leonelli, Ramanathan and Wilkerson's bnmonitor.
DIABETES_HC = (
    *[("GLUC", "INS"), ("INS", "TRIC"), ("TRIC", "MASS"), ("GLUC", "DIAB"), ("MASS", "DIAB")],
    *[("DIAB", "PED"), ("TRIC", "AGE"), ("DIAB", "AGE"), ("AGE", "PREG"), ("AGE", "PRES")],
)
DIABETES_MMHC = (
    *[("GLUC", "INS"), ("TRIC", "MASS"), ("GLUC", "DIAB"), ("INS", "DIAB"), ("DIAB", "AGE")],
    *[("AGE", "PREG"), ("AGE", "PRES")],
)
_PIMA_COLUMNS = (
    *("pregnancies", "glucose", "blood pressure", "skinfold", "insulin", "BMI"),
    *("family history", "age", "diabetes"),
)
_EDUCATION = ("8th grade or less", "some high school", "high school", "some college", "college")
NHEFS_ORDINAL_COLUMNS = {
    "education": Choice(states=_EDUCATION),
    "exercise": Choice(states=("little or none", "moderate", "much")),
    "daily activity": Choice(states=("inactive", "moderately active", "very active")),
}

_PIMA_NOTE = "Its Akimel O'odham participants neither consented to nor were paid for this reuse."
_SOURCES = {
    "diabetes": "392 records of the Pima diabetes study (NIDDK, from the faraway package); “high” "
    f"is at or above the median. {_PIMA_NOTE}",
    "pima": "The 392 complete records of the Pima diabetes study (NIDDK, from the faraway "
    f"package). {_PIMA_NOTE}",
    "nhefs": "1,629 smokers in the NHANES I Epidemiologic Follow-up Study, as prepared by Hernán "
    "and Robins (from the causaldata package). Weights are in kilograms.",
    "titanic": "The 2,201 people aboard, from the British Board of Trade's inquiry "
    "(from the causaldata package).",
}
# No arc may run from a later tier to an earlier one.
_TIERS = {
    "nhefs": [
        ["sex", "age", "race"],
        ["education"],
        ["exercise", "daily activity", "cigarettes a day", "years of smoking", "weight in 1971"],
        ["quit smoking"],
        ["weight change", "blood pressure in 1982"],
        ["died by 1992"],
    ],
    "pima": [
        ["age", "family history"],
        ["pregnancies", "BMI", "skinfold", "blood pressure", "glucose", "insulin"],
        ["diabetes"],
    ],
    "titanic": [["age", "sex"], ["class"], ["survived"]],
}


def build_project(name: str) -> Project:
    path = DATA_DIRECTORY / "tables" / f"{name}.csv"
    if name == "diabetes":
        median_splits = {
            column: Choice(cuts=[float(np.median(values))], states=["low", "high"], as_labels=True)
            for column, values in read_data(path).measurements.items()
        }
        data = read_data(path, columns=median_splits)
        return Project(name, fit(data, DIABETES_HC, prior=0), data, _SOURCES[name], learned=True)
    from bnapp.learning.search import StructureSearch
    from bnapp.learning.structure import learn_network

    columns = NHEFS_ORDINAL_COLUMNS if name == "nhefs" else {}
    data = _read_pima() if name == "pima" else read_data(path, columns=columns)
    search = StructureSearch(tiers=_TIERS[name])
    network = learn_network(data, search, DEFAULT_PRIOR, seed=0).network
    # The initial options of the Learn page.
    config = {"options": {"tiers": _TIERS[name]}, "seed": 0, "prior": DEFAULT_PRIOR, "result": None}
    return Project(name, network, data, _SOURCES[name], learned=True, settings={"learning": config})


def _read_pima() -> Dataset:
    """Read the diabetes table with its numbers, and with readable names."""
    import pandas as pd

    frame = pd.read_csv(DATA_DIRECTORY / "tables" / "diabetes.csv", header=0, names=_PIMA_COLUMNS)
    return read_data(frame.assign(diabetes=frame.diabetes.map({"neg": "no", "pos": "yes"})))


@cache
def messy_sample() -> bytes:
    """Return a CSV file of 600 simulated gym members, with the defects of a real export.

    It has a title line, semicolon separators, decimal commas, day-first dates, missing-value
    codes, inconsistent labels, an identifier column and a constant column.

    Returns
    -------
    bytes
        The UTF-8 content, which is the same on every call.
    """
    rng, row_count = np.random.default_rng(0), 600
    age = rng.integers(18, 76, row_count)
    plan = np.where(rng.random(row_count) < np.where(age < 30, 0.6, 0.05), 0, 1)
    plan += plan * (rng.random(row_count) < 0.4)
    visits = np.where(rng.random(row_count) < 0.3, 0, rng.poisson(3 + 4 * plan) + 1)
    spending = np.round(rng.gamma(4, 2 + 1.5 * visits), 2)
    injury = np.where(rng.random(row_count) < age / 130, rng.integers(1, 3, row_count), 0)
    has_left = rng.random(row_count) < np.where(visits == 0, 0.6, 0.1) + 0.25 * (injury > 0)
    join_date = np.datetime64("2023-01-01") + rng.integers(0, 730, row_count).astype("m8[D]")
    header = "Member ID;Joined;Age;Plan;Visits a month;Spent;Injury;Country;Left"
    lines = ["Gym members (simulated data)", "", header]
    for row in range(row_count):
        cells = [
            f"M{1001 + row}",
            f"{join_date[row].item():%d/%m/%Y}",
            "?" if rng.random() < 0.04 else age[row],
            ("Student", "Standard", "Premium")[plan[row]],
            visits[row],
            "n/a" if rng.random() < 0.06 else str(spending[row]).replace(".", ","),
            ("None", "Knee", "Back")[injury[row]],
            "UK",
            rng.choice(["yes", "Yes "] if has_left[row] else ["no", "NO"], p=[0.85, 0.15]),
        ]
        lines.append(";".join(map(str, cells)))
    return "\r\n".join([*lines, ""]).encode()
