"""Has the converter draw a file, and takes its answer."""

import asyncio
import re
import sys

import msgspec

from core.errors import PictureError

_MAX_SECONDS = 30
_MAX_AT_ONCE = 2  # Each may take a gigabyte.
_PICTURE_NAME = re.compile(r"\.(?:png|jpe?g|gif|webp|bmp|tiff?|avif|hei[cf]|pdf)$", re.IGNORECASE)
_PICTURE_START = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|%PDF-", re.DOTALL)


class Drawing(msgspec.Struct):
    data: bytes
    media_type: str
    width: int
    height: int


class Conversion(msgspec.Struct):
    drawings: list[Drawing] = msgspec.field(default_factory=list)
    pdf: bytes | None = None
    caption: str = ""
    problem: str | None = None


def seems_visual(name: str, data: bytes) -> bool:
    return bool(_PICTURE_NAME.search(name) or _PICTURE_START.match(data))


class Converter:
    def __init__(self) -> None:
        self._room = asyncio.Semaphore(_MAX_AT_ONCE)

    async def convert(self, data: bytes, first_page: int) -> Conversion:
        """Raises `PictureError`."""
        async with self._room:
            return await _convert(data, first_page)


async def _convert(data: bytes, first_page: int) -> Conversion:
    converter = await asyncio.create_subprocess_exec(
        *(sys.executable, "-I", "-m", "core.pictures.converter", str(first_page)),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        env={},  # It needs none of the bot's keys.
        start_new_session=True,  # Ctrl+C stops a task, which then ends this.
    )
    try:
        async with asyncio.timeout(_MAX_SECONDS):
            output, _ = await converter.communicate(data)
    except TimeoutError:
        raise PictureError(f"it took more than {_MAX_SECONDS} seconds to draw") from None
    finally:
        if converter.returncode is None:
            converter.kill()
            await converter.wait()
    if converter.returncode:
        raise PictureError("it is damaged, or takes too much memory to draw")
    conversion = msgspec.json.decode(output, type=Conversion)
    if conversion.problem:
        raise PictureError(conversion.problem)
    return conversion
