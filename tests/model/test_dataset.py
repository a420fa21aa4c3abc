"""Immutability and the fingerprint of `Dataset`."""

import copy
import pickle

import numpy as np
import pytest

from bnapp import Dataset, read_data


@pytest.mark.parametrize(
    "transform",
    [
        lambda data: data,
        copy.deepcopy,
        lambda data: pickle.loads(pickle.dumps(data, protocol=4)),
        lambda data: data.select(["x"]).select_rows(np.array([1, 0])),
    ],
)
def test_dataset_rejects_writes(transform):
    codes, measurements = np.array([[0, 1]], np.int8), {"x": np.array([0.5, 7.0])}
    data = transform(Dataset({"x": ["low", "high"]}, codes, np.ones(2), None, measurements))
    assert data.states("x") == ("low", "high")
    for array in (data.codes, data.get_column("x"), data.weights, data.measurements["x"]):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 1
    for mapping in (data.labels, data.measurements):
        with pytest.raises(TypeError, match="immutable"):
            mapping["y"] = ()


def test_dataset_copies_labels_and_frame():
    labels = {"x": ("low", "high")}
    data = Dataset(labels, np.array([[0, 1]], np.int8))
    labels.clear()
    frame = data.to_frame()
    frame.loc[0, "x"] = "high"
    assert data.to_frame()["x"].tolist() == ["low", "high"]


def test_dataset_leaves_input_weights_and_measurements_writeable():
    weights, values = np.ones(2), np.array([0.5, 7.0])
    Dataset({"x": ["low", "high"]}, np.array([[0, 1]], np.int8), weights, None, {"x": values})
    assert weights.flags.writeable and values.flags.writeable


def test_fingerprint_distinguishes_binning_options_with_equal_codes():
    content = "\n".join(["x", *map(str, np.linspace(0.5, 9.5, 60))]).encode()
    options = {}, {"bins": 3}, {"as_labels": True}
    datasets = [read_data(content, "x.csv", **arguments) for arguments in options]
    assert all(np.array_equal(data.codes, datasets[0].codes) for data in datasets)
    assert len({data.fingerprint for data in datasets}) == len(options)
