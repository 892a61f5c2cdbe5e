from dataclasses import replace

import pytest

from brenier.studies import runner


@pytest.fixture(scope="session")
def study_directory(tmp_path_factory):
    """One output directory, so that studies with a common case measure it once."""
    return tmp_path_factory.mktemp("studies")


@pytest.fixture
def run_cases(monkeypatch, study_directory):
    """Run a study, figure included, on the given cases; return their results and the findings."""
    load_study = runner.load_study

    def run(name, cases):
        study = replace(load_study(name), create_cases=lambda quick: cases)
        published_settings = [set(case) for case in load_study(name).create_cases(False)]
        assert all(set(case) in published_settings for case in cases)
        monkeypatch.setattr(runner, "load_study", lambda name: study)
        summary = runner.run_study(name, study_directory)
        return summary["cases"], "\n".join(summary["findings"])

    return run
