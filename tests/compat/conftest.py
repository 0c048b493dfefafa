import json

import pytest


@pytest.fixture
def json_file(tmp_path):
    def write(name, **document):
        path = tmp_path / name
        path.write_text(json.dumps(document))
        return path

    return write
