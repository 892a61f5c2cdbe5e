"""The result of `optimal_generator`."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from brenier.errors import BrenierError, require_count
from brenier.optimal.maps import PiecewiseLinearMap

MAX_SAMPLE_ELEMENT_COUNT = 2**31
_TITLES = {
    "closed-form": "Optimal generator (closed form)",
    "exact-programme": "Optimal generator (exact programme)",
    "shortest-walk": "Shortest-walk generator",
    "optimised": "Optimised generator",
}


@dataclass(frozen=True, eq=False, repr=False)
class OptimalGenerator:
    """A Lipschitz map G on [0, 1] or [0, 1]² whose distribution is close in W1 to a point set.

    Attributes:
        kind: "closed-form" or "exact-programme" for collinear points, "shortest-walk" for others,
            and "optimised" for a numerical solution.
        points: The distinct points (n, d), in order of first occurrence.
        weights: Each point's fraction of the input rows, (n,).
        names: The column names; None for an array.
        latent_dim: 1 or 2.
        lipschitz: The Lipschitz constant K that G satisfies.
        threshold: The smallest K at which every dwell time along the walk is non-negative.
        w1: W1 between G's distribution and the points; an upper bound if `kind` is "optimised".
        lower: A lower bound on the W1 of every K-Lipschitz generator.
        lower_label: The name of the argument that gives `lower`.
        walk: Indices into `points` along the covering walk, with repeats.
        walk_cost: The walk's sum of squared step lengths.
        walk_gap: The relative optimality gap of `walk_cost`; 0 if the walk is proven shortest.
        atoms: The probability of each point under G, (n,); None if `kind` is "optimised".
        map: G, as the vertices of a piecewise linear path or surface.

    Example:
        >>> from brenier import optimal_generator
        >>> generator = optimal_generator([0, 1], lipschitz=2)
        >>> generator.kind, generator.w1, generator.atoms.tolist()
        ('closed-form', 0.125, [0.25, 0.25])
    """

    kind: str
    points: np.ndarray
    weights: np.ndarray
    names: tuple[str, ...] | None
    latent_dim: int
    lipschitz: float
    threshold: float
    w1: float
    lower: float
    lower_label: str
    walk: np.ndarray
    walk_cost: float
    walk_gap: float
    atoms: np.ndarray | None
    map: PiecewiseLinearMap

    @property
    def title(self) -> str:
        """The display name of `kind`."""
        return _TITLES[self.kind]

    @property
    def upper(self) -> float:
        """An upper bound on the W1 of the best K-Lipschitz generator."""
        return self.w1

    @property
    def upper_label(self) -> str:
        """The name of the argument that gives `upper`."""
        if self.kind == "optimised":
            return "cost of a transport plan from this generator"
        return "exact W1 of this generator"

    @property
    def proven_optimal(self) -> bool:
        """Whether G is proven optimal in its class.

        For collinear points the class is all K-Lipschitz generators. For "shortest-walk" it is the
        covering walks: a generator that does not visit every point may have a lower W1.
        """
        return self.kind != "optimised" and self.walk_gap == 0

    @property
    def dwell_times(self) -> np.ndarray | None:
        """The duration of each visit to each point, (n,); None if `kind` is "optimised"."""
        return None if self.atoms is None else self.atoms / np.bincount(self.walk)

    @property
    def solutions(self) -> tuple[OptimalGenerator, OptimalGenerator]:
        """G and u ↦ G(1 − u), which has the same distribution. In one column, G is increasing."""
        return self, replace(self, map=self.map.reverse_latent(), walk=self.walk[::-1])

    def __call__(self, latent: ArrayLike) -> np.ndarray:
        """Evaluate G.

        Args:
            latent: m values in [0, 1], of shape (m, latent_dim), or (m,) if `latent_dim` is 1.

        Returns:
            An (m, d) array.

        Raises:
            BrenierError: If `latent` is not numeric, has another shape or is outside [0, 1].

        Example:
            >>> from brenier import optimal_generator
            >>> optimal_generator([0, 1], lipschitz=2)([0, 0.5, 1]).tolist()
            [[0.0], [0.5], [1.0]]
        """
        try:
            u = np.asarray(latent, dtype=float)
        except (TypeError, ValueError) as error:
            raise BrenierError(f"latent is not an array of numbers: {error}") from error
        if u.ndim < 2 and (self.latent_dim == 1 or u.size == 2):
            u = u.reshape(-1, self.latent_dim)
        if u.ndim != 2 or u.shape[1] != self.latent_dim:
            raise BrenierError(f"latent has shape {u.shape}; expected (m, {self.latent_dim}).")
        if (invalid_values := u[~((u >= 0) & (u <= 1))]).size:
            raise BrenierError(f"latent contains {invalid_values[0]}; give values from 0 to 1.")
        return self.map(u)

    def sample(self, n: int, seed: int | None = None) -> np.ndarray:
        """Evaluate G at uniformly random latent values.

        Args:
            n: The number of rows.
            seed: The random seed. With None, each call gives different rows.

        Returns:
            An (n, d) array.

        Raises:
            BrenierError: If `n` or `seed` is not a non-negative integer, or n × d exceeds 2³¹.

        Example:
            >>> from brenier import optimal_generator
            >>> optimal_generator([[0, 0], [1, 2]]).sample(5, seed=0).shape
            (5, 2)
        """
        require_count("n", n, minimum=0)
        if n > (max_row_count := MAX_SAMPLE_ELEMENT_COUNT // self.points.shape[1]):
            raise BrenierError(
                f"n is {n:,}; the limit is {max_row_count:,} rows ({MAX_SAMPLE_ELEMENT_COUNT:,} "
                "values) in one call. Sample in several calls with different seeds."
            )
        if seed is not None:
            require_count("seed", seed, minimum=0)
        rng, rows = np.random.default_rng(seed), np.empty((n, self.points.shape[1]))
        # Evaluation allocates several times its output, so chunks bound the peak memory.
        for chunk in np.array_split(rows, 1 + rows.size // 2**20):
            chunk[:] = self.map(rng.random((len(chunk), self.latent_dim)))
        return rows

    def to_dict(self) -> dict[str, Any]:
        """Convert the attributes to JSON types.

        Returns:
            Every attribute but `map`, `title` and `solutions`. A float that overflowed is None.

        Example:
            >>> from brenier import optimal_generator
            >>> optimal_generator([3, 0, 1]).to_dict()["walk"]
            [1, 2, 0]
        """
        keys = [key for key in vars(self) if key != "map"]
        keys += ["upper", "upper_label", "proven_optimal", "dwell_times"]
        return {key: _convert_to_json_type(getattr(self, key)) for key in keys}

    def __repr__(self) -> str:
        return f"<{self.title}: n={len(self.points)}, K={self.lipschitz:.6g}, W1={self.w1:.6g}>"

    def __str__(self) -> str:
        n, dim = self.points.shape
        optimality = (
            f"within {self.walk_gap:.2%} of the shortest" if self.walk_gap else "proven shortest"
        )
        fields = {
            "Points": f"{n:,} distinct, dimension {dim}, latent dimension {self.latent_dim}",
            "Lipschitz": f"{self.lipschitz:.6g} (threshold {self.threshold:.6g})",
            "W1": f"{'at most ' if self.kind == 'optimised' else ''}{self.w1:.6g}",
            "Lower bound": f"{self.lower:.6g} ({self.lower_label})",
            "Upper bound": f"{self.upper:.6g} ({self.upper_label})",
            "Walk": _format_values(self.walk, "d"),
            "Walk cost": f"{self.walk_cost:.6g} ({optimality})",
        }
        if self.atoms is not None:
            fields["Atoms"] = f"{_format_values(self.atoms, '.4g')} (total {self.atoms.sum():.4g})"
        lines = [self.title, *(f"  {name:<12} {text}" for name, text in fields.items())]
        if self.lower < self.upper:
            lines.append("Another generator may do better; the best W1 lies between the bounds.")
        return "\n".join(lines)


def _convert_to_json_type(value: Any) -> Any:
    return None if isinstance(value, float) and np.isinf(value) else np.asarray(value).tolist()


def _format_values(values: np.ndarray, format_spec: str, max_count: int = 12) -> str:
    text = " ".join(format(value, format_spec) for value in values[:max_count])
    return text if len(values) <= max_count else f"{text} and {len(values) - max_count:,} more"
