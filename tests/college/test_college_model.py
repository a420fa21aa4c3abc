import gzip
import math
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
import rdata

import bnapp
from bnapp.college.assumptions import Assumptions
from bnapp.inference.queries import joint
from tests.college.helpers import make_institution_table
from tests.oracles import get_shared_path

HARVARD = 166027
TRAITS = ["sat", "ethnicity", "discipline"]
HIGH_SAT, ASIAN_SOCIAL = (
    {"sat": "over 1400"},
    {"ethnicity": "Asian", "discipline": "Social sciences"},
)
FULL_NAMES = {
    "Caltech": "California Institute of Technology",
    "Chicago": "University of Chicago",
    "MIT": "Massachusetts Institute of Technology",
    "Irvine": "University of California-Irvine",
}


@pytest.fixture(scope="module")
def aligned_model():
    return bnapp.read_colleges(get_shared_path("colleges/college_data.RData"))


@pytest.fixture(scope="module")
def published_model():
    """Reproduce the study, which dropped row 214 but kept the first 1,119 enrolments."""
    with pytest.warns(UserWarning):
        table = rdata.read_rda(get_shared_path("colleges/college_data.RData"))["college_data"]
    rows = table[~table.id.astype(str).str.startswith("141981")]
    return bnapp.read_colleges(rows.assign(UGDS=table.UGDS.to_numpy()[:1119]))


@pytest.fixture(scope="module")
def official_model():
    return bnapp.read_colleges(get_shared_path("colleges/MERGED2023_24_PP.csv.bz2"))


def get_gbf(table, **hypothesis):
    (value,) = table.gbf[table.hypothesis == hypothesis]
    return value


def assert_top_colleges(colleges, profile, **expected):
    table = colleges.rank(profile).table.head(len(expected))
    assert list(table.name) == [FULL_NAMES.get(name, f"{name} University") for name in expected]
    assert list(table.gbf) == pytest.approx(list(expected.values()), abs=0.005)


@pytest.mark.parametrize(
    ("fixture_name", "factors", "sat"),
    [
        (
            "published_model",
            (291.506, 6.482, 6.343, 4.358, 0.491),
            (0.30568962, 0.66040524, 0.03390514),
        ),
        ("aligned_model", (288.721, 6.275, 5.867, 3.878, 0.587), (0.242726, 0.723053, 0.034221)),
    ],
)
def test_profiles_match_thompson_for_harvard(request, fixture_name, factors, sat):
    colleges = request.getfixturevalue(fixture_name)
    table = colleges.profiles(HARVARD, traits=TRAITS).table
    actual = [
        get_gbf(table, **HIGH_SAT),
        get_gbf(table, ethnicity="International", discipline="Social sciences"),
        get_gbf(table, **ASIAN_SOCIAL),
        get_gbf(table, ethnicity="Asian", discipline="Science and engineering"),
        get_gbf(table, ethnicity="Black"),
    ]
    assert actual == pytest.approx(factors, abs=5e-4)
    assert (table.gbf >= 10**0.25).sum() == 10
    assert bnapp.posteriors(colleges.network).get_vector("sat") == pytest.approx(sat, abs=5e-7)


def test_rank_matches_published_results(published_model):
    assert_top_colleges(
        published_model,
        HIGH_SAT,
        Caltech=28.52,
        Chicago=27.52,
        MIT=27.19,
        Yale=27.17,
        Princeton=27.13,
        Harvard=27.04,
    )
    assert_top_colleges(published_model, ASIAN_SOCIAL, Irvine=11.77)
    tenth_row = published_model.rank(ASIAN_SOCIAL).table.iloc[9]
    assert (tenth_row.unitid, round(tenth_row.gbf, 2)) == (HARVARD, 5.96)
    assert_top_colleges(
        published_model,
        HIGH_SAT | ASIAN_SOCIAL,
        Chicago=53.44,
        Harvard=52.2,
        Princeton=45.28,
        Yale=40.3,
    )


def test_rank_with_aligned_enrolments(aligned_model):
    assert_top_colleges(
        aligned_model, HIGH_SAT, Caltech=28.25, Chicago=27.40, Harvard=27.38, MIT=27.21
    )
    assert_top_colleges(aligned_model, ASIAN_SOCIAL, Irvine=10.87)
    assert_top_colleges(
        aligned_model, HIGH_SAT | ASIAN_SOCIAL, Harvard=58.88, Chicago=58.27, Princeton=48.41
    )
    assert len(aligned_model.traits) == 9
    assert (~aligned_model.traits["income"].reported).sum() >= 557


