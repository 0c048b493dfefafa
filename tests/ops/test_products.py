"""The matrix product and the stem's convolutions, against torch's own."""

import itertools

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from cbr_fast.ops.convolve import convolve, tap_shifts
from cbr_fast.ops.linear import linear


def whole_numbers(*shape, dtype=torch.float32):
    """Their sums are exact, in whatever order they are taken."""
    return torch.randint(-3, 4, shape).to(dtype)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_linear_at_every_edge_of_its_tiles(device, dtype):
    torch.manual_seed(0)
    shapes = [*itertools.product([0, 1, 6, 55], [0, 1, 67], [1, 16, 33]), (101, 2500, 70), (1000, 64, 1100)]
    for rows, depth, columns in shapes:
        given = [
            whole_numbers(*shape, dtype=dtype) for shape in [(rows, depth), (columns, depth), (columns,)]
        ]
        assert linear(*(part.to(device) for part in given)).cpu().equal(functional.linear(*given))


def test_linear_keeps_leading_axes_and_confines_nan_to_its_row(device):
    inputs, weight, bias = whole_numbers(5, 3, 9).transpose(0, 1), whole_numbers(9, 4).T, whole_numbers(4)
    inputs[1, 2, 3] = torch.nan
    found = linear(inputs.to(device), weight.to(device), bias.to(device))
    assert_close(found.cpu(), functional.linear(inputs, weight, bias), equal_nan=True)


def reference_convolve(units, offsets, layers, gains):
    videos = []
    for video, rows in enumerate(units.split(offsets.diff().tolist())):
        for index, (dilation, weight, bias) in enumerate(layers if len(rows) else []):
            padded = functional.pad(rows.T[None], (dilation, dilation), mode="replicate")
            kernel = weight.unflatten(1, (3, -1)).transpose(1, 2)
            change = functional.conv1d(padded, kernel, bias, dilation=dilation)[0].T.relu()
            rows = rows + change * (1 if gains is None else gains[index, video])
        videos.append(rows)
    return torch.cat(videos)


def stem_problem(lengths, width, dilations, dropout, device):
    """Ours and the reference, as functions of the units and of the layers' weights and biases."""
    torch.manual_seed(0)
    offsets, shifts = torch.tensor([0, *lengths]).cumsum(0).to(device), tap_shifts(dilations).to(device)
    shapes = [(sum(lengths), width), *[(width, 3 * width), (width,)] * len(dilations)]
    inputs = [
        (torch.randn(shape).double() / shape[-1] ** 0.5).to(device).requires_grad_() for shape in shapes
    ]
    gains = torch.randint(3, (len(dilations), len(lengths), width)).double().to(device) if dropout else None

    def layers(parts):
        return list(zip(dilations, parts[::2], parts[1::2], strict=True))

    return (
        lambda units, *parts: convolve(units, offsets, layers(parts), shifts, gains),
        lambda units, *parts: reference_convolve(units, offsets, layers(parts), gains),
        inputs,
    )


@pytest.mark.parametrize("dropout", [False, True])
@pytest.mark.parametrize("width", [1, 7, 64])
@pytest.mark.parametrize("lengths", [[1], [300], [0, 2, 1, 0, 140, 9, 0]])
def test_convolutions_and_their_gradients(device, lengths, width, dropout):
    ours, reference, inputs = stem_problem(lengths, width, [1, 9, 200], dropout, device)
    wanted = reference(*inputs)
    gradient = torch.randn_like(wanted)
    gradients = torch.autograd.grad(wanted, inputs, gradient)
    assert_close(ours(*inputs), wanted)
    assert_close(torch.autograd.grad(ours(*inputs), inputs, gradient), gradients)
    with torch.no_grad():
        assert_close(ours(*inputs), wanted)


def test_convolutions_in_float32(device):
    torch.manual_seed(0)
    units, weight, bias = (
        whole_numbers(*s).to(device).requires_grad_() for s in [(500, 96), (96, 288), (96,)]
    )
    offsets, layers = torch.tensor([0, 77, 500], device=device), [(27, weight, bias)]
    found = convolve(units, offsets, layers, tap_shifts([27]).to(device))
    wanted = reference_convolve(units.double(), offsets, [(27, weight.double(), bias.double())], None).float()
    gradient, inputs = whole_numbers(500, 96).to(device), (units, weight, bias)
    assert found.equal(wanted)
    assert all(map(torch.equal, *(torch.autograd.grad(each, inputs, gradient) for each in (found, wanted))))


def test_convolutions_have_second_derivatives():
    ours, _, inputs = stem_problem([4, 3], 2, [1, 2], True, "cpu")
    assert torch.autograd.gradgradcheck(ours, inputs)


def test_opcheck():
    units, weight, bias = (torch.randn(shape, requires_grad=True) for shape in [(9, 4), (4, 12), (4,)])
    arguments = units, torch.tensor([0, 4, 9]), 2, weight, bias, torch.ones(2, 4)
    torch.library.opcheck(torch.ops.cbr_fast.convolve.default, arguments)
    torch.library.opcheck(
        torch.ops.cbr_fast.linear.default, (torch.randn(9, 12), weight.detach(), bias.detach())
    )
