import numpy as np
import pytest
from scipy import stats

import bnapp
from bnapp import correlate, search_unrelated

SPIDERS = bnapp.spiders_frame()


def test_correlation_matches_published_value():
    assert correlate(SPIDERS).r == pytest.approx(0.8057, abs=5e-5)


def test_excluding_years_and_differencing_match_pandas():
    assert correlate(SPIDERS, [2004]).r == pytest.approx(SPIDERS.drop(2004).corr().iloc[0, 1])
    changes = SPIDERS.diff().drop([1999, 2004, 2005])
    result = correlate(SPIDERS, [2004], difference=True)
    assert result.table.equals(changes) and result.r == pytest.approx(changes.corr().iloc[0, 1])


def test_most_telling_minimizes_correlation():
    result = correlate(SPIDERS)
    expected = min(correlate(SPIDERS, [year]).r for year in SPIDERS.index)
    assert result.most_telling(1)[1] == pytest.approx(expected)
    years, r = result.most_telling(3)
    assert r == pytest.approx(correlate(SPIDERS, years).r) and r < 0.65


@pytest.mark.parametrize(("difference", "drifting"), [(False, False), (True, True)])
def test_white_noise_search_matches_exact_probability(difference, drifting):
    """The first differences of a random walk are also white noise."""
    correlation = correlate(SPIDERS, difference=difference)
    p_value = stats.pearsonr(*correlation.table.to_numpy().T).pvalue
    search = search_unrelated(correlation, 50, drifting, searches=8000)
    assert search.share == pytest.approx(1 - (1 - p_value) ** 50, abs=0.015)
    best_r = np.corrcoef(search.winner, correlation.table.iloc[:, 0])[0, 1]
    assert best_r == pytest.approx(search.best[0])
    assert "simulated" in search.sentence


def test_random_walk_search_matches_direct_simulation():
    correlation = correlate(SPIDERS, [2001])
    walks = np.delete(np.random.default_rng(5).normal(size=(40_000, 11)).cumsum(1), 2, axis=1)
    correlations = stats.pearsonr(walks, correlation.table.to_numpy()[None, :, 0], axis=1).statistic
    expected = np.mean(np.abs(correlations).reshape(-1, 10).max(1) >= correlation.r)
    assert search_unrelated(correlation, 10, searches=4000).share == pytest.approx(
        expected, abs=0.02
    )


@pytest.mark.parametrize(
    ("without", "message"),
    [
        (range(1999, 2007), "leaves 3 years"),
        ([1984], "no year called"),
        ([2000, 2001, 2002, 2003, 2004, 2005, 2008], "no variation left"),
    ],
)
def test_correlate_rejects_invalid_years(without, message):
    with pytest.raises(bnapp.InputError, match=message):
        correlate(SPIDERS, without)


def test_results_are_immutable():
    result = correlate(SPIDERS)
    table = result.table
    table.iloc[0, 0] = -1
    assert result.table.equals(SPIDERS.astype(float))
    with pytest.raises(ValueError, match="read-only"):
        search_unrelated(result, 1).best[0] = 1
