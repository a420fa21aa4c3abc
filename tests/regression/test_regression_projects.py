import pandas as pd
import pytest

import bnapp
from bnapp.formats.tables import read_raw_table
from bnapp.project.files import serialize_project
from bnapp.regression.columns import to_dataset, to_frame

DOSES = "x,s,t\n" + "".join(f"{dose},{dose // 3},12\n" for dose in range(1, 31))
SITES = "x,s,t\n" + "".join(f"site {n % 55},{n % 7},{20 + n}\n" for n in range(110))
CODES = "x,s,t\n" + "".join(
    f"{predictor},{s},{20 + s}\n" for s, predictor in enumerate(["0", "1", "2", "3+"] * 3)
)
COMMAS = "x;s;t\n0,5;1;10\n1,5;4;11\n2,25;9;12\n3,5;;12\n4,5;11;12\n"
NAMED_COUNT = "x,count,t\na,2,5\nb,4,6\nc,3,5\n"


@pytest.mark.parametrize("text", [DOSES, SITES, CODES, COMMAS, NAMED_COUNT], ids=range(5))
def test_fit_is_unchanged_by_project_round_trip(text):
    raw_table = read_raw_table(text.encode(), "table.csv")
    table = raw_table.to_frame()
    content = serialize_project(bnapp.Project("mine", data=to_dataset(raw_table)), with_data=True)
    data = bnapp.read_project(content, "mine.bnapp.json").data
    assert list(to_frame(data)) == list(table)
    predictor, successes, trials = table
    fits = [
        bnapp.regress(source, successes, trials, [predictor], draws=200) for source in (table, data)
    ]
    pd.testing.assert_frame_equal(fits[0].table, fits[1].table)
