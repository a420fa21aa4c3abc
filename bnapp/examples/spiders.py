"""Two unrelated time series with a spurious correlation of 0.81."""

import pandas as pd

SOURCE = (
    "Letters in the winning word of the Scripps National Spelling Bee, and people killed by "
    "venomous spiders in the US, 1999 to 2009. The spider figures are as widely reproduced, and "
    "have not been checked against the CDC's."
)


def spiders_frame() -> pd.DataFrame:
    """Return two unrelated annual series, 1999 to 2009, whose correlation is 0.81.

    Returns
    -------
    pandas.DataFrame
        A new frame indexed by `year`, with the columns `Letters in the winning word` (of the
        Scripps National Spelling Bee) and `Deaths from spiders` (in the US).
    """
    columns = {
        "Letters in the winning word": [9, 8, 11, 12, 11, 13, 12, 9, 9, 7, 9],
        "Deaths from spiders": [6, 5, 5, 10, 8, 14, 10, 4, 8, 5, 6],
    }
    return pd.DataFrame(columns, index=pd.RangeIndex(1999, 2010, name="year"))
