"""Makes pictures and PDFs for tests."""

import io

from PIL import Image


def picture(colour, size=(64, 48), kind="png", mode="RGB", **options):
    buffer = io.BytesIO()
    Image.new(mode, size, colour).save(buffer, kind, **options)
    return buffer.getvalue()


def pdf(*colours):
    """Has a page of each colour."""
    pages = [Image.new("RGB", (60, 80), colour) for colour in colours[1:]]
    return picture(colours[0], (60, 80), "pdf", save_all=True, append_images=pages)


def opened(data):
    return Image.open(io.BytesIO(data))


def colour_of(data):
    """Returns the strongest of red, green and blue in the middle."""
    image = opened(data).convert("RGB")
    pixel = image.getpixel((image.width // 2, image.height // 2))
    return ("red", "green", "blue")[pixel.index(max(pixel))]
