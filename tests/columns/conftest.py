import pytest

from tests.pretrained import tiny_vision_model


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return str(tiny_vision_model(tmp_path_factory.mktemp("encoders") / "tiny"))
