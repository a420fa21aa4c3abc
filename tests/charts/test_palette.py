"""The palette under simulated color blindness (Machado, Oliveira and Fernandes 2009)."""

from itertools import combinations

import numpy as np
import pytest
from colorspacious import cspace_convert, deltaE

from bnapp.charts import style


def parse_rgb(color):
    return np.frombuffer(bytes.fromhex(color[1:]), np.uint8) / 255


def compute_luminance(color):
    return cspace_convert(parse_rgb(color), "sRGB1", "XYZ1")[1]


@pytest.mark.parametrize(
    ("deficiency", "min_distance"), [("deuteranomaly", 12), ("protanomaly", 12), ("tritanomaly", 7)]
)
def test_colors_are_pairwise_distinguishable(deficiency, min_distance):
    space = {"name": "sRGB1+CVD", "cvd_type": deficiency, "severity": 100}
    colors = [cspace_convert(parse_rgb(color), space, "sRGB1").clip(0, 1) for color in style.SERIES]
    assert min(deltaE(*pair) for pair in combinations(colors, 2)) >= min_distance


@pytest.mark.parametrize(("background", "min_contrast"), [("#FFFFFF", 2.2), ("#171614", 3)])
def test_colors_contrast_with_both_themes(background, min_contrast):
    luminances = np.array([compute_luminance(color) for color in style.SERIES])
    ratios = (luminances + 0.05) / (compute_luminance(background) + 0.05)
    assert np.maximum(ratios, 1 / ratios).min() >= min_contrast
