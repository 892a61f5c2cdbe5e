"""The stored layouts of a model and its generators. Columns and steps declare their own."""

from brenier import generators
from brenier.generators.convexity import ConvexityResult
from brenier.generators.noise import Noise
from brenier.preprocessing.images import schema as image_schema
from brenier.preprocessing.tables import schema as table_schema
from brenier.storage.layout import register_layout

__all__ = ["MODEL_PARTS", "image_schema", "table_schema"]  # The imports register the schemas.

MODEL_PARTS = {
    "generator": "generator",
    "coordinates": "coordinates",
    "noise": "noise",
    "categories": "categories",
    "convexity": "convexity_result",
}
"""The attribute of `Model` that each stored part holds."""

register_layout("noise", "kind", "dim")(Noise)
register_layout("convexity", "guaranteed", "min_eigenvalue", "negative_share", "worst_point")(
    ConvexityResult
)
register_layout(
    "convex",
    "gain",
    "root",
    "shift",
    "input_layers",
    "log_hidden_weights",
    "log_gate_smoothing",
    "squared_layer",
    "log_readout",
    "affine_components",
    "component_roots",
    "log_temperature",
    "cones",
    "log_cone_weights",
    "log_cone_smoothing",
)(generators.ConvexPotential)
register_layout("conditioned", "inner", "layers")(generators.ConditionalPotential)
register_layout("inverted", "conjugate")(generators.InvertedPotential)
register_layout(
    "separated_modes",
    "inner",
    "components",
    "temperatures",
    "tail_logits",
    "max_tail_weight",
    "scale",
    "gain",
)(generators.SeparatedModesPotential)
register_layout("quadratic", "root", "shift")(generators.QuadraticPotential)
register_layout("icnn", "root", "input_layers", "log_hidden_weights")(generators.ICNN)
register_layout("rectified", "layers", "activation")(generators.RectifiedPotential)
register_layout("free", "layers", "latent_dim", "activation", "bounded")(generators.MLPGenerator)
register_layout(
    "image",
    "shift",
    "log_diagonal",
    "prototypes",
    "offsets",
    "axes",
    "log_feature_weights",
    "log_temperature",
    "kernels",
    "log_kernel",
    "pixel_statistics",
    "size",
)(generators.ImagePotential)
