"""Tensors that say they are on cuda:0, and the torch ops on them."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from pretend_gpu.ledger import Stream, record

aten = torch.ops.aten

# Autograd will not run on a CUDA device that does not exist, so in C++ the device is torch's spare kind.
torch.utils.backend_registration._setup_privateuseone_for_python_backend("pretend")
CUDA, SPARE = torch.device("cuda", 0), torch.device("pretend", 0)

_LAUNCH_NOTHING = {
    *(aten.empty, aten.empty_like, aten.empty_strided, aten.new_empty, aten.new_empty_strided),
    *(aten._unsafe_view, aten._local_scalar_dense),
}
_WAIT = {aten._local_scalar_dense, aten.nonzero, aten.equal, aten.masked_select, aten._unique2, aten.bincount}
_INDEX = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
_TAKE_A_CPU_SCALAR = {aten.fill_, aten.masked_fill, aten.masked_fill_, aten.where}  # as pointwise ops do


class DeviceTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl
    device, is_cuda = CUDA, True

    def __new__(cls, host):
        layout = {"strides": host.stride(), "storage_offset": host.storage_offset(), "dtype": host.dtype}
        with torch.inference_mode(host.is_inference()):
            self = torch.Tensor._make_wrapper_subclass(cls, host.shape, device=SPARE, **layout)
        self.host = host
        return self

    @classmethod
    def __torch_dispatch__(cls, op, types, arguments=(), options=None):
        return _dispatch(op, arguments, options or {})

    def __repr__(self):
        return f"DeviceTensor({self.host})"

    def data_ptr(self):
        """Only a kernel's launch asks for this."""
        Stream.current.check_readable(self.host.untyped_storage().data_ptr())
        return self.host.data_ptr()

    def record_stream(self, stream):
        pass

    def numpy(self, *, force=False):
        if not force:
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        return self.detach().cpu().numpy()

    def tolist(self):
        return self.cpu().tolist()


class Interception(TorchDispatchMode):
    """Catches the ops that make a device tensor out of none."""

    def __torch_dispatch__(self, op, types, arguments=(), options=None):
        return _dispatch(op, arguments, options or {})


def is_gpu(device):
    return device is not None and torch.device(device).type in (CUDA.type, SPARE.type)


def _dispatch(op, arguments, options):
    tensors = [value for value in tree_leaves((arguments, options)) if isinstance(value, torch.Tensor)]
    on_device = [tensor for tensor in tensors if isinstance(tensor, DeviceTensor)]
    on_host = [tensor for tensor in tensors if not isinstance(tensor, DeviceTensor)]
    if not on_device and not is_gpu(options.get("device")):
        return op(*arguments, **options)
    with Interception():
        if op.namespace == "cbr_fast":  # steps into the op's Python
            return op._op_dk(torch._C.DispatchKey.CompositeExplicitAutograd, *arguments, **options)
        if (result := op.decompose(*arguments, **options)) is not NotImplemented:
            return result

    writes_device = is_gpu(options["device"]) if options.get("device") else bool(on_device)
    host_options = options | {"device": "cpu"} if options.get("device") else options
    host_arguments, host_options = tree_map_only(DeviceTensor, lambda t: t.host, (arguments, host_options))
    is_transfer = op.overloadpacket in (aten._to_copy, aten.copy_) and (on_host or not writes_device)
    if not is_transfer:
        _check_devices(op, arguments, on_host)
        _count(op, options, on_device)
    result = op(*host_arguments, **host_options)
    if is_transfer:
        _transfer(op, arguments, options, result)
    if op._schema.is_mutable and isinstance(result, torch.Tensor):
        return options.get("out", arguments[0])
    return tree_map_only(torch.Tensor, DeviceTensor, result) if writes_device else result


def _transfer(op, arguments, options, target):
    is_copy = op.overloadpacket is aten.copy_
    source = arguments[1] if is_copy else arguments[0]
    non_blocking = any(arguments[2:]) if is_copy else options.get("non_blocking")
    if isinstance(source, DeviceTensor):
        record("download", str(op))
        if non_blocking:
            Stream.current.downloads.append((target, target.clone()))
            target.fill_(-7)
        else:
            Stream.current.synchronize("download")
        return
    record("upload", str(op))
    Stream.current.note_upload(target)
    if not (non_blocking and source.is_pinned()):
        Stream.current.synchronize("upload that blocks, or from pageable memory")


def _check_devices(op, arguments, on_host):
    kind = op.overloadpacket
    if kind in _INDEX and isinstance(arguments[0], DeviceTensor):
        indices = [index for index in arguments[1] if index is not None]
        for index in indices:
            if not isinstance(index, DeviceTensor):
                record("upload", "an index")
                Stream.current.synchronize("upload of an index")
            elif index.dtype == torch.bool:
                record("launch", "nonzero")
                Stream.current.synchronize("a mask as an index")
        on_host = [tensor for tensor in on_host if tensor.dim() and not any(tensor is i for i in indices)]
    elif torch.Tag.pointwise in op.tags or kind in _TAKE_A_CPU_SCALAR:
        written = arguments[0] if op._schema.is_mutable else None
        on_host = [tensor for tensor in on_host if tensor.dim() or tensor is written]
    if on_host and not kind.__name__.startswith("new_") and not kind.__name__.endswith("_like"):
        raise RuntimeError(f"Expected all tensors to be on the same device, but {op} got cuda:0 and cpu")


def _count(op, options, on_device):
    kind = op.overloadpacket
    if not op.is_view and kind not in _LAUNCH_NOTHING:
        record("launch", kind.__name__)
        for tensor in on_device:
            Stream.current.check_readable(tensor.host.untyped_storage().data_ptr())
    if kind in _WAIT or (kind is aten.repeat_interleave and options.get("output_size") is None):
        Stream.current.synchronize(kind.__name__)
