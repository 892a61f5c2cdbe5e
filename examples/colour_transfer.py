"""Give each of two photographs the other's colours, with one map and its inverse.

Writes colour_transfer.png. The photographs come with scikit-learn, under CC BY 2.0
(https://creativecommons.org/licenses/by/2.0/). It credits danielbuechele, and links to:

    china.jpg   https://www.flickr.com/photos/danielbuechele/6061409035
    flower.jpg  https://www.flickr.com/photos/vultilion/6056698931
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_sample_image

import brenier

# Each pixel is a row of red, green and blue. Every third pixel each way is plenty.
photos = [load_sample_image(name)[::3, ::3] for name in ("china.jpg", "flower.jpg")]
china, flower = (photo.reshape(-1, 3).astype(float) for photo in photos)

model = brenier.fit(flower, source=china, effort="quick")
recolored_china = model.transport(china).clip(0, 255)
recolored_flower = model.inverse(flower).clip(0, 255)

# The noise floor is what two samples of the same colours would score.
pixel_indices = np.random.default_rng(0).choice(len(china), 1000, replace=False)
print("W2 between the colours of 1,000 pixels, in levels out of 255")
for label, a, b in [
    ("china to flower, before", china, flower),
    ("recoloured china to flower", recolored_china, flower),
    ("recoloured flower to china", recolored_flower, china),
]:
    distance = brenier.wasserstein(a[pixel_indices], b[pixel_indices], p=2)
    print(f"{label:<28}{distance.value:6.1f}   floor {distance.floor:.1f}")

panels = {
    "china": china,
    "flower": flower,
    "china in the flower's colours": recolored_china,
    "flower in china's colours": recolored_flower,
}
figure, axes = plt.subplots(2, 2, figsize=(9, 6.8), layout="constrained")
for axis, (title, pixels) in zip(axes.flat, panels.items(), strict=True):
    axis.imshow(pixels.reshape(photos[0].shape) / 255)
    axis.set_title(title)
    axis.set_axis_off()
credit = "Photographs: danielbuechele and vultilion on Flickr, CC BY 2.0. Lower row recoloured."
figure.supxlabel(credit, fontsize="small")
figure.savefig("colour_transfer.png", dpi=100)
