"""Score readings for anomalies, and draw regions that contain a stated fraction of the normal ones.

Writes anomalies.png.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.covariance import EmpiricalCovariance
from sklearn.metrics import roc_auc_score

import brenier

rng = np.random.default_rng(0)


def simulate_readings(n: int) -> pd.DataFrame:
    """Simulate a pump whose efficiency peaks at its design flow."""
    flow = rng.normal(50, 10, n)
    efficiency = 80 - 0.03 * (flow - 50) ** 2 + rng.normal(0, 1.5, n)
    return pd.DataFrame({"flow": flow, "efficiency": efficiency})


train, calibration, normal = map(simulate_readings, (4000, 2000, 5000))
# A faulty pump loses six points of efficiency: a usual value, but not at that flow.
faulty = simulate_readings(100) - [0, 6]

model = brenier.fit(train)

# An anomaly is a row of low density.
rows = pd.concat([normal, faulty])
is_faulty = np.arange(len(rows)) >= len(normal)
scores = {
    "-log_prob": -model.log_prob(rows),
    "Mahalanobis distance": EmpiricalCovariance().fit(train).mahalanobis(rows),
}
for name, score in scores.items():
    print(f"AUC for finding faults by {name}: {roc_auc_score(is_faulty, score):.3f}")

# The 20th lowest of 2,000 held-out densities is a threshold with a false-alarm rate of 1%.
threshold = np.sort(model.log_prob(calibration))[19]
is_alarm = scores["-log_prob"].to_numpy() > -threshold
recall, false_alarm_rate = is_alarm[is_faulty].mean(), is_alarm[~is_faulty].mean()
print(f"Alarms: {recall:.1%} of faulty, {false_alarm_rate:.1%} of normal")

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.4), sharey=True, layout="constrained")
for axis in (left, right):
    axis.scatter(normal.flow, normal.efficiency, s=3, color="0.7", label="normal")
    axis.set(xlabel="flow (litres per second)")
left.scatter(faulty.flow, faulty.efficiency, s=14, color="C3", marker="x", label="faulty")
left.scatter(rows.flow[is_alarm], rows.efficiency[is_alarm], s=50, fc="none", ec="k", label="alarm")

# A region is a range of quantiles in several columns: it says how far out a row is. It can span
# a low-density gap, such as the one that these faults lie in, so look for faults by density.
# Once calibrated, it holds a new row with at least the stated probability, however good the
# model is. That is over calibration sets; any one of them lands a little to either side.
print("\nlevel   new normal rows inside")
for level in (0.5, 0.9, 0.99):
    region = model.region(level, calibration)
    print(f"{level:5.0%}{region.contains(normal).mean():25.1%}")
    boundary = region.contour(250)
    right.plot(boundary.flow, boundary.efficiency, label=f"{level:.0%} region")

left.set(title="Low density", ylabel="efficiency (%)")
right.set(title="Calibrated regions")
left.legend()
right.legend()
figure.savefig("anomalies.png", dpi=120)
