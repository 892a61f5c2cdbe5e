"""Rare words that resemble a category, and identifiers in less common forms."""

import numpy as np
import pandas as pd
import pytest

from brenier.preprocessing.reading import read_samples
from brenier.preprocessing.sample import ReadOptions
from brenier.preprocessing.spelling import correct_typo


def infer_column_type(values, name="value"):
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(size=len(values)), name: values})
    (sample,) = read_samples(ReadOptions(infers_categories=True), {"data": (frame, None)})
    return sample.schema.to_dict()["types"][name]


@pytest.mark.parametrize("typo", ["Nromal", "Norml", "Normall", "Mormal", "ormal", "normla"])
def test_one_typing_error_is_corrected(typo):
    assert correct_typo(typo, ["Normal", "High", None]) == "Normal"


@pytest.mark.parametrize(
    ("word", "category"),
    [
        ("Abnormal", "Normal"),
        ("Female", "Male"),
        ("Decrease", "Increase"),
        ("Hypotension", "Hypertension"),
        ("Asymptomatic", "Symptomatic"),
        ("Austria", "Australia"),
        ("Grade F", "Grade A"),
        ("Stage III", "Stage II"),
        ("Ward 12", "Ward 13"),
    ],
)
def test_a_similar_word_is_not_a_typo(word, category):
    assert correct_typo(word, [category]) is None
    assert correct_typo(category, [word]) is None


@pytest.mark.parametrize("pattern", ["004917155501{:02}", "1{:02}-45-6789", "user{}@пример.рф"])
def test_repeated_contact_details_are_identifiers(pattern):
    assert "identifier" in infer_column_type([pattern.format(k) for k in range(8)] * 20)


def test_integer_phone_numbers_are_identifiers_under_a_matching_name():
    numbers = np.tile(np.random.default_rng(0).integers(4e9, 5e9, 8), 20)
    assert infer_column_type(numbers, "mobile") == "identifier"
    assert infer_column_type(numbers % 2, "mobile") != "identifier"


def test_serial_numbers_in_a_categorical_dtype_are_identifiers():
    serials = np.random.default_rng(0).integers(1e7, 9e7, 30)
    assert "identifier" in infer_column_type(pd.Categorical(np.tile(serials, 10)))
    assert infer_column_type(pd.Categorical(np.tile(serials[:4], 10))).startswith("category: ")


@pytest.mark.parametrize("pattern", ["SN-4FA3B7{:02X}", "10.1.{}.7"])
def test_many_hexadecimal_serials_or_ip_addresses_are_identifiers(pattern):
    assert "identifier" in infer_column_type([pattern.format(k) for k in range(30)] * 10)
