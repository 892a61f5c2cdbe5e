"""The command line. Each command imports its dependencies when it runs, so `--help` is fast."""

import sys
from collections.abc import Callable
from contextlib import suppress

import typer

from brenier.cli import experiments, images, models, report, rows, samples
from brenier.cli.process import INTERRUPTED_EXIT_STATUS, configure_process, exit_immediately
from brenier.errors import BrenierError

COMMANDS: dict[str, Callable[..., None]] = {
    "demo": experiments.run_demo_command,
    "fit": models.fit_model,
    "sample": rows.sample_rows,
    "score": rows.score_rows,
    "transport": rows.transport_rows,
    "interpolate": rows.interpolate_rows,
    "inspect": models.inspect_model,
    "evaluate": samples.evaluate_samples,
    "distance": samples.compute_distance,
    "report": report.write_model_report,
    "optimal": samples.compute_optimal_generator,
    "images": images.convert_images,
    "study": experiments.run_study_command,
}

app = typer.Typer(
    help="Learn optimal transport maps from samples. Start with `brenier demo`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for name, command in COMMANDS.items():
    app.command(name)(command)


def main() -> None:
    """Run the command in `sys.argv`. A `BrenierError` becomes one message and exit status 1."""
    configure_process()
    try:
        app(prog_name="brenier")
    except SystemExit as system_exit:
        if system_exit.code == INTERRUPTED_EXIT_STATUS:
            exit_immediately(INTERRUPTED_EXIT_STATUS)
        raise
    except BrenierError as error:
        # On a full disk, the interpreter would try the buffered output again and report it too.
        with suppress(BrenierError, OSError):
            sys.stdout.close()
        sys.exit(f"error: {error}")
