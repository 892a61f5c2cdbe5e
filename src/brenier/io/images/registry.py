"""The named data sets: their classes, files, checksums and mirrors."""

from dataclasses import dataclass

SPLITS = ("train", "test")
DEFAULT_SIZE = (32, 32)


@dataclass(frozen=True)
class SplitSpec:
    image_count: int
    first_labels: tuple[int, ...]  # Distinguishes data sets with equal file names.
    checksums: dict[str, str]  # SHA-256 by file name: the images file, then the labels file.


@dataclass(frozen=True)
class DatasetSpec:
    name: str
    credit: str
    classes: tuple[str, ...]  # Slashes separate the synonyms of one class.
    mirrors: tuple[str, ...]
    splits: dict[str, SplitSpec]


MNIST = DatasetSpec(
    "mnist",
    "LeCun and Cortes, CC BY-SA 3.0",
    ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"),
    (
        "https://storage.googleapis.com/cvdf-datasets/mnist/",
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
    ),
    {
        "train": SplitSpec(
            60_000,
            (5, 0, 4, 1, 9, 2, 1, 3),
            {
                "train-images-idx3-ubyte.gz": (
                    "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609"
                ),
                "train-labels-idx1-ubyte.gz": (
                    "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c"
                ),
            },
        ),
        "test": SplitSpec(
            10_000,
            (7, 2, 1, 0, 4, 1, 4, 9),
            {
                "t10k-images-idx3-ubyte.gz": (
                    "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6"
                ),
                "t10k-labels-idx1-ubyte.gz": (
                    "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6"
                ),
            },
        ),
    },
)
FASHION_MNIST = DatasetSpec(
    "fashion-mnist",
    "Zalando, MIT licence",
    (
        "t-shirt/top",
        "trouser",
        "pullover",
        "dress",
        "coat",
        "sandal",
        "shirt",
        "sneaker",
        "bag",
        "ankle-boot",
    ),
    (
        "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/",
        "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
    ),
    {
        "train": SplitSpec(
            60_000,
            (9, 0, 0, 3, 0, 2, 7, 2),
            {
                "train-images-idx3-ubyte.gz": (
                    "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84"
                ),
                "train-labels-idx1-ubyte.gz": (
                    "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845"
                ),
            },
        ),
        "test": SplitSpec(
            10_000,
            (9, 2, 1, 1, 6, 1, 4, 6),
            {
                "t10k-images-idx3-ubyte.gz": (
                    "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073"
                ),
                "t10k-labels-idx1-ubyte.gz": (
                    "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5"
                ),
            },
        ),
    },
)
SMALLNORB = DatasetSpec(
    "smallnorb",
    "LeCun, Huang and Bottou, for research only",
    ("animal", "human", "plane/airplane", "truck", "car"),
    ("https://cs.nyu.edu/~ylclab/data/norb-v1.0-small/",),
    {
        "train": SplitSpec(
            24_300,
            (),
            {
                "smallnorb-5x46789x9x18x6x2x96x96-training-dat.mat.gz": (
                    "5ffd6272a07d32695ee1082a26a41a93a37aab8c28da047f8c34ed348d214873"
                ),
                "smallnorb-5x46789x9x18x6x2x96x96-training-cat.mat.gz": (
                    "2784e542c1922060691090952b6cd6278879a216c90f81476f0f00256d42cdaa"
                ),
            },
        ),
        "test": SplitSpec(
            24_300,
            (),
            {
                "smallnorb-5x01235x9x18x6x2x96x96-testing-dat.mat.gz": (
                    "cf7104eed3e51174d2f65b66d1e5878b9da233b886f161b0d88f4510ba2c7474"
                ),
                "smallnorb-5x01235x9x18x6x2x96x96-testing-cat.mat.gz": (
                    "ecaf6d5bb8c3bc5eab9cf0258f6d2198dd474e016e374836fc097f2e5ff509ff"
                ),
            },
        ),
    },
)
DATASETS = {dataset.name: dataset for dataset in (MNIST, FASHION_MNIST, SMALLNORB)}
