"""A model described in a few labelled lines, as text or as a notebook's table."""

from html import escape
from typing import Any

import equinox as eqx
import jax

from brenier.generators import Generator, UnconstrainedGenerator
from brenier.generators.convexity import ConvexityResult
from brenier.model.transport_map import TransportMap

_CELL_STYLE = 'style="text-align: left; vertical-align: top"'


def describe_model(
    transport_map: TransportMap, record: dict[str, Any], convexity: ConvexityResult | None
) -> dict[str, str]:
    """Return the text of each line, by its label."""
    generator, data = transport_map.generator, transport_map.coordinates.data
    parameter_count = sum(x.size for x in jax.tree.leaves(eqx.filter(generator, eqx.is_array)))
    adjective = "weighted " if "data" in record.get("weights", ()) else ""
    lines = {
        "map": f"{record['source']} onto {record['rows']:,} {adjective}{data.schema.row_noun}",
        **data.describe(),
        "coordinates": transport_map.coordinates.kind,
        "objective": record["objective"],
        "generator": f"{record['generator']}, {parameter_count:,} weights",
        "convexity": _describe_convexity(generator, convexity),
    }
    if record["steps"]:
        lines["training"] = (
            f"{record['steps']:,} steps of {record['batch_size']} rows at rate "
            f"{record['learning_rate']:g}, in {record['seconds']:.0f} s ({record['stopped']})"
        )
    if record["history"] and "unsolved_share" in (last := record["history"][-1]):
        lines["solver"] = f"{last['unsolved_share']:.1%} short of its tolerance in the last steps"
    if record["rollbacks"]:
        lines["rollbacks"] = f"{record['rollbacks']} after a NaN loss, each halving the rate"
    if record["gain"] is not None:
        lines["held out"] = (
            f"step {record['kept_step']:,} scores {record['gain']:.3g} better than the linear map, "
            f"on {record['held_out_rows']:,} rows"
        )
    if record["refitted"]:
        lines["refit"] = "trained again on all rows, up to that step"
    if record["fallback"]:
        lines["fallback"] = record["fallback"]
    return lines


def format_html_table(lines: dict[str, str]) -> str:
    rows = "".join(
        f"<tr><th {_CELL_STYLE}>{escape(label)}</th><td {_CELL_STYLE}>{escape(text)}</td></tr>"
        for label, text in lines.items()
    )
    rows = rows.replace("$", "<span>$</span>")  # Or notebooks would typeset it as mathematics.
    return f'<table class="tex2jax_ignore mathjax_ignore">{rows}</table>'


def _describe_convexity(generator: Generator, result: ConvexityResult | None) -> str:
    if generator.convex:
        return "guaranteed by construction"
    if isinstance(generator, UnconstrainedGenerator):
        return "none: a free generator only samples"
    if result is None:
        return "not guaranteed, and not yet checked"
    return (
        f"not guaranteed: negative curvature at {result.negative_share:.1%} of source points, "
        f"lowest eigenvalue {result.min_eigenvalue:.3g}"
    )
