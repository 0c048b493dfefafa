"""``python -m cbr_fast.compat SCRIPT ARGS`` runs an unmodified script with the drop-in extensions."""

import argparse
import runpy
import sys
from pathlib import Path

from cbr_fast.compat import install


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m cbr_fast.compat",
        usage="%(prog)s SCRIPT [ARGS ...]",
        description="Runs a script with nms_1d_cpu, Align1D and boundary_max_pooling_cuda importable, "
        "and with the aliases that NumPy dropped, such as np.float.",
    )
    parser.add_argument("script", metavar="SCRIPT", type=Path, help="a Python file, and then its arguments")
    arguments = sys.argv[1:]
    # torch.distributed.launch puts the script's --local-rank ahead of the script's name.
    has_rank = arguments and arguments[0].startswith(("--local-rank=", "--local_rank="))
    rank = [arguments.pop(0)] if has_rank else []
    script = parser.parse_args(arguments[:1]).script.absolute()
    if not script.is_file():
        parser.error(f"there is no file {script}")

    sys.argv = [str(script), *rank, *arguments[1:]]
    # As under `python SCRIPT`, the script's folder replaces the working folder, except with -I or -P.
    if not sys.flags.safe_path:
        sys.path[0] = str(script.resolve().parent)
    install()
    runpy.run_path(str(script), run_name="__main__")


if __name__ == "__main__":
    main()