def test_read_colleges_parses_official_file(official_model):
    assert len(set(official_model.names)) == 1825
    assert sum(name.endswith(")") for name in official_model.names) >= 22
    assert official_model.traits["sat"].reported.sum() == 1041
    table = official_model.profiles(HARVARD, traits=["ethnicity"]).table
    assert get_gbf(table, ethnicity="Asian") == pytest.approx(3.1841, abs=5e-5)
    assert "income" not in official_model.traits
    assert "loan" not in official_model.profiles(HARVARD, top=1).sentence
    assert "2023-24" in official_model.source and "June 2026" in official_model.source
    assert official_model.traits["earnings"].parent.name == "discipline"


def test_read_colleges_finds_eleven_traits_in_recent_file():
    colleges = bnapp.read_colleges(get_shared_path("colleges/Most-Recent-2026-3rows.csv"))
    assert len(colleges.traits) == 11
    assert colleges.facts.net_price[0] == 13224


def test_read_colleges_loads_bundled_table():
    colleges = bnapp.read_colleges()
    assert len(set(colleges.names)) == 2125
    assert colleges.facts["size"].min() == 1
    table = colleges.profiles(HARVARD, traits=["discipline"]).table
    assert get_gbf(table, discipline="Social sciences") == pytest.approx(3.1161, abs=5e-5)
    assert colleges.rank({"discipline": "Arts"}).table["size"].min() >= 100
    assert len(colleges.rank({"discipline": "Arts"}, min_size=0).table) == 2125
    with pytest.raises(bnapp.InputError, match="bnapp fetch"):
        colleges.rank(HIGH_SAT)


def test_rank_by_major_matches_direct_counts():
    colleges = bnapp.read_colleges()
    rows = colleges.scorecard.programmes
    history_rows = rows[rows.major == "History"].set_index("UNITID")
    graduate_counts = rows.groupby("UNITID").graduates.sum()
    harvard_count = history_rows.graduates[HARVARD]
    other_proportion = (history_rows.graduates.sum() - harvard_count) / (
        graduate_counts.sum() - graduate_counts[HARVARD]
    )
    table = colleges.rank({"major": "History"}).table.set_index("unitid")
    assert table.gbf[HARVARD] == pytest.approx(
        harvard_count / graduate_counts[HARVARD] / other_proportion
    )
    ranking = colleges.rank({"major": "History", "earnings": "$50k to $75k"}, min_size=0)
    assert set(ranking.not_reported.unitid) == set(history_rows.index[history_rows.earnings.isna()])
    band_unitids = history_rows.index[
        history_rows.earnings.between(50_000, 75_000, inclusive="right")
    ]
    assert set(ranking.table.unitid[ranking.table.gbf > 0]) == set(band_unitids)
    assert "major" in colleges.profiles(HARVARD, ["major", "earnings"], top=3).most[0].hypothesis


@pytest.fixture
def small_model():
    return bnapp.read_colleges(make_institution_table())


def test_missing_trait_is_imputed_and_not_ranked(small_model):
    sat, enrolments = small_model.traits["sat"], small_model.facts["size"].to_numpy()
    assert list(sat.reported) == [True, True, False, True]
    average = np.average(sat.table[sat.reported], axis=0, weights=enrolments[sat.reported])
    assert sat.table[2] == pytest.approx(average)
    ranking = small_model.rank(HIGH_SAT, min_size=0)
    assert ranking.not_reported.to_numpy().tolist() == [
        [3, "Union College (Lincoln, NE)", "NE", "sat"]
    ]
    assert 3 not in set(ranking.table.unitid)
    assert small_model.profiles(3, ["sat", "ethnicity"]).not_reported == ("sat",)
    assert np.isnan(small_model.compare([3]).shares[sat][0]).all()


def test_missing_group_rate_excludes_only_queries_on_that_group(small_model):
    assert 2 in set(small_model.rank({"completion": "yes"}).table.unitid)
    assert 2 in set(
        small_model.rank({"completion": "yes", "ethnicity": "Asian"}).not_reported.unitid
    )
    table = small_model.profiles(2, ["ethnicity", "completion"], rule="all").table
    assert not any(
        hypothesis.get("ethnicity") == "Asian" and "completion" in hypothesis
        for hypothesis in table.hypothesis
    )


