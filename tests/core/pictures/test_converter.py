import io
import random

import pytest
from PIL import Image

from core.errors import PictureError
from core.pictures import converter
from core.pictures.conversion import Converter
from tests.pictures import colour_of, opened, pdf, picture


@pytest.mark.parametrize(
    ("kind", "mode"),
    [("jpeg", "CMYK"), ("gif", "P"), ("webp", "RGBA"), ("bmp", "RGB"), ("tiff", "RGB"), ("avif", "RGB")],
)
def test_each_common_format_becomes_one_that_every_model_takes(kind, mode):
    buffer = io.BytesIO()
    Image.new("RGB", (64, 48), "blue").convert(mode).save(buffer, kind)
    [drawing] = converter.convert(buffer.getvalue()).drawings
    assert (opened(drawing.data).format, drawing.media_type, colour_of(drawing.data)) == ("PNG", "image/png", "blue")


def test_it_looks_as_people_see_it():
    turned = Image.Exif()
    turned[0x0112] = 6
    [photo] = converter.convert(picture("red", (64, 48), "jpeg", exif=turned)).drawings
    [clear] = converter.convert(picture((0, 0, 0, 0), mode="RGBA")).drawings
    [deep] = converter.convert(picture(0x8000, mode="I;16")).drawings
    assert (photo.width, photo.height, dict(opened(photo.data).getexif())) == (48, 64, {})
    assert (opened(clear.data).getpixel((0, 0)), opened(deep.data).getpixel((0, 0))) == ((255,) * 3, (128,) * 3)


def test_a_large_picture_is_scaled_down_and_kept_small():
    noise = io.BytesIO()
    Image.frombytes("RGB", (2000, 1000), random.Random(1).randbytes(6_000_000)).save(noise, "bmp")
    conversion = converter.convert(noise.getvalue())
    [drawing] = conversion.drawings
    assert (conversion.caption, len(drawing.data) < 800_000) == ("2000×1000 pixels, shown at 1568×784", True)
    assert converter.convert(picture("red", (9000, 1))).drawings[0].height == 1


def test_a_pdf_is_shown_ten_pages_at_a_time():
    document = pdf(*["red"] * 10, "green", "blue")
    later = converter.convert(document, first_page=11)
    assert (later.caption, [colour_of(page.data) for page in later.drawings]) == (
        "pages 11 to 12 of 12",
        ["green", "blue"],
    )
    assert converter.convert(later.pdf).caption == "pages 1 to 2 of 2"
    assert converter.convert(document, first_page=13).problem == "its last page is page 12"


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (b"", "it is damaged"),
        (b"<html>Sign in</html>", "it is damaged"),
        (picture("red", (500, 500))[:200], "it is damaged"),
        (pdf("red")[:300], "it is a damaged PDF"),
        (picture(0, (10_000, 9000), mode="1"), "limit of 80 million pixels"),
        (picture(0, (15_000, 15_000), mode="1"), "limit of 80 million pixels"),
    ],
    ids=["empty", "page", "cut short", "PDF", "large", "huge"],
)
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_what_cannot_be_shown_says_why(data, problem):
    assert problem in converter.convert(data).problem


async def test_a_converter_that_takes_too_long_is_ended(tune):
    tune(picture_seconds=0.01)
    with pytest.raises(PictureError, match="took more than"):
        await Converter().convert(picture("red"), 1)
