"""Commands that fit a model or describe one."""

import json
import os
import sys
from contextlib import suppress
from dataclasses import asdict
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import brenier
from brenier.cli.cluster import join_processes
from brenier.cli.common import AsJson, ModelPath
from brenier.cli.process import INTERRUPTED_EXIT_STATUS
from brenier.config.options import OPTION_SPECS, FitOptions
from brenier.errors import BrenierError


def fit_model(
    data: Annotated[
        Path,
        Argument(help="A table, such as a CSV or Excel file; a directory of images; or mnist:4."),
    ],
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")],
    source: Annotated[Path | None, Option(help="Rows to move onto DATA, instead of noise.")] = None,
    **arguments: Any,
) -> None:
    """Learn the optimal map from noise, or from --source, onto DATA.

    Ctrl-C ends training and saves the best model so far.
    """
    from brenier.io.output_paths import check_output_path
    from brenier.model.file import check_model_path

    options = {
        name: OPTION_SPECS[name].type.parse_argument(argument)
        for name, argument in arguments.items()
        if argument is not None
    }
    output, checkpoint = Path(os.path.expanduser(output)), options.get("checkpoint")
    if checkpoint and os.path.realpath(os.path.expanduser(checkpoint)) == os.path.realpath(output):
        raise BrenierError("The checkpoint and the output are the same file; give each its own.")
    with join_processes() as is_main_process:
        if is_main_process:
            check_output_path(output, [data, source])
            check_model_path(output)
        try:
            model = brenier.fit(data, source, **options)
        except KeyboardInterrupt:
            print("Interrupted before there was a model to save.", file=sys.stderr)
            raise
        if is_main_process:
            save_and_report(model, output)
        elif _is_interrupted(model.record):
            raise Exit(INTERRUPTED_EXIT_STATUS)


def _create_fit_signature() -> Any:
    """Return the signature of `fit_model`, with a Typer option for each option of `fit`."""
    *parameters, _ = signature(fit_model).parameters.values()
    for name, spec in OPTION_SPECS.items():
        annotation = Annotated[spec.type.command_type | None, Option(help=spec.description)]  # type: ignore[name-defined]
        default = getattr(FitOptions, name)
        parameters.append(
            Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
        )
    return signature(fit_model).replace(parameters=parameters)


vars(fit_model)["__signature__"] = _create_fit_signature()


def save_and_report(model: brenier.Model, output: Path) -> None:
    """Save `model`. If its fit was interrupted, a finished model at `output` is left in place."""
    from brenier.storage.container import MODEL_FILE, read_container

    is_interrupted, message = _is_interrupted(model.record), ""
    while is_interrupted and output.is_file() and output.stat().st_size:
        with suppress(BrenierError):
            if _is_interrupted(read_container(output, MODEL_FILE).description["record"]):
                break
        message = message or f" The finished model in {str(output)!r} is unchanged."
        output = output.with_stem(f"{output.stem}.interrupted")
    model.save(output)
    print(f"{model.summary()}\nSaved the model to {str(output)!r}.{message}", file=sys.stderr)
    if is_interrupted:
        raise Exit(INTERRUPTED_EXIT_STATUS)


def inspect_model(model: ModelPath, as_json: AsJson = False) -> None:
    """Show what a model is, and how it was trained."""
    loaded = brenier.load(model)
    if not as_json:
        return print(loaded.summary())
    description = loaded.schema.to_dict() | {
        "coordinates": loaded.coordinates.kind,
        "convex_by_construction": loaded.generator.convex,
        "audit": loaded.convexity_result and asdict(loaded.convexity_result),
    }
    print(json.dumps(description | loaded.record, indent=2))


def _is_interrupted(record: dict[str, Any]) -> bool:
    from brenier.training import RunStatus

    return record["stopped"] == RunStatus.INTERRUPTED
