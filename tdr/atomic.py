"""Writing a file so that a crash leaves the old content or the new, and never a part."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from tdr.errors import EnvironmentFault


def write_atomic(path: Path, content: str | bytes, *, durable: bool = True) -> None:
    """Replace the file in one step, keeping its mode. Without `durable`, a power cut may lose the write."""
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    target = Path(os.path.realpath(path))
    try:
        with replacing(target, durable=durable) as file:
            file.write(data)
    except OSError as error:
        raise EnvironmentFault(f"Cannot write {target}: {error.strerror}. The file is as it was.") from None


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` when the block ends without an error."""
    import safer  # an idle tick writes nothing, and should not wait for this

    scratch = path.with_name(f".{os.urandom(6).hex()}.tmp")  # hidden, so that nothing takes it for a task
    with safer.open(path, "wb", temp_file=str(scratch), make_parents=True) as opened:
        file = cast(IO[bytes], opened)
        yield file
        file.flush()
        if durable:
            os.fsync(file.fileno())
