"""Format 2 (release 0.2.0) to format 3, which stores a schema and a list of steps for each side.

The keys that are read here are the field names of 0.2.0's classes.
"""

from typing import Any

import numpy as np

type Tree = Any

UNBOUNDED = np.array([-np.inf, np.inf])
RENAMED_FIELDS = {
    "inputs": "input_layers",
    "log_softness": "log_gate_smoothing",
    "square": "squared_layer",
    "pieces": "affine_components",
    "piece_roots": "component_roots",
    "log_cone_heights": "log_cone_weights",
    "log_cone_tips": "log_cone_smoothing",
    "tone": "pixel_statistics",
    "width": "dim",
}


def migrate_format_2(parts: dict[str, Tree]) -> dict[str, Tree]:
    coordinates, noise = parts["coordinates"]["fields"], parts["noise"]
    source, data = coordinates["source"]["fields"], coordinates["data"]["fields"]
    old_conditions = [{"place": 0} | x["fields"] for x in parts["conditions"]["fields"]["columns"]]
    conditions = _convert_conditions(old_conditions)
    if data["links"] is not None and data["links"]["kind"] == "pixels":
        pixels = {k: x for k, x in data["links"]["fields"].items() if k != "linked"}
        schema = _create_part("image_schema", **pixels, is_noise=False)
        source_schema = _create_part("image_schema", **pixels, is_noise=noise is not None)
    else:
        schema = source_schema = _create_table_schema(
            parts["names"], data, old_conditions, conditions
        )
    if parts["network"].get("kind") == "free" or len(source["mean"]) != len(data["mean"]):
        source_schema = _create_table_schema(None, source, old_conditions, conditions)
    logits = [column["logits"] for column in old_conditions if column["logits"] is not None]
    return {
        "generator": _rename_fields(parts["network"]),
        "coordinates": _create_part(
            "coordinates",
            kind=coordinates["kind"],
            source=_create_part("preprocessor", schema=source_schema, steps=_convert_frame(source)),
            data=_create_part("preprocessor", schema=schema, steps=_convert_frame(data)),
            potential_scale=float(coordinates["stretch"]),
            source_std=coordinates["spread"],
        ),
        "noise": _rename_fields(noise),
        "categories": _create_part("category_regressions", coefficients=logits),
        "convexity": parts["audit"],
    }


def _create_part(kind: str, /, **fields: Any) -> Tree:
    return {"kind": kind, "fields": fields}


def _rename_fields(tree: Tree) -> Tree:
    if not isinstance(tree, dict):
        return tree
    if "own" in tree:
        return _create_part("user_module", name=tree["own"], leaves=tree["leaves"])
    mixes = "log_feature_weights" if tree["kind"] == "image" else "log_hidden_weights"
    names = RENAMED_FIELDS | {"log_mixes": mixes}
    return _create_part(
        tree["kind"], **{names.get(k, k): _rename_fields(x) for k, x in tree["fields"].items()}
    )


def _create_numerical_column(name: str, is_integer: bool = False, marks: Any = (0, 1)) -> Tree:
    return _create_part(
        "numerical_column",
        name=name,
        is_integer=is_integer,
        loc=float(marks[0]),
        scale=float(marks[1]),
        quantiles=np.asarray(marks[2:], float),
    )


def _convert_conditions(columns: list[Tree]) -> Tree:
    converted, groups = [], []
    for index, column in enumerate(columns):
        name, marks, position_in_group = column["name"], column["marks"], column["place"]
        converted.append(
            _create_part(
                "categorical_column",
                name=name,
                categories=column["levels"],
                feature_indices=marks,
                is_declared=True,
                corrects_typos=False,
            )
            if column["levels"]
            else _create_numerical_column(name, marks=marks)
        )
        is_last = index + 1 == len(columns) or columns[index + 1]["place"] < 2
        if position_in_group and is_last:
            groups.append(
                _create_part(
                    "one_hot_group",
                    start=index + 1 - position_in_group,
                    stop=index + 1,
                    is_exhaustive=column["closes"],
                )
            )
    given_count = sum(column["logits"] is None for column in columns)
    return _create_part(
        "conditions", columns=converted, given_count=given_count, one_hot_groups=groups
    )


def _create_table_schema(
    names: Tree, frame: Tree, old_conditions: list[Tree], conditions: Tree
) -> Tree:
    """The columns of an array are named by their indices, skipping those of the conditions."""
    count, condition_names = len(frame["mean"]), {column["name"] for column in old_conditions}
    indices = (str(j) for j in range(count + len(condition_names)) if str(j) not in condition_names)
    value_names = list(indices)[:count] if names is None else names
    links = [None] * count if frame["links"] is None else frame["links"]["fields"]["columns"]
    columns = [
        _create_numerical_column(name, link is not None and _is_integer(link["fields"]))
        for name, link in zip(value_names, links, strict=True)
    ]
    order = list(value_names)
    for column in sorted(old_conditions, key=lambda column: column["position"]):
        order.insert(column["position"], column["name"])
    return _create_part(
        "table_schema",
        names=order,
        value_columns=columns,
        conditions=conditions,
        passthrough_columns=[],
        is_array=names is None,
    )