def test_suppressed_and_low_coverage_values_are_not_ranked(small_model):
    assert 4 in set(small_model.rank({"completion": "yes"}, min_size=0).not_reported.unitid)
    table = make_institution_table()
    table.loc[0, ["UGDS_UNKN", "NPT4_PRIV"]] = 0.9, None
    colleges = bnapp.read_colleges(table)
    assert list(colleges.rank({"ethnicity": "Other"}).not_reported.unitid) == [1]
    unranked_table = colleges.rank({"gender": "female"}, max_price=50_000).not_reported
    assert list(unranked_table.not_reported) == ["price"]


def test_profiles_omit_zeros_with_incomplete_coverage():
    table = bnapp.read_colleges().profiles(HARVARD, ["discipline", "earnings"]).table
    zero_gbf_hypotheses = list(table.hypothesis[table.gbf == 0])
    assert zero_gbf_hypotheses == [{"discipline": "Business"}]


def test_sat_spread_is_derived_from_quartiles(small_model):
    spread = (760 + 780 - 680 - 700) / 1.349
    assert small_model.traits["sat"].table[0, 2] == pytest.approx(
        math.erfc(-60 / spread / 2**0.5) / 2
    )


def test_filters_preserve_gbf_and_factors_multiply_to_it(small_model):
    profile = {"ethnicity": "White", "completion": "yes", "gender": "female"}
    full_table = small_model.rank(profile, min_size=0).table.set_index("unitid")
    filtered_table = small_model.rank(
        profile, states=["NY", "MA"], control="Public", max_price=20_000
    ).table
    assert list(filtered_table.unitid) == [2]
    assert filtered_table.gbf[0] == full_table.gbf[2]
    assert full_table.filter(like="factor").prod(axis=1).to_numpy() == pytest.approx(full_table.gbf)
    probability = joint(small_model.network, list(profile), {"college": filtered_table.name[0]})[
        profile
    ]
    assert filtered_table.share[0] == pytest.approx(probability)
    with pytest.raises(bnapp.InputError, match="no state called 'XX'"):
        small_model.rank(profile, states=["XX"])
    with pytest.raises(bnapp.InputError, match="Did you mean 'states'"):
        small_model.rank(profile, state="NY")


def test_profiles_exclude_states_in_without(small_model):
    table = small_model.profiles("north college", TRAITS, without=[("sat", "over 1400")]).table
    assert len(table) and all(
        hypothesis.get("sat") != "over 1400" for hypothesis in table.hypothesis
    )


def test_similar_and_firmness_are_consistent_with_rank():
    colleges = bnapp.read_colleges()
    overlap_table = colleges.similar(HARVARD).table
    assert (
        HARVARD not in set(overlap_table.unitid) and overlap_table.overlap.is_monotonic_decreasing
    )
    profile = {"discipline": "Social sciences"}
    assumptions = Assumptions().regrouped("Social sciences", [42])
    table = colleges.firmness(profile, assumptions).table
    custom_order = list(colleges.apply_assumptions(assumptions).rank(profile).table.unitid)
    assert list(table["your settings"]) == [
        custom_order.index(unitid) + 1 for unitid in table.unitid
    ]
    assert (table.worst > table["rank"]).any()


def test_firmness_maps_sat_band_to_custom_cuts(small_model):
    table = small_model.firmness(HIGH_SAT, Assumptions(sat_cuts=(900, 1200), sat_spread=100)).table
    assert list(table["your settings"]) == [1, 2]


def test_read_colleges_is_independent_of_file_format(small_model, tmp_path):
    table = make_institution_table()
    with zipfile.ZipFile(tmp_path / "Most-Recent-Cohorts-Institution_06102026.zip", "w") as archive:
        archive.writestr("__MACOSX/._Most-Recent.csv", b"\x00\x05")
        archive.writestr(
            "Most-Recent.csv", table.to_csv(index=False, na_rep="NA").encode("utf-8-sig")
        )
    suppressed_csv = table.to_csv(index=False, na_rep="PrivacySuppressed")
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(suppressed_csv.encode()))
    semicolon_csv = table.rename(columns=str.lower).to_csv(
        index=False, sep=";", decimal=",", na_rep="PS"
    )
    (tmp_path / "b.csv").write_text(f"My colleges\n\n{semicolon_csv}")
    for path in tmp_path.iterdir():
        colleges = bnapp.read_colleges(path)
        assert colleges.names == small_model.names
        np.testing.assert_allclose(colleges.network.parameters, small_model.network.parameters)
        assert ("2026-06-10" in colleges.source) == (path.suffix == ".zip")


