import os
import socket

import pytest

import losswright

# Ranks, which inherit this, talk over the loopback interface alone.
os.environ["GLOO_SOCKET_IFNAME"] = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))


@pytest.fixture
def read(tmp_path):
    """Save text or bytes as table.csv, and read it."""

    def save_and_read(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return losswright.read_table(path, **options)

    return save_and_read


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests, and the commands that they start, leave the user's own cache of vectors alone."""
    os.environ["LOSSWRIGHT_CACHE"] = str(tmp_path_factory.mktemp("cache"))
