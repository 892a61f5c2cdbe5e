"""The experiments of the paper and the slides. `runner.run_study` runs one by name."""

# Each study's "module.attribute" and description, so that listing them imports no module.
STUDIES = {
    "mixture": (
        "paper_mixture.MIXTURE",
        "The paper's Figure 1: four penalty weights on seven modes.",
    ),
    "sensitivity": (
        "paper_mixture.SENSITIVITY",
        "The paper's preset against kappa, cube and loss.",
    ),
    "penalty": ("paper_mixture.PENALTY", "Non-convex fraction against gamma and the pair count."),
    "images": ("images.IMAGES", "The paper's Figure 3, with numbers, beside the default."),
    "images-untuned": ("images.UNTUNED", "The same on two classes that chose no default."),
    "image-convexity": (
        "images.IMAGE_CONVEXITY",
        "The paper's Figure 4, with the Hessian beside it.",
    ),
    "image-collapse": ("images.IMAGE_COLLAPSE", "Diversity with and without the penalty, by seed."),
    "norb": ("images.NORB", "Its Figure 6: toy trucks."),
    "norb-convexity": ("images.NORB_CONVEXITY", "Its Figure 7, with the Hessian beside it."),
    "boots": ("images.BOOTS", "Figure 6's methods on ankle boots, in place of smallNORB."),
    "boots-convexity": ("images.BOOTS_CONVEXITY", "Figure 7 on ankle boots."),
    "digits": ("images.DIGITS", "The default on all ten digits."),
    "image-critic": ("images.IMAGE_CRITIC", "A convolutional critic against batch W1."),
    "objectives": ("objectives.OBJECTIVES", "Every objective, with a potential and without."),
    "ipm": ("ipm.IPM", "The neural IPM against W1, by depth and number of components."),
    "ipm-rate": ("ipm.IPM_RATE", "The neural IPM of a sample against its size."),
    "critic-gap": ("ipm.CRITIC_GAP", "T_P, the largest W1 minus IPM, against critic depth."),
    "depth": ("depth.DEPTH", "WGANs over generator and critic depths, and mode collapse."),
    "few-shot": ("few_shot.FEW_SHOT", "WGANs on five points against the optimal generator."),
    "latent": ("few_shot.LATENT", "Few-shot WGANs in latent dimensions 1 and 2."),
    "memorisation": ("few_shot.MEMORIZATION", "Mass on the training points, and the simplex."),
    "k-means": ("kmeans.KMEANS", "W1 prefers centroids, even the mean, to real samples."),
    "k-means-images": ("kmeans.KMEANS_IMAGES", "The same on MNIST and Fashion-MNIST."),
    "errors": ("error_decomposition.ERRORS", "The paper's and the slides' error decompositions."),
    "consistency": (
        "consistency.CONSISTENCY",
        "Error against the sample size and the capacity.",
    ),
    "map-error": ("consistency.MAP_ERROR", "Distance to the true Brenier map against n."),
}
