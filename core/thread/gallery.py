"""A thread's pictures. They are in the database, so that they outlast a reset of the sandbox."""

import hashlib
from collections.abc import Iterable

from core.pictures.conversion import Converter
from core.store.database import Database
from core.values import Picture, Thread, Visual


class Gallery:
    def __init__(self, database: Database, thread: Thread, converter: Converter) -> None:
        self._database = database
        self._converter = converter
        self._thread = thread
        self._loaded: dict[str, bytes] = {}

    async def add(self, data: bytes, first_page: int = 1) -> Visual:
        """Raises `PictureError`."""
        conversion = await self._converter.convert(data, first_page)
        files = [drawing.data for drawing in conversion.drawings] + ([conversion.pdf] if conversion.pdf else [])
        blobs = {_id_of(file): file for file in files}
        await self._database.run(lambda db: db.blobs.add(self._thread, blobs))
        pictures = tuple(
            Picture(blob=_id_of(each.data), media_type=each.media_type, width=each.width, height=each.height)
            for each in conversion.drawings
        )
        pdf = _id_of(conversion.pdf) if conversion.pdf else None
        return Visual(pictures=pictures, pdf=pdf, caption=conversion.caption)

    async def blobs_of(self, visuals: Iterable[Visual]) -> dict[str, bytes]:
        """Keeps only these in memory, since the next request mostly needs the same."""
        wanted = {blob for visual in visuals for blob in visual.blobs}
        if missing := wanted - self._loaded.keys():
            self._loaded |= await self._database.run(lambda db: db.blobs.read(self._thread, missing))
        self._loaded = {blob: data for blob, data in self._loaded.items() if blob in wanted}
        return dict(self._loaded)


def _id_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
