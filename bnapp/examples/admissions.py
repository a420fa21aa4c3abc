"""Graduate admissions at Berkeley in 1973, in its six largest departments."""

import pandas as pd

SOURCE = (
    "4,526 applications to the six largest graduate departments of the University of California, "
    "Berkeley, in 1973 (Bickel, Hammel and O'Connell 1975)."
)

# (admitted, applied) for departments A to F.
_COUNTS = {
    "male": [(512, 825), (353, 560), (120, 325), (138, 417), (53, 191), (22, 373)],
    "female": [(89, 108), (17, 25), (202, 593), (131, 375), (94, 393), (24, 341)],
}


def berkeley_frame() -> pd.DataFrame:
    """Return the 1973 Berkeley admissions totals (Bickel, Hammel and O'Connell 1975).

    Returns
    -------
    pandas.DataFrame
        A new frame with one row per department and gender. `department` and `gender` are
        categorical, with "male" first; `admitted` and `applied` are counts.
    """
    departments = pd.Categorical(list("ABCDEF")).repeat(2)
    genders = pd.Categorical(list(_COUNTS) * 6, list(_COUNTS))
    counts = [row for rows in zip(*_COUNTS.values(), strict=True) for row in rows]
    labels = pd.DataFrame({"department": departments, "gender": genders})
    return labels.join(pd.DataFrame(counts, columns=["admitted", "applied"]))
