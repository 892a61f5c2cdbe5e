"""Predict how each cell responds to a drug, at a dose that was never measured.

Measuring a cell destroys it, so control and treated cells are never paired. Optimal transport
pairs them by the least movement. That is an assumption: it holds in this simulation, and
unpaired data cannot test it. Writes dose_response.png.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import brenier

rng = np.random.default_rng(0)
markers = ["receptor", "growth"]


def simulate_cells(n: int) -> pd.DataFrame:
    """Simulate control cells from two donors. Half are rich in the drug's receptor."""
    donor = rng.choice(["A", "B"], n)
    receptor = rng.choice([-1.5, 1.5], n) + rng.normal(0, 0.6, n)
    growth = 0.5 * (donor == "B") + rng.normal(0, 0.6, n)
    return pd.DataFrame({"donor": donor, "receptor": receptor, "growth": growth})


def apply_treatment(control: pd.DataFrame, dose: float) -> pd.DataFrame:
    """Apply the true response, which the model never sees. It grows with the receptor."""
    effect = 1.5 * dose / (dose + 3) / (1 + np.exp(control.growth - 2 * control.receptor))
    return control.assign(receptor=control.receptor + 2 * effect, growth=control.growth - effect)


control = simulate_cells(4000)
treated = pd.concat(
    [apply_treatment(simulate_cells(1500), dose).assign(dose=dose) for dose in (0.5, 1, 2, 4, 6)]
)

# One model for all doses and donors. The controls have no dose, so they are the source for every
# dose. They do have a donor, so each cell moves only onto treated cells of its own donor.
model = brenier.fit(treated, source=control, given=["dose", "donor"])

test_cells, doses = simulate_cells(1000), {1: "measured", 3: "never measured", 6: "measured"}
figure, axes = plt.subplots(1, 3, figsize=(12, 3.4), sharex=True, sharey=True, layout="constrained")
print("Root mean square error in each cell's response")
print("dose   brenier   mean shift   no change")
for axis, (dose, dose_label) in zip(axes, doses.items(), strict=True):
    predicted, expected = (
        model.transport(test_cells, given={"dose": dose}),
        apply_treatment(test_cells, dose),
    )
    response = expected[markers] - test_cells[markers]
    residuals = predicted[markers] - expected[markers], response - response.mean(), response
    errors = [np.sqrt((residual**2).sum(axis=1).mean()) for residual in residuals]
    print(f"{dose:4}{errors[0]:10.3f}{errors[1]:13.3f}{errors[2]:12.3f}   {dose_label}")

    axis.scatter(test_cells.receptor, test_cells.growth, s=4, color="0.8", label="control")
    axis.scatter(expected.receptor, expected.growth, s=4, color="C1", label="treated, true")
    axis.scatter(predicted.receptor, predicted.growth, s=2, color="C0", label="treated, predicted")
    axis.set(title=f"dose {dose}, {dose_label}", xlabel="receptor")
axes[0].set(ylabel="growth")
axes[0].legend(markerscale=3, loc="upper right")
figure.savefig("dose_response.png", dpi=120)
