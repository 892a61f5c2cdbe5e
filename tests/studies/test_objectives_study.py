"""The study of every objective on the paper's mixture."""

from functools import partial

from brenier.studies import objectives


def test_objective_has_a_lower_js_than_the_gaussian_baseline(run_cases, monkeypatch):
    monkeypatch.setattr(objectives, "JS_SAMPLE_COUNT", 50_000)
    monkeypatch.setattr(objectives, "fit_for_study", partial(objectives.fit_for_study, steps=300))
    case = {"objective": "mmd", "generator": "free", "effort": "quick"}
    _, findings = run_cases("objectives", [case])
    assert "1 of 1 runs have a lower JS" in findings
