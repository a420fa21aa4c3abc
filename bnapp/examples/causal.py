"""The examples of the Causal Lab: two simulations and two real studies."""

from functools import cache

import numpy as np

from bnapp.inference.assignments import sample
from bnapp.learning.parameters import fit
from bnapp.model.dataset import Dataset
from bnapp.model.graph import Graph
from bnapp.model.network import Network
from bnapp.model.paths import DATA_DIRECTORY
from bnapp.project.project import Project

QUESTION_KEY = "causal question"
"""The `Project.settings` key of the initial question: [treatment, outcome, state or None]."""
LAYOUT_KEY = "causal layout"
"""The key of the node positions. Causal nodes have no bars, so the layout is more compact."""

_SIMULATIONS = {
    "hits": (
        ["days", "hit", "yes"],
        8_000,
        "Simulated: 8,000 insurance quotes drawn from invented probabilities. Does taking more "
        "days to quote lose the sale (a hit), or are the slow quotes just the hard ones?",
    ),
    "karma": (
        ["hours", "weight", "healthy"],
        2_000,
        "Simulated: 2,000 people drawn from invented probabilities. Good karma keeps weight "
        "healthy and keeps people out of the gym. Do hours at the gym help?",
    ),
}
# Questions for the examples whose arcs come from a structure search.
_FALLBACK_QUESTIONS = {
    "diabetes": ["MASS", "DIAB", "pos"],
    "nhefs": ["quit smoking", "weight change", None],
    "titanic": ["class", "survived", "yes"],
}
_CONFOUNDERS = [
    *("sex", "age", "race", "education", "exercise", "daily activity"),
    *("cigarettes a day", "years of smoking", "weight in 1971"),
]
_QUIT, _GAIN = "quit smoking", "kilograms gained"
_SEED = 0


def build_project(name: str) -> Project:
    if name == "berkeley":
        return _build_berkeley_project()
    if name == "quitting":
        return _build_quitting_project()
    question, _, source = _SIMULATIONS[name]
    network, data = _simulate_example(name)
    return Project(
        name, fit(data, network, prior=0), data, source, settings={QUESTION_KEY: question}
    )


def get_default_question(project: Project) -> object:
    return project.settings.get(QUESTION_KEY) or _FALLBACK_QUESTIONS.get(project.example)


def find_true_network(data: Dataset | None) -> Network | None:
    """Return the network that generated `data`, if `data` is one of the simulated examples."""
    for name, (_, row_count, _) in _SIMULATIONS.items():
        if data is not None and len(data) == row_count:
            network, reference = _simulate_example(name)
            if data.labels == reference.labels and np.array_equal(data.codes, reference.codes):
                return network
    return None


@cache
def _simulate_example(name: str) -> tuple[Network, Dataset]:
    network = _build_hits_network() if name == "hits" else _build_karma_network()
    return network, sample(network, _SIMULATIONS[name][1], _SEED)


def _build_hits_network() -> Network:
    """Product type is the confounder: complex products have slower quotes and poorer ratings."""
    hit_probabilities = np.array([[0.74, 0.67, 0.60, 0.53], [0.28, 0.23, 0.18, 0.13]])
    return Network(
        {
            "product type": ["motor", "home", "marine"],
            "days": ["0", "1", "2", "3"],
            "rating": ["good", "poor"],
            "hit": ["no", "yes"],
        },
        {"days": ["product type"], "rating": ["product type"], "hit": ["rating", "days"]},
        {
            "product type": [0.4, 0.35, 0.25],
            "days": [[0.62, 0.25, 0.09, 0.04], [0.2, 0.35, 0.3, 0.15], [0.04, 0.1, 0.26, 0.6]],
            "rating": [[0.88, 0.12], [0.55, 0.45], [0.12, 0.88]],
            "hit": np.stack([1 - hit_probabilities, hit_probabilities], -1),
        },
    )


def _build_karma_network() -> Network:
    healthy_probabilities = np.array([[0.25, 0.45], [0.78, 0.9]])
    return Network(
        {"karma": ["bad", "good"], "hours": ["few", "many"], "weight": ["unhealthy", "healthy"]},
        {"hours": ["karma"], "weight": ["karma", "hours"]},
        {
            "karma": [0.5, 0.5],
            "hours": [[0.2, 0.8], [0.8, 0.2]],
            "weight": np.stack([1 - healthy_probabilities, healthy_probabilities], -1),
        },
    )


def _build_berkeley_project() -> Project:
    from bnapp.backends.reading import read_data
    from bnapp.examples import admissions

    totals = admissions.berkeley_frame()
    totals = totals.assign(no=totals.applied - totals.admitted, yes=totals.pop("admitted"))
    counts = totals.melt(["gender", "department"], ["no", "yes"], "admitted", "cases")
    rows = counts.loc[counts.index.repeat(counts.pop("cases"))]
    # Shuffle, since a sequential monitor would report sorted rows as drift.
    data = read_data(rows.sample(frac=1, random_state=_SEED))
    arcs = [("gender", "department"), ("gender", "admitted"), ("department", "admitted")]
    settings = {QUESTION_KEY: ["gender", "admitted", "yes"]}
    return Project("berkeley", fit(data, arcs, prior=0), data, admissions.SOURCE, settings=settings)


def _build_quitting_project() -> Project:
    import pandas as pd

    from bnapp.backends.reading import read_data
    from bnapp.examples.tables import NHEFS_ORDINAL_COLUMNS
    from bnapp.learning.structure import learn

    frame = pd.read_csv(DATA_DIRECTORY / "tables" / "nhefs.csv")
    frame = frame.rename(columns={"weight change": _GAIN})[[*_CONFOUNDERS, _QUIT, _GAIN]]
    tiers = [_CONFOUNDERS[:3], _CONFOUNDERS[3:], [_QUIT], [_GAIN]]
    data = read_data(frame, columns=NHEFS_ORDINAL_COLUMNS)
    # A latent common cause allows any dependence among the confounders; the effect is unaffected.
    arcs = [("background", name) for name in _CONFOUNDERS]
    arcs += [(cause, effect) for effect in (_QUIT, _GAIN) for cause in _CONFOUNDERS]
    positions = {name: [270, 56 * row] for row, name in enumerate(_CONFOUNDERS)}
    positions |= {"background": [0, 224], _QUIT: [620, 150], _GAIN: [620, 298]}
    return Project(
        "quitting",
        learn(data, _SEED, tiers=tiers, required=[(_QUIT, _GAIN)]),
        data,
        source="1,629 smokers in the NHANES I Epidemiologic Follow-up Study, as prepared by Hernán "
        "and Robins (from the causaldata package). The Causal Lab assumes that nine things "
        "measured in 1971 may bear on quitting, and on the weight gained by 1982. The network on "
        "other pages is learned from the rows.",
        causal_graph=Graph(["background", *data.variables], [*arcs, (_QUIT, _GAIN)]),
        hidden=("background",),
        settings={QUESTION_KEY: [_QUIT, _GAIN, None], LAYOUT_KEY: positions},
    )
