"""What the pretend GPU was asked to do, and in which order its streams may do it."""

from contextlib import contextmanager
from typing import NamedTuple


class Entry(NamedTuple):
    kind: str  # "launch", "upload", "download" or "wait"
    what: str
    stream: "Stream"


class Ledger(list):
    def of(self, kind):
        return [entry for entry in self if entry.kind == kind]


_open_ledgers = []


@contextmanager
def counting():
    """Yields a Ledger of everything that happens in the block."""
    _open_ledgers.append(Ledger())
    try:
        yield _open_ledgers[-1]
    finally:
        _open_ledgers.pop()


def record(kind, what):
    for ledger in _open_ledgers:
        ledger.append(Entry(kind, what, Stream.current))


class Stream:
    """Work is done at once, but the two mistakes that asynchronous work allows still show.

    Reading what another stream wrote, without waiting for it, raises. A download that nothing has waited for
    has not arrived.
    """

    current = default = None
    unfinished_uploads = {}  # noqa: RUF012  # the address of a storage -> the stream that writes it

    def __init__(self, device=None):
        self.downloads = []  # of (target, values)

    def wait_stream(self, other):
        Stream.unfinished_uploads = {
            at: by for at, by in Stream.unfinished_uploads.items() if by is not other
        }

    def synchronize(self, what="synchronize"):
        record("wait", what)
        while self.downloads:
            target, values = self.downloads.pop()
            target.copy_(values)

    def note_upload(self, target):
        if self is not Stream.default and target.numel():
            Stream.unfinished_uploads[target.untyped_storage().data_ptr()] = self

    def check_readable(self, address):
        if Stream.unfinished_uploads.get(address, self) is not self:
            raise RuntimeError("a tensor is read before its upload on another stream has been waited for")


Stream.current = Stream.default = Stream()


@contextmanager
def on_stream(stream):
    before, Stream.current = Stream.current, stream
    try:
        yield
    finally:
        Stream.current = before
