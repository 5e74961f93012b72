import pytest

import wavesim


@pytest.fixture
def session():
    with wavesim.simulate("gfx942") as session:
        yield session
