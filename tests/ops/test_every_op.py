"""What holds for every op: dtypes, layouts, empty input, errors, and life inside torch."""

import subprocess
import sys

import pytest
import torch
from op_calls import CALLS, clean_arguments
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from cbr_fast import ops
from cbr_fast.ops import _native
from cbr_fast.ops.move_windows import move_windows
from cbr_fast.ops.sliding_windows import Span, sliding_windows
from cbr_fast.ops.standardise import standardise

every_op = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


@every_op
@pytest.mark.parametrize(
    "dtype", [torch.float16, torch.bfloat16, torch.float64, torch.int64, torch.int8], ids=str
)
def test_any_dtype_gives_the_float32_answer(device, call, dtype):
    arguments = clean_arguments(device)
    tolerance = torch.finfo(dtype).eps if dtype in (torch.float16, torch.bfloat16) else 1e-5
    result = call(*(tensor.to(dtype) for tensor in arguments))
    assert_close(result, call(*arguments), check_dtype=False, atol=1e-5, rtol=tolerance)


@every_op
@pytest.mark.parametrize("layout", ["strided", "unaligned"])
def test_any_layout_gives_the_same_answer(device, call, layout):
    def rearrange(tensor):
        if layout == "strided":
            return torch.stack([tensor, tensor + 1], dim=-1)[..., 0]
        return torch.cat([tensor.new_zeros(1), tensor.flatten()])[1:].view(tensor.shape)

    arguments = clean_arguments(device)
    assert_close(call(*map(rearrange, arguments)), call(*arguments), atol=0, rtol=0)


@every_op
def test_no_segments_give_no_rows(device, call):
    features, segments, scores, others = clean_arguments(device)
    result = call(features, segments[:0], scores[:0], others[:0])
    assert all(len(part) == 0 for part in (result if isinstance(result, tuple) else [result]))


@pytest.mark.parametrize("name", ["segment_mean", "window_pool", "roi_align", "segment_max"])
@pytest.mark.parametrize("shape", [(0, 4), (7, 0)])
def test_no_features_give_zeros(device, name, shape):
    features = torch.ones(shape, device=device, requires_grad=True)
    pooled = CALLS[name](features, *clean_arguments(device)[1:])
    pooled.sum().backward()
    assert len(pooled) == 12 and not pooled.any()
    assert features.grad.shape == shape


@every_op
def test_autocast_changes_nothing(device, call):
    arguments = clean_arguments(device)
    arguments[0] /= 7
    with torch.autocast(device.type, dtype=torch.bfloat16):
        result = call(*arguments)
    assert_close(result, call(*arguments), atol=0, rtol=0)


class RecordCalls(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, op, types, arguments=(), options=None):
        if op.namespace == "cbr_fast":
            self.calls.append((op, arguments))
        return op(*arguments, **(options or {}))


@pytest.fixture(params=["cpu", "gpu"])
def real_device(request):
    return request.getfixturevalue("gpu") if request.param == "gpu" else torch.device("cpu")


def with_gradients(call, *arguments):
    results = call(*arguments)
    if isinstance(results, tuple) or not results.requires_grad:
        return results
    return results, torch.autograd.grad(results.square().sum(), arguments, materialize_grads=True)


def detector_steps(features, segments, scores, others):
    offsets = torch.tensor([0, len(features)], device=features.device)
    units = standardise(
        features, features[0].detach(), features[1].detach(), 6, offsets, offsets // 2, len(features) // 2, 2
    )
    bounds, _, limits = sliding_windows([(2, 1), (7, 2.5)], [Span(len(features))], 9, features.device)
    return units, move_windows(bounds, limits, features[0, :3].detach().expand(len(bounds), 3), 1, "lengths")


@pytest.mark.parametrize(("count", "width"), [(12, 5), (150, 8)])
def test_each_kernel_once(device, count, width):
    def run_all(target):
        arguments = [tensor.requires_grad_() for tensor in clean_arguments(target, count, 100, width)]
        return [with_gradients(call, *arguments) for call in (*CALLS.values(), detector_steps)]

    found = run_all(device)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_native, "uses_cuda_kernels", lambda device: False)
        assert_close(found, run_all("cpu"), check_device=False, atol=1e-3, rtol=1e-4)


@every_op
def test_opcheck(real_device, call):
    with RecordCalls() as record:
        with_gradients(call, *(tensor.requires_grad_() for tensor in clean_arguments(real_device)))
    assert record.calls
    for op, (first, *rest) in record.calls:
        rest = [value.detach() if torch.is_tensor(value) else value for value in rest]
        torch.library.opcheck(op, (first.detach().requires_grad_(), *rest))


@pytest.mark.slow
def test_all_ops_compile_into_one_graph(real_device):
    def run_all(*arguments):
        return [call(*arguments) for call in CALLS.values()]

    compiled = torch.compile(run_all, fullgraph=True, dynamic=True)
    for size in (12, 17):
        arguments = clean_arguments(real_device, count=size, rows=3 * size + 1)
        features = arguments[0].requires_grad_()
        results = compiled(*arguments), run_all(*arguments)
        assert_close(*results)
        assert_close(
            *(torch.autograd.grad(sum(r.sum() for r in rs if torch.is_tensor(r)), features) for rs in results)
        )


