"""Builds the ONNX graph of `DistanceFunction` from a fitted familiarity model."""

import numpy as np
import onnx

from srtop.inference.backends.protocol import DistanceFunction, FloatArray
from srtop.inference.calibration import FamiliarityModel, pool_features

_TIE_TOLERANCE = 1e-5
"""The relative difference up to which two distances may differ only by rounding."""

# Every sum over the hidden axis is a multiplication by a constant matrix. Unlike a reduction or
# NumPy's BLAS, that kernel rounds a row in the same way in a batch of any size.
_GRAPH = """
<ir_version: 10, opset_import: ["" : 23]>
familiarity (float[batch, length, hidden] features, float[batch, length] weights)
    => (float[batch, 2] distances)
<int64[1] axis_1 = {1}, int64[1] axis_2 = {2}>
{
    weight_rows = Unsqueeze(weights, axis_1)
    embeddings = MatMul(weight_rows, features)
    whitened = MatMul(embeddings, whitening)

    products = MatMul(whitened, transposed_centres)
    proximities = Sub(products, half_square_norms)
    nearest_index = ArgMax<axis = 2, keepdims = 0>(proximities)
    nearest_centre = Gather(centres, nearest_index)

    nearest_offset = Sub(whitened, nearest_centre)
    gibberish_offset = Sub(whitened, gibberish_centre)
    offsets = Concat<axis = 1>(nearest_offset, gibberish_offset)
    squares = Mul(offsets, offsets)
    sums = MatMul(squares, ones)
    distances = Squeeze(sums, axis_2)
}
"""


def build_familiarity_graph(familiarity: FamiliarityModel) -> bytes:
    """Return a serialized ONNX model that has the parameters of `familiarity` as constants."""
    whitening, centres, half_square_norms, gibberish_centre = familiarity.get_parameters()
    constants = {
        "whitening": whitening,
        "centres": centres,
        "transposed_centres": centres.T,
        "half_square_norms": half_square_norms,
        "gibberish_centre": gibberish_centre,
        "ones": np.ones((len(whitening), 1), np.float32),
    }
    model = onnx.parser.parse_model(_GRAPH)
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(array, name) for name, array in constants.items()
    )
    content: bytes = model.SerializeToString()
    return content


def refine_ties(function: DistanceFunction, familiarity: FamiliarityModel) -> DistanceFunction:
    """Make `function` round as format 1 did, in NumPy, wherever the last bit changes a rank.

    That is at equal quantiles, which a model with very few validation rows has.
    """
    quantiles = familiarity.distances
    ties = np.unique(quantiles[1:][np.diff(quantiles) <= _TIE_TOLERANCE * quantiles[1:]])

    def compute_distances(features: FloatArray, weights: FloatArray) -> FloatArray:
        distances = function(features, weights)
        if (is_tied := (abs(distances[:, :1] - ties) <= _TIE_TOLERANCE * ties).any(1)).any():
            embeddings = pool_features(features[is_tied], weights[is_tied])
            distances[is_tied, 0] = familiarity.compute_distances(embeddings)
        return distances

    return compute_distances if len(ties) else function
