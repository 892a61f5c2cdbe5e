"""Synthesize a table that has a category, counts and a point mass at zero, and evaluate it.

Writes synthetic_table.csv and synthetic_table.png.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import brenier

# Simulated patients. Visits rise with age, and most of those with few visits cost nothing.
rng, row_count = np.random.default_rng(0), 6000
clinic = rng.choice(["city", "coast", "hills"], row_count, p=[0.5, 0.3, 0.2])
age = (18 + 72 * rng.beta(np.where(clinic == "coast", 5, 2), 3)).round()
visits = rng.poisson(np.exp(age / 30 - 1))
cost = (rng.random(row_count) > 0.6**visits) * rng.lognormal(4 + 0.2 * visits, 0.6)
patients = pd.DataFrame({"clinic": clinic, "age": age, "visits": visits, "cost": cost.round(2)})
train, test = patients[:4000], patients[4000:]

# The category, the integer columns and the point mass are all inferred from the rows.
model = brenier.fit(train)
synthetic = model.sample(len(test), seed=0)
synthetic.to_csv("synthetic_table.csv", index=False)
print(synthetic.head(), end="\n\n")


def compute_statistics(table: pd.DataFrame) -> dict[str, float]:
    return {
        "share at the coast": (table.clinic == "coast").mean(),
        "mean age at the coast": table.age[table.clinic == "coast"].mean(),
        "mean visits": table.visits.mean(),
        "share that cost nothing": (table.cost == 0).mean(),
        "share with a cost but no visit": ((table.cost > 0) & (table.visits == 0)).mean(),
        "rank correlation of visits and cost": table.visits.corr(table.cost, method="spearman"),
    }


print(
    pd.DataFrame(
        {"real": compute_statistics(test), "synthetic": compute_statistics(synthetic)}
    ).round(3),
    end="\n\n",
)

# Evaluate on held-out rows. `train` adds a check for memorization. Patients who cost nothing are
# often equal by chance, so compare the fraction of copies with its noise floor.
print(brenier.evaluate(synthetic, test, train=train, columns=["age", "visits", "cost"]))

figure, axes = plt.subplots(1, 3, figsize=(11, 3.2), layout="constrained")
bins = {"age": np.arange(17.5, 92, 3), "visits": np.arange(-0.5, 14), "cost": range(-19, 600, 20)}
for axis, (column, edges) in zip(axes, bins.items(), strict=True):
    axis.hist(test[column], edges, color="0.8", label="real, held out")
    axis.hist(synthetic[column], edges, histtype="step", linewidth=1.5, label="synthetic")
    axis.set(xlabel=column, ylabel="patients")
axes[-1].legend()
figure.savefig("synthetic_table.png", dpi=120)
