"""Usage: python -m core.pictures.converter FIRST_PAGE < FILE

Draws a picture or a PDF's pages anew, at a size that every model takes, and prints them as JSON. A file that a server
can't read would fail each later request of its thread, so none is passed on as it came.

It is a process of its own, because a hostile file may crash a decoder or keep it busy.
"""

import io
import resource
import sys

import msgspec
import pypdfium2
from PIL import Image, ImageFile, ImageOps

from core.pictures.conversion import Conversion, Drawing

_MAX_SIDE = 1568
_PAGE_SIDE = 1400
_MAX_MEGAPIXELS = 80
_MAX_PAGES = 10
_MAX_PICTURE_BYTES = 800_000  # Twenty pictures must fit in one request.
_MAX_PDF_BYTES = 4_000_000
_MAX_MEMORY_BYTES = 2 * 2**30
_MAX_PROCESSOR_SECONDS = 60
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF", "AVIF")
_TOO_LARGE = f"it has more than the limit of {_MAX_MEGAPIXELS} million pixels"


def convert(data: bytes, first_page: int = 1) -> Conversion:
    return _convert_pdf(data, first_page) if b"%PDF-" in data[:1024] else _convert_picture(data)


def _open(data: bytes) -> Image.Image:
    """Passes over a damaged colour profile or comment, as browsers do. Damaged pixels are still refused."""
    ImageFile.LOAD_TRUNCATED_IMAGES = True
    try:
        return Image.open(io.BytesIO(data), formats=_FORMATS)
    finally:
        ImageFile.LOAD_TRUNCATED_IMAGES = False


def _convert_picture(data: bytes) -> Conversion:
    try:
        with _open(data) as original:
            if original.width * original.height > _MAX_MEGAPIXELS * 10**6:
                return Conversion(problem=_TOO_LARGE)
            picture = _on_white(ImageOps.exif_transpose(original))
    except Image.DecompressionBombError:
        return Conversion(problem=_TOO_LARGE)
    except (OSError, SyntaxError, ValueError):
        return Conversion(problem=f"it is damaged, or none of {', '.join(_FORMATS)} and PDF")
    caption = f"{picture.width}×{picture.height} pixels"
    if max(picture.size) > _MAX_SIDE:
        picture.thumbnail((_MAX_SIDE, _MAX_SIDE), Image.Resampling.LANCZOS)
        caption += f", shown at {picture.width}×{picture.height}"
    return Conversion([_encode(picture)], caption=caption)


def _on_white(picture: Image.Image) -> Image.Image:
    """Some servers turn transparent parts black, and dark text on them is then lost."""
    if picture.mode.startswith("I;16"):  # `convert` would clip its values instead of scaling them.
        picture = picture.point(lambda value: value / 256)
    if not picture.has_transparency_data:
        return picture.convert("RGB")
    paper = Image.new("RGBA", picture.size, "white")
    paper.alpha_composite(picture.convert("RGBA"))
    return paper.convert("RGB")


def _encode(picture: Image.Image) -> Drawing:
    """PNG keeps a screenshot's text sharp. A photo is too large as that."""
    for kind, quality in (("png", None), ("jpeg", 85), ("jpeg", 40)):
        buffer = io.BytesIO()
        picture.save(buffer, kind, quality=quality)
        if buffer.tell() <= _MAX_PICTURE_BYTES:
            break
    return Drawing(buffer.getvalue(), f"image/{kind}", picture.width, picture.height)


def _convert_pdf(data: bytes, first_page: int) -> Conversion:
    try:
        document = pypdfium2.PdfDocument(data)
        if first_page > len(document):
            return Conversion(problem=f"its last page is page {len(document)}")
        document.init_forms()  # What people have filled in is drawn too.
        indexes = list(range(len(document))[first_page - 1 :][:_MAX_PAGES])
        drawings = [_draw_page(document[index]) for index in indexes]
        pdf = _excerpt(document, indexes)
    except pypdfium2.PdfiumError as error:
        is_locked = error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD
        return Conversion(problem="it is a PDF that needs a password" if is_locked else "it is a damaged PDF")
    pages = f"pages {first_page} to {indexes[-1] + 1}" if len(indexes) > 1 else f"page {first_page}"
    return Conversion(drawings, pdf, caption=f"{pages} of {len(document)}")


def _draw_page(page: pypdfium2.PdfPage) -> Drawing:
    bitmap = page.render(scale=_PAGE_SIDE / max(page.get_size()))
    return _encode(bitmap.to_pil().convert("RGB"))


def _excerpt(document: pypdfium2.PdfDocument, indexes: list[int]) -> bytes | None:
    """Returns None where the drawings serve better. A copy of a page loses what was filled in on it."""
    if document.get_formtype() != pypdfium2.raw.FORMTYPE_NONE:
        return None
    excerpt = pypdfium2.PdfDocument.new()
    excerpt.import_pages(document, indexes)
    buffer = io.BytesIO()
    excerpt.save(buffer)
    return buffer.getvalue() if buffer.tell() <= _MAX_PDF_BYTES else None


def main(first_page: int) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (_MAX_MEMORY_BYTES, _MAX_MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (_MAX_PROCESSOR_SECONDS, _MAX_PROCESSOR_SECONDS))
    conversion = convert(sys.stdin.buffer.read(), first_page)
    sys.stdout.buffer.write(msgspec.json.encode(conversion))


if __name__ == "__main__":
    main(int(sys.argv[1]))
