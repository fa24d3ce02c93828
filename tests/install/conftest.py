"""`make test-install` runs these tests, after `make package`."""

import pytest
from caravan_program import ROOT, Caravan
from installations import Trial
from tiny_models import write_model


@pytest.fixture(scope="session")
def trial(tmp_path_factory: pytest.TempPathFactory) -> Trial:
    model = write_model(tmp_path_factory.mktemp("model"), tokenizer=True)
    built = Caravan([str(ROOT / "build/caravan")])
    return Trial(model, built.json(*Trial(model, None).arguments(model)))
