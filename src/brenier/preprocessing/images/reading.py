"""Reads images as samples of one schema."""

from typing import Any

from brenier.errors import BrenierError
from brenier.io.images import load_images
from brenier.preprocessing.images.schema import ImageSchema
from brenier.preprocessing.sample import ReadOptions, Sample


def read_image_samples(options: ReadOptions, inputs: dict[str, tuple[Any, Any]]) -> list[Sample]:
    """Read each input in the size and pixel range of the first."""
    selections = (options.columns, options.given, options.exclude, options.categories)
    if any(selection is not None for selection in selections):
        raise BrenierError("Images have no columns to choose or to give; leave those options out.")
    samples: list[Sample] = []
    schemas = []
    for input_role, (data, weights) in inputs.items():
        images = load_images(data)
        input_name = repr(data) if isinstance(data, str) else f"the {input_role}"
        schemas.append(ImageSchema.infer(images, input_name))  # This validates every input.
        sample = Sample(schemas[0].read_rows(images, input_name), schemas[0])
        samples.append(sample.apply_weights(weights, input_name))
    return samples


def read_image_sample(schema: ImageSchema, input_role: str, data: Any, weights: Any) -> Sample:
    """Read one input in the size and pixel range of `schema`."""
    images, input_name = load_images(data), f"the {input_role}"
    ImageSchema.infer(images, input_name)  # This validates the pixels.
    return Sample(schema.read_rows(images, input_name), schema).apply_weights(weights, input_name)
