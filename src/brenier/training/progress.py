"""A progress bar on standard error."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn

from brenier.training.loop import Callback


@contextmanager
def show_progress_bar(show: bool | None) -> Iterator[Callback]:
    """Yield a callback for `train`. With `show=None`, only terminals and notebooks get a bar."""
    console = Console(stderr=True, force_terminal=True if show else None)
    show = console.is_terminal or console.is_jupyter if show is None else show
    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    with Progress(
        *columns,
        console=console,
        transient=True,
        disable=not show,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as bar:
        task = bar.add_task("Compiling", total=None)
        yield lambda run: bar.update(
            task, description="Training", total=1, completed=run.progress_fraction
        )