def test_read_colleges_uses_old_ethnicity_columns_before_2010(small_model):
    old_suffixes = {
        "WHITE": "WHITENH",
        "BLACK": "BLACKNH",
        "ASIAN": "API",
        "HISP": "HISPOLD",
        "AIAN": "AIANOLD",
    }
    table = make_institution_table().drop(columns=["UGDS_NHPI", "UGDS_2MOR"])
    table = table.rename(
        columns={
            f"UGDS_{new_suffix}": f"UGDS_{old_suffix}"
            for new_suffix, old_suffix in old_suffixes.items()
        }
    )
    actual = bnapp.read_colleges(table).traits["ethnicity"].table
    assert actual == pytest.approx(small_model.traits["ethnicity"].table)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.DataFrame({"a": [1]}), "not a College Scorecard institution file"),
        (make_institution_table().assign(PREDDEG=2), "no public or non-profit"),
        (make_institution_table().assign(UNITID=7), "no UNITID of its own"),
        (make_institution_table().assign(ADM_RATE=45), "ADM_RATE is 45 for North College"),
    ],
)
def test_read_colleges_rejects_invalid_table(table, message):
    with pytest.raises(bnapp.InputError, match=message):
        bnapp.read_colleges(table)


def test_shared_model_is_unaffected_by_writes_to_its_frames():
    colleges, profile = bnapp.read_colleges(), {"discipline": "Arts"}
    similarity, stability = colleges.similar(HARVARD), colleges.firmness(profile)
    comparison = colleges.compare([HARVARD])
    for owner, attribute in (
        (colleges, "facts"),
        (colleges.scorecard, "institutions"),
        (colleges.scorecard, "programmes"),
        (similarity, "table"),
        (stability, "table"),
        (comparison, "facts"),
    ):
        frame = getattr(owner, attribute)
        expected = frame.copy()
        frame.loc[0, frame.select_dtypes("number").columns[0]] = 0
        frame["extra"] = 1
        pd.testing.assert_frame_equal(getattr(owner, attribute), expected)
    colleges.us_states.clear()
    assert "NY" in bnapp.read_colleges().us_states


@pytest.mark.parametrize(("column", "value"), [("size", -1), ("earnings", -1), ("name", "changed")])
def test_shared_facts_are_unaffected_by_writes_to_column_arrays(column, value):
    expected = bnapp.read_colleges().facts.copy()
    bnapp.read_colleges().facts[column].array[0] = value
    pd.testing.assert_frame_equal(bnapp.read_colleges().facts, expected)


def test_model_pickles_after_cached_queries(small_model):
    expected_ranks = small_model.firmness(HIGH_SAT).table
    expected_profiles = small_model.profiles(1, TRAITS).table
    unpickled_model = pickle.loads(pickle.dumps(small_model))
    pd.testing.assert_frame_equal(unpickled_model.firmness(HIGH_SAT).table, expected_ranks)
    pd.testing.assert_frame_equal(unpickled_model.profiles(1, TRAITS).table, expected_profiles)


def test_shared_model_rejects_writes():
    colleges = bnapp.read_colleges()
    trait, ranking = colleges.traits["debt"], colleges.rank({"discipline": "Arts"})
    arrays = [colleges.prior, trait.table, trait.shares, trait.reported, trait.coverage]
    for array in [*arrays, ranking.order, ranking.gbf, *ranking.lacking.values()]:
        assert not array.flags.writeable
    hypothesis = colleges.profiles(HARVARD, top=1).most[0].hypothesis
    for mapping in (colleges.traits, colleges.search_names, ranking.profile, hypothesis):
        with pytest.raises(TypeError, match="immutable"):
            mapping["key"] = None
    for attribute in ("prior", "facts", "network", "names", "rank"):
        with pytest.raises(AttributeError):
            setattr(colleges, attribute, None)
