"""The packages that only raw video needs."""

from importlib.util import find_spec

from cbr_fast.errors import InputError


def require(package: str) -> None:
    if find_spec(package) is None:
        raise InputError(
            f"Reading videos needs the package '{package}', which comes with the video extra: "
            'pip install "cbr-fast[video]", or pip install ".[video]" in a checkout.'
        )
