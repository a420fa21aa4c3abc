"""Build data/tables/ from the packages that publish them: faraway 0.0.6 and causaldata 0.1.5.

pip install --no-deps faraway==0.0.6 causaldata==0.1.5
python data/build_tables.py
"""

from importlib.metadata import distribution
from pathlib import Path

import pandas as pd

PIMA_NAMES = ["PREG", "GLUC", "PRES", "TRIC", "INS", "MASS", "PED", "AGE", "DIAB"]
NO_YES = ["no", "yes"]
# Each column's new name, and the labels of its codes in order, from the package's codebook.
NHEFS = {
    "sex": ("sex", ["male", "female"]),
    "age": ("age", None),
    "race": ("race", ["white", "black or other"]),
    "education": (
        "education",
        ["", "8th grade or less", "some high school", "high school", "some college", "college"],
    ),
    "exercise": ("exercise", ["much", "moderate", "little or none"]),
    "active": ("daily activity", ["very active", "moderately active", "inactive"]),
    "smokeintensity": ("cigarettes a day", None),
    "smokeyrs": ("years of smoking", None),
    "wt71": ("weight in 1971", None),
    "qsmk": ("quit smoking", NO_YES),
    "wt82_71": ("weight change", None),
    "sbp": ("blood pressure in 1982", None),
    "death": ("died by 1992", NO_YES),
}


def locate_package_file(package: str, path: str) -> str:
    return str(distribution(package).locate_file(f"{package}/{path}"))


def build_diabetes() -> pd.DataFrame:
    """Keep the rows that have all five measurements. The source encodes missing as zero."""
    table = pd.read_csv(locate_package_file("faraway", "datasets/pima/pima.csv.bz2"))
    table = table.set_axis(PIMA_NAMES, axis=1)
    table["DIAB"] = table["DIAB"].map({0: "neg", 1: "pos"})
    return table[(table[["GLUC", "PRES", "TRIC", "INS", "MASS"]] > 0).all(axis=1)]


def build_nhefs() -> pd.DataFrame:
    source = pd.read_stata(locate_package_file("causaldata", "nhefs/nhefs.dta"))
    table = pd.DataFrame()
    for column, (name, labels) in NHEFS.items():
        values = source[column].astype(float)
        table[name] = values if labels is None else values.map(dict(enumerate(labels)))
    return table


def build_titanic() -> pd.DataFrame:
    table = pd.read_stata(locate_package_file("causaldata", "titanic/titanic.dta")).astype(str)
    return table.replace({"adults": "adult", "man": "male", "women": "female"})


if __name__ == "__main__":
    output_directory = Path(__file__).parent / "tables"
    output_directory.mkdir(exist_ok=True)
    for build_table in (build_diabetes, build_nhefs, build_titanic):
        build_table().to_csv(
            output_directory / f"{build_table.__name__.removeprefix('build_')}.csv",
            index=False,
            float_format="%.10g",
        )