@pytest.mark.parametrize("name", ["nms", "soft_nms"])
def test_ops_compile_with_graph_breaks_too(name):
    compiled = torch.compile(CALLS[name], backend="eager")
    for count in (12, 17, 30):
        arguments = clean_arguments("cpu", count)
        assert_close(compiled(*arguments), CALLS[name](*arguments))


def test_a_forward_derivative_is_refused_and_not_zero():
    features, segments, *_ = clean_arguments("cpu")
    with pytest.raises(NotImplementedError, match="forward-mode"):
        torch.func.jvp(lambda rows: ops.segment_mean(rows, segments), (features,), (features,))


@every_op
def test_bad_shapes_and_dtypes_are_named(call):
    features, segments, scores, others = clean_arguments("cpu")
    with pytest.raises(ValueError, match=r"must have shape \(N, 2\), got \(12, 3\)"):
        call(features, torch.zeros(12, 3), scores, others)
    with pytest.raises(TypeError, match=r"real numbers, got torch\.complex64"):
        call(features, segments.to(torch.complex64), scores, others)


FEATURES, SEGMENTS, SCORES, _ = clean_arguments("cpu")
VIDEOS = torch.zeros(12, dtype=torch.int64)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ops.segment_mean(FEATURES[0], SEGMENTS), r"features must have shape \(T, D\), got \(4,\)"),
        (lambda: ops.window_pool(FEATURES, SEGMENTS, -1), "context must be 0 or more"),
        (lambda: ops.region_pool(FEATURES, SEGMENTS, []), "regions must be"),
        (lambda: ops.segment_mean(FEATURES, SEGMENTS, videos=VIDEOS), "needs both"),
        (
            lambda: ops.segment_max(FEATURES, SEGMENTS, videos=VIDEOS, offsets=torch.tensor([0, 41])),
            "rows, 40",
        ),
        (lambda: ops.prefix_sums(FEATURES, torch.tensor([0, 30, 20, 40])), "offsets must rise"),
        (lambda: ops.segment_mean(ops.PrefixTable(FEATURES, FEATURES, None), SEGMENTS), "prefix table must"),
        (lambda: ops.roi_align(FEATURES, SEGMENTS, 0), "bins must be 1 or more, got 0"),
        (lambda: ops.nms(SEGMENTS, SCORES[1:], 0.5), r"scores must have shape \(12,\), got \(11,\)"),
        (lambda: ops.nms(SEGMENTS, SCORES, 0.5, groups=SCORES), "groups must hold integers"),
        (lambda: ops.nms(SEGMENTS, SCORES, 0.5, max_keep=-1), "0 or more, got -1"),
        (lambda: ops.soft_nms(SEGMENTS, SCORES, sigma=0), "sigma must be positive"),
        (lambda: ops.soft_nms(SEGMENTS, SCORES, method="cubic"), "got 'cubic'"),
        (lambda: _native.launch("pairwise_tiou", SEGMENTS, SEGMENTS.to("meta"), SEGMENTS), "cpu and meta"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_a_build_without_cuda_says_how_to_rebuild(monkeypatch):
    monkeypatch.setattr(_native._C, "CUDA_BUILD", None)
    with pytest.raises(RuntimeError, match="CBR_CUDA=ON"):
        _native.uses_cuda_kernels(torch.device("cuda"))


def test_importing_the_ops_loads_nothing_else_heavy():
    code = (
        "import sys, torch; before = set(sys.modules); import cbr_fast.ops; print(*set(sys.modules) - before)"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    packages = {name.split(".")[0] for name in loaded.split()}
    assert packages - sys.stdlib_module_names <= {"cbr_fast", "torch"}
    assert "torch._dynamo" not in loaded


@every_op
def test_mixed_devices_are_named(gpu, call):
    features, segments, scores, others = clean_arguments(gpu)
    with pytest.raises(ValueError, match="one device"):
        call(features, segments.cpu(), scores, others)


@every_op
def test_the_current_stream_is_used(gpu, call):
    arguments = clean_arguments(gpu)
    expected, late = call(*arguments), [torch.zeros_like(tensor) for tensor in arguments]
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)  # a kernel on another stream would run now, and read zeros
        result = call(*(target.copy_(tensor) for target, tensor in zip(late, arguments, strict=True)))
    torch.cuda.synchronize()
    assert_close(result, expected)


@pytest.mark.parametrize("name", [name for name in CALLS if name not in ("nms", "soft_nms", "segment_vote")])
def test_pooling_and_matching_can_be_captured_in_a_graph(gpu, name):
    arguments = clean_arguments(gpu)
    CALLS[name](*arguments)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):  # fails on any synchronisation with the host
        result = CALLS[name](*arguments)
    arguments[1] += 1
    graph.replay()
    assert_close(result, CALLS[name](*arguments))
