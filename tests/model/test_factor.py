import numpy as np
import pytest

import bnapp
from bnapp import Factor


def test_sprinkler_product_and_marginal_match_reference():
    sprinkler = bnapp.example_network("sprinkler")
    product = sprinkler.factor("Sprinkler") * sprinkler.factor("Rain")
    table = product.reorder(["Rain", "Sprinkler"]).table
    assert list(table.Value) == pytest.approx([0.315, 0.385, 0.285, 0.015])
    assert list(table.Sprinkler) == ["false", "true", "false", "true"]
    marginal = sprinkler.factor("Grass Wet").sum_out("Sprinkler").reorder(["Rain", "Grass Wet"])
    assert marginal.values.ravel() == pytest.approx([1.15, 0.85, 0.08, 1.92])
    assert product.condition({"Rain": "true"}).normalise().values == pytest.approx([0.95, 0.05])


@pytest.mark.parametrize("seed", range(20))
def test_product_aligns_states_by_label_for_any_scopes(seed):
    rng = np.random.default_rng(seed)

    def make_factor():
        names = rng.permutation(list("abcd"))[: rng.integers(0, 4)].tolist()
        states = {name: rng.permutation(list("xyz")).tolist() for name in names}
        return Factor(states, rng.random([3] * len(names)))

    left, right = make_factor(), make_factor()
    product = left * right
    assert set(product.variables) == {*left.variables, *right.variables}
    for row in product.table.to_dict("records"):
        left_value, right_value = (
            factor[{name: row[name] for name in factor.variables}] for factor in (left, right)
        )
        assert row["Value"] == pytest.approx(left_value * right_value)


def test_factor_rejects_invalid_values_states_and_size():
    with pytest.raises(bnapp.InputError, match="negative"):
        Factor({"a": ["x", "y"]}, [1, -1])
    with pytest.raises(bnapp.InputError, match="same states"):
        Factor({"a": ["x"]}, [1]) * Factor({"a": ["y"]}, [1])
    large_factors = [
        Factor({name: list(map(str, range(10_000)))}, np.ones(10_000)) for name in "ab"
    ]
    with pytest.raises(bnapp.TooLargeError):
        large_factors[0] * large_factors[1]


def test_network_validates_and_copies_tables():
    states, uniform_rows = dict.fromkeys("ab", ("x", "y")), [[0.5, 0.5]] * 2
    with pytest.raises(bnapp.CycleError, match=r"a → b → a|b → a → b"):
        bnapp.Network(states, {"a": ["b"], "b": ["a"]}, {"a": uniform_rows, "b": uniform_rows})
    with pytest.raises(bnapp.InputError, match=r"'b' given a = y add up to 0\.9"):
        bnapp.Network(states, {"b": ["a"]}, {"a": uniform_rows[0], "b": [[1, 0], [0.5, 0.4]]})
    table = np.array(uniform_rows)
    network = bnapp.Network(states, {"b": ["a"]}, {"a": uniform_rows[0], "b": table})
    table[0] = 1, 0
    assert network.table("b").tolist() == uniform_rows
    with pytest.raises(ValueError, match="read-only"):
        network.table("b")[0] = 1, 0
