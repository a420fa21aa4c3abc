import math

import pytest

from bnapp.model import formatting


@pytest.mark.parametrize(
    ("format_value", "value", "expected"),
    [
        (formatting.format_percent, 1e-9, "under 0.0001%"),
        (formatting.format_percent, 0.9999, "over 99.9%"),
        (formatting.format_percent, 0.25, "25%"),
        (formatting.format_bar_percent, 1e-9, "<0.1%"),
        (formatting.format_bar_percent, 1, "100%"),
        (formatting.format_probability, 0.999_99, "0.99999"),
        (formatting.format_probability, 1.234e-5, "0.0000123"),
        (formatting.format_log_probability, math.log(1 / 160_000), "1 in 160,000"),
        (formatting.format_log_probability, -2000, "about 1 in 10⁸⁶⁹"),
        (formatting.format_odds_ratio, 0.996, "1.00"),
        (formatting.format_table_number, 1.26e-7, "0.00000013"),
        (formatting.format_table_number, -2e-5, "-0.00002"),
        (formatting.format_table_number, 12_345.6, "12,346"),
        (formatting.format_list, list("abc"), "a, b and c"),
    ],
)
def test_formatter_output(format_value, value, expected):
    assert format_value(value) == expected


@pytest.mark.parametrize(
    ("value", "expected"), [(529.2506047452785, "529.251"), (1234.5678, "1234.5678"), (2e3, "2000")]
)
def test_input_keeps_typed_digits_only(value, expected):
    assert formatting.format_input(value) == expected
