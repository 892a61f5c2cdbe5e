import pytest


@pytest.fixture
def linear_fit(monkeypatch):
    """`brenier.fit` with everything but the training, for tests of the columns' handling."""
    import brenier
    from brenier.fitting import trainer

    monkeypatch.setattr(trainer, "MIN_ROW_COUNT", 10**9)
    return brenier.fit
