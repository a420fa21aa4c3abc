from bnapp.charts.style import format_label


def test_format_label_escapes_interpolations_only():
    name, number = "<i>$5 %{x}", 1200
    assert format_label(t"<b>{name}</b>: {number:,}") == "<b>&lt;i&gt;&#36;5 &#37;{x}</b>: 1,200"