def _is_integer(link: Tree) -> bool:
    values = np.array([link["step"], link["fine_step"], *link["piles"], *link["limits"]])
    return bool(link["fine_step"] > 0 and (values == values.round()).all())


def _convert_frame(frame: Tree) -> list[Tree]:
    affine = _create_part(
        "affine",
        scale=frame["scale"],
        mean=frame["mean"],
        forward_matrix=frame["inward"],
        inverse_matrix=frame["outward"],
        tolerance=frame["slack"],
        coefficients=frame["slope"],
    )
    if frame["links"] is None:
        return [affine]
    convert = _convert_pixels if frame["links"]["kind"] == "pixels" else _convert_links
    return [*convert(frame["links"]["fields"]), affine]


def _convert_pixels(pixels: Tree) -> list[Tree]:
    pixel_range = {"low": pixels["low"], "high": pixels["high"]}
    is_integer = not pixels["dtype"].startswith("float")
    return [
        _create_part("pixel_quantization", **pixel_range, is_integer=is_integer),
        _create_part("pixel_logit" if pixels["linked"] else "pixel_scaling", **pixel_range),
    ]


def _convert_links(links: Tree) -> list[Tree]:
    columns = {j: link["fields"] for j, link in enumerate(links["columns"]) if link is not None}
    curves = [columns[j]["curve"] if j in columns else None for j in range(len(links["columns"]))]
    derived, rules, tolerances = links["derived"].tolist(), links["rule"], links["slack"]
    steps = []
    for index, rule, tolerance in zip(derived, rules, tolerances, strict=True):
        if index in columns:
            quantizer = _convert_link(columns.pop(index), np.nan_to_num(tolerance, posinf=0))
            steps.append(_create_part("quantization", indices=[index], quantizers=[quantizer]))
        steps.append(_create_part("linear_residual", index=index, coefficients=rule))
    for index, residual in zip(derived, links.get("residuals", []), strict=False):
        curves[index] = residual
    if (is_exact := np.isfinite(tolerances)).any():
        indices, slopes = links["derived"][is_exact], rules[is_exact, :-1]
        slopes = np.linalg.solve(np.eye(len(indices)) - slopes[:, indices], slopes)
        slopes[:, indices] = 0
        log_det = -float(np.linalg.slogdet(np.eye(len(indices)) + slopes @ slopes.T)[1]) / 2
        steps.append(
            _create_part(
                "zero_residuals",
                indices=indices.tolist(),
                tolerances=tolerances[is_exact],
                log_det=log_det,
            )
        )
    quantizers = [_convert_link(link, np.inf if link["step"] else 0) for link in columns.values()]
    splines = [curve and _convert_curve(curve["fields"]) for curve in curves]
    return [
        *steps,
        _create_part("quantization", indices=list(columns), quantizers=quantizers),
        _create_part("marginal", splines=splines),
    ]


def _convert_link(link: Tree, clip_tolerance: float) -> Tree:
    curve = link["curve"] and link["curve"]["fields"]
    support, is_finite = (
        (curve["edges"], np.isfinite(curve["edges"])) if curve else (UNBOUNDED, [False] * 2)
    )
    half_bin = abs(support[is_finite] - link["limits"][is_finite]).max(initial=0)
    return _create_part(
        "column_quantizer",
        resolution=float(link["step"]),
        fine_resolution=float(link["fine_step"]),
        fine_fraction=float(link["fine_share"]),
        sample_bounds=link["limits"],
        clip_tolerance=np.array(max(clip_tolerance, half_bin), float),
        support=support,
        point_masses=link["piles"],
        bins=curve["cells"] if curve else np.zeros((0, 2)),
    )


def _convert_curve(curve: Tree) -> Tree:
    """Every bound of format 2 is hard, and so becomes the spline's domain."""
    edges = curve["edges"]
    low, high = float(edges[0]), float(edges[1] - np.diff(curve["cells"]).sum())
    margin = float(np.spacing(abs(edges[np.isfinite(edges)]).max(initial=1e-100)))
    if np.isfinite(edges).all():
        base = _create_part("logit", low=low, high=high, margin=margin)
    elif np.isfinite(edges).any():
        bound, sign = (low, 1.0) if np.isfinite(low) else (high, -1.0)
        base = _create_part("log", bound=bound, sign=sign, margin=margin)
    else:
        base = _create_part("arcsinh", loc=float(curve["hub"][0]), scale=float(curve["hub"][1]))
    spline = _create_part("spline", knot_inputs=curve["knots"], knot_outputs=curve["levels"])
    return _create_part(
        "gaussianizing_spline",
        base=base,
        spline=spline,
        bins=curve["cells"],
        probabilities=curve["shares"],
        domain=edges,
    )
