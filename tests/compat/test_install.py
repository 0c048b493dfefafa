import os
import socket
import subprocess
import sys
import types
from pathlib import Path

import pytest

from cbr_fast import compat
from cbr_fast.compat.__main__ import main

NAMES = ("nms_1d_cpu", "Align1D", "boundary_max_pooling_cuda")

WORKERS = """
import importlib.util, multiprocessing, subprocess, sys

def report(queue):
    queue.put(importlib.util.find_spec("nms_1d_cpu").origin)

if __name__ == "__main__":
    {prelude}
    ours = importlib.util.find_spec("nms_1d_cpu").origin
    for method in multiprocessing.get_all_start_methods():
        context = multiprocessing.get_context(method)
        queue = context.Queue()
        worker = context.Process(target=report, args=(queue,))
        worker.start()
        assert queue.get(timeout=120) == ours, method
        worker.join()
    finder = "import importlib.util as u; print(u.find_spec('Align1D').origin)"
    print(subprocess.check_output([sys.executable, "-c", finder], text=True))
"""

OLD_NUMPY = """
import multiprocessing, joblib
import numpy as np

def old_code(_):
    counts = np.cumsum([True, True]).astype(np.float).astype(np.int)
    return float(np.trapz(counts) * np.product(counts)), bool(np.isnan(np.NaN)), np.NINF < np.Inf

if __name__ == "__main__":
    {prelude}
    results = [old_code(0), *joblib.Parallel(n_jobs=2)(joblib.delayed(old_code)(n) for n in range(2))]
    for method in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context(method).Pool(1) as pool:
            results += pool.map(old_code, [0])
    print(set(results))
"""

BOTH_WAYS = pytest.mark.parametrize(
    ("launcher", "prelude"),
    [((), "import cbr_fast.compat; cbr_fast.compat.install()"), (("-m", "cbr_fast.compat"), "pass")],
)


def python(*arguments, cwd):
    done = subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def restored_interpreter(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("PYTHONPATH", "elsewhere")
    monkeypatch.setattr(compat, "restore_numpy_aliases", lambda: None)  # they would outlast the test
    before = {name: sys.modules.pop(name) for name in NAMES if name in sys.modules}
    yield
    for name in NAMES:
        sys.modules.pop(name, None)
    sys.modules.update(before)


def test_only_install_shadows_a_module_and_it_needs_no_torch(tmp_path):
    (tmp_path / "nms_1d_cpu.py").write_text("raise ImportError('undefined symbol')")
    script = """
import importlib.util, sys
import cbr_fast.compat
assert "cbr_fast" not in importlib.util.find_spec("nms_1d_cpu").origin.split("/")
cbr_fast.compat.install()
assert "torch" not in sys.modules and "numpy" not in sys.modules
import nms_1d_cpu, Align1D, boundary_max_pooling_cuda, torch
print(nms_1d_cpu.nms(torch.tensor([[0., 10], [1, 11], [20, 30]]), torch.tensor([.9, .8, .7]), 0.5).tolist())
"""
    assert python("-c", script, cwd=tmp_path).strip() == "[0, 2]"


@BOTH_WAYS
def test_workers_and_child_processes_get_the_modules(tmp_path, launcher, prelude):
    (tmp_path / "job.py").write_text(WORKERS.format(prelude=prelude))
    found = python(*launcher, "job.py", cwd=tmp_path)
    assert Path(found.strip()).parts[-3:] == ("compat", "extensions", "Align1D.py")


@BOTH_WAYS
def test_numpys_dropped_aliases_work_in_the_script_and_its_workers(tmp_path, launcher, prelude):
    pytest.importorskip("joblib")
    (tmp_path / "job.py").write_text(OLD_NUMPY.format(prelude=prelude))
    assert python(*launcher, "job.py", cwd=tmp_path).strip() == "{(3.0, True, True)}"


def test_a_child_process_still_runs_the_users_sitecustomize(tmp_path, monkeypatch):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text("OWNER = 'user'")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.getenv("PYTHONPATH") and os.pathsep)
    child = "import numpy, sitecustomize; print(sitecustomize.OWNER, numpy.float(1))"
    job = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"
    (tmp_path / "job.py").write_text(job)
    assert python("-m", "cbr_fast.compat", "job.py", cwd=tmp_path).strip() == "user 1.0"


@pytest.mark.slow
def test_runs_under_torchrun(tmp_path):
    (tmp_path / "job.py").write_text(
        "import importlib.util, os, pathlib, sys\n"
        "origin = importlib.util.find_spec('Align1D').origin\n"
        "pathlib.Path('rank' + os.environ['RANK']).write_text(f'{sys.argv[1:]} {origin}')\n"
    )
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    torchrun = [
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    python("-m", *torchrun, "-m", "cbr_fast.compat", "job.py", "a.yaml", "--seed=3", cwd=tmp_path)
    for rank in (0, 1):
        written = (tmp_path / f"rank{rank}").read_text()
        assert written.startswith("['a.yaml', '--seed=3']") and "cbr_fast" in written


@pytest.mark.usefixtures("restored_interpreter")
class TestInProcess:
    def test_installing_twice_changes_nothing(self, caplog):
        compat.install()
        module, path, environment = __import__("nms_1d_cpu"), list(sys.path), os.environ["PYTHONPATH"]
        compat.install()
        assert (sys.modules["nms_1d_cpu"], sys.path, os.environ["PYTHONPATH"]) == (module, path, environment)
        assert environment.split(os.pathsep)[1:] == ["elsewhere"] and not caplog.text

    def test_a_module_imported_earlier_is_named(self, caplog):
        sys.modules["Align1D"] = types.ModuleType("Align1D")
        compat.install()
        assert callable(__import__("Align1D").forward) and "Align1D before" in caplog.text

    @pytest.mark.parametrize("rank", [[], ["--local-rank=1"]])
    def test_the_script_sees_its_arguments_and_folder_and_sets_the_status(
        self, tmp_path, monkeypatch, capsys, rank
    ):
        script = tmp_path / "job.py"
        script.write_text("import sys; print(__name__, sys.argv[1:], sys.path[1]); sys.exit(7)")
        monkeypatch.setattr(sys, "argv", ["compat", *rank, str(script), "-h", "--", "a b"])
        with pytest.raises(SystemExit, match="7"):
            main()
        assert capsys.readouterr().out == f"__main__ {[*rank, '-h', '--', 'a b']} {tmp_path.resolve()}\n"

    @pytest.mark.parametrize(
        ("arguments", "message"), [([], "required: SCRIPT"), (["absent.py"], "absent.py")]
    )
    def test_a_missing_script_is_a_usage_error(self, monkeypatch, capsys, arguments, message):
        monkeypatch.setattr(sys, "argv", ["compat", *arguments])
        with pytest.raises(SystemExit, match="2"):
            main()
        assert message in capsys.readouterr().err
