"""Running a peer in its own virtual environment, so that its requirements never constrain ours.

The peer runs in a child process. Calls and results are pickled over its standard input and
output, and must hold only types that both environments can load, such as NumPy arrays.
"""

import atexit
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from benchmarks.peers import Fit

ROOT = Path(__file__).parent.parent


def create_fit_in_environment(name: str, create_fit: Callable[[], Fit]) -> Fit:
    """Call `create_fit` in the environment .venv-`name`, and return a proxy for its result."""
    python_path = ROOT / f".venv-{name}" / "bin" / "python"
    if not python_path.exists():
        raise FileNotFoundError(f"{python_path} does not exist; run `make bench`.")
    return create_fit_in_subprocess(python_path, create_fit)


def create_fit_in_subprocess(python_path: str | Path, create_fit: Callable[[], Fit]) -> Fit:
    """Call `create_fit` in a child interpreter, and return a proxy once it has finished."""
    command = [python_path, "-m", "benchmarks.environments"]
    environment = os.environ | {"PYTHONPATH": str(ROOT / "src")}  # To unpickle our potentials.
    child = subprocess.Popen(
        command, cwd=ROOT, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    atexit.register(child.communicate)

    def send_request(request: Any) -> Any:
        pickle.dump(request, child.stdin)
        child.stdin.flush()
        try:
            return pickle.load(child.stdout)
        except EOFError:
            raise RuntimeError(f"The peer exited with status {child.wait()}.") from None

    def call_method(name: str, *arguments: Any) -> Any:
        return send_request((name, arguments))

    def fit(*arguments: Any) -> SimpleNamespace:
        method_names = call_method("fit", *arguments)
        return SimpleNamespace({name: partial(call_method, name) for name in method_names})

    send_request(create_fit)
    return fit


def serve_requests() -> None:
    """Answer the parent's requests until it closes standard input."""
    requests, responses = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever the peer prints must not corrupt the responses.

    def send_response(response: Any) -> None:
        pickle.dump(response, responses)
        responses.flush()

    fit, model = pickle.load(requests)(), None
    send_response(None)
    while requests.peek(1):
        name, arguments = pickle.load(requests)
        if name == "fit":
            model = fit(*arguments)
            send_response(list(vars(model)))
        else:
            send_response(getattr(model, name)(*arguments))


if __name__ == "__main__":
    serve_requests()
