"""Text formats for numbers, probabilities, counts and lists, shared by every page and result."""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from decimal import Decimal
from string.templatelib import Template, convert

STRENGTH_LABELS = (
    *("not worth mentioning", "barely worth mentioning", "substantial"),
    *("strong", "very strong", "decisive"),
)
AFFIRMATIVE_STATES = frozenset({"yes", "true", "present", "pos", "positive"})
_STRENGTH_THRESHOLDS = (0.25, 0.5, 1, 1.5, 2)


def format_percent(probability: float) -> str:
    """Format a percentage for a sentence. Only exactly 0 and 1 give "0%" and "100%"."""
    if 0 < probability < 1e-6:
        return "under 0.0001%"
    if 0.999 < probability < 1:
        return "over 99.9%"
    if probability >= 0.01:
        return f"{probability:.1%}".replace(".0%", "%")
    return f"{probability * 100:.2g}%"


def format_rounded_percent(proportion: float) -> str:
    """Format a whole percentage, for a threshold or a proportion of a few hundred cases."""
    return f"{proportion:.0%}"


def format_p_value(p_value: float) -> str:
    return "" if math.isnan(p_value) else f"{p_value:.2g}"


def format_bar_percent(probability: float) -> str:
    """Format a percentage for a bar label. Only exactly 0 and 1 give "0%" and "100%"."""
    if 0 < probability < 0.001 or 0.999 < probability < 1:
        return "<0.1%" if probability < 0.5 else ">99.9%"
    return f"{probability:.0%}" if probability in (0, 1) else f"{probability:.1%}"


def format_probability(value: float) -> str:
    """Format a decimal with three significant digits, or enough that it does not round to 1."""
    digits = 3 if value <= 0.999 or value >= 1 else min(2 - math.floor(math.log10(1 - value)), 15)
    text = f"{value:.{digits}g}"
    return f"{float(text):.8f}".rstrip("0") if 1e-6 <= value < 1e-4 else text


def format_log_probability(log_probability: float) -> str:
    """Format exp(`log_probability`) without underflow: a percentage, or "1 in N" below 1e-4."""
    if log_probability > math.log(1e-4):
        return format_percent(min(math.exp(round(log_probability, 12)), 1))
    if log_probability > math.log(1e-9):
        return f"1 in {float(f'{math.exp(-log_probability):.2g}'):,.0f}"
    exponent = str(round(-log_probability / math.log(10)))
    return f"about 1 in 10{exponent.translate(str.maketrans('0123456789', '⁰¹²³⁴⁵⁶⁷⁸⁹'))}"


def format_number(value: float) -> str:
    """Format at least two significant digits, with no exponent from 1e-4 to 1e9."""
    if abs(value) >= 1e9 or 0 < abs(value) < 1e-4:
        return f"{value:.1e}"
    return f"{value:,.0f}" if abs(value) >= 9.95 else f"{value:.2g}"


def format_mean(value: float) -> str:
    """Format three significant digits from 1e-3 to 999, and like `format_number` elsewhere."""
    return f"{value:.3g}".replace("-", "−") if 1e-3 < abs(value) < 999 else format_number(value)


def format_quantity(value: float) -> str:
    """Format at least four significant digits, with no exponent from 1e-4 to 1e12."""
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"


def format_measurement(value: float, spread: float) -> str:
    """Format like `format_quantity`, with more digits if values `spread` apart need them."""
    if not value or not spread > 0:
        return format_quantity(value + 0.0)
    digits = math.floor(math.log10(abs(value))) - math.floor(math.log10(spread)) + 2
    if digits > 4:
        return format_exact(float(f"{value:.{min(digits, 15)}g}"))
    return format_quantity(value) if digits > -3 else "0"


def format_odds_ratio(value: float) -> str:
    """Format two decimals near 1, where two significant digits would hide the direction."""
    return f"{value:.2f}" if 0.1 <= value < 3 else format_number(value)


def format_ratio(value: float) -> str:
    return f"{value:.3g}"


def format_percent_change(value: float) -> str:
    return f"{value:+.1%}".replace("-", "−")


def format_factor(gbf: float, zero: str = "0×", infinite: str = "∞") -> str:
    """Format a Bayes factor as a multiple, or as a reciprocal below 0.5."""
    if gbf in (0, math.inf):
        return infinite if gbf else zero
    if not 1e-6 < gbf < 1e6:
        return "over a million×" if gbf > 1 else "almost 0×"
    return f"{format_number(gbf)}×" if gbf >= 0.5 else f"1/{format_number(1 / gbf)}"


def format_table_number(value: float) -> str:
    """Format four significant digits (two below 1e-4), with no exponent from 1e-7 to 1e15."""
    if 1e-7 <= abs(value) < 1e-4:
        return f"{float(f'{value:.2g}'):.8f}".rstrip("0")
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"


def format_exact(value: float) -> str:
    """Format the shortest digits that round-trip. Values below 10,000, as years, get no comma."""
    spec = "," if 10_000 <= abs(value) < 1e15 else ""
    if 1e-6 <= abs(value) < 1e-4:
        return f"{Decimal(repr(float(value))):f}"
    return format(float(value) + 0.0, spec).removesuffix(".0" if abs(value) < 1e15 else "")


def format_input(value: float) -> str:
    """Format a number as it was typed, or a computed one with six significant digits."""
    digits = max(6, len(f"{abs(value):.0f}") + 1)
    return format_exact(value if float(f"{value:.10g}") == value else float(f"{value:.{digits}g}"))


def format_count(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def format_list(items: Sequence[str], conjunction: str = "and", max_items: int = 10) -> str:
    """Join `items` as "a, b and c", truncated after `max_items`."""
    if len(items) > max_items:
        items = [*items[:max_items], f"{len(items) - max_items:,} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def format_template(template: Template, escape: Callable[[str], str]) -> str:
    """Format a template string like an f-string, with `escape` applied to each interpolation."""
    return "".join(
        part
        if isinstance(part, str)
        else escape(format(convert(part.value, part.conversion), part.format_spec))
        for part in template
    )


def get_strength_index(log10_bayes_factor: float) -> int:
    """Return the index of a Bayes factor's label in `STRENGTH_LABELS`."""
    return bisect_right(_STRENGTH_THRESHOLDS, abs(log10_bayes_factor))


def get_default_target_state(states: Sequence[str]) -> str:
    """Return the first state in `AFFIRMATIVE_STATES`, or else the last state."""
    return next((state for state in states if state.casefold() in AFFIRMATIVE_STATES), states[-1])
