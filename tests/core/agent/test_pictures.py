"""How pictures and PDFs reach the model, and leave its context again."""

import base64

import pytest

from tests.fakes.anthropic import blocks_in
from tests.fakes.model import Says, call, done, error, run
from tests.pictures import colour_of, pdf, picture

pytestmark = pytest.mark.usefixtures("fake_sandbox")


def view(path, **more):
    return call("view", {"path": path, **more})


def colours(seen):
    return list(map(colour_of, seen.pictures))


def offers_view(seen):
    return "view" in [tool.get("function", tool)["name"] for tool in seen.body["tools"]]


async def test_a_pdf_goes_to_anthropic_as_one_and_inside_its_result(claude, converse, model, fake_sandbox):
    say = await converse()
    fake_sandbox.get("console:test").files["/root/b.pdf"] = pdf("green", "blue")
    model.script(view("b.pdf", first_page=2), done("ok"))
    await say("read", files={"a.pdf": pdf("red")})
    last = model.requests[-1]
    assert (len(blocks_in(last, "document")), blocks_in(last, "image")) == (2, [])
    assert last.results == ["Here it is.\n[page 2 of 2]"]
    assert base64.b64decode(last.items[-1]["content"][0]["content"][1]["source"]["data"]).startswith(b"%PDF")


async def test_a_pdf_goes_to_the_text_format_as_its_pages(converse, model, variables):
    variables["SHELLHAND_MODEL_API"] = "text"
    model.script(Says(text="Final answer: ok"))
    await (await converse())("read", files={"report": pdf("red", "green")})
    assert colours(model.requests[-1]) == ["red", "green"]


async def test_view_says_why_it_shows_nothing(converse, model, fake_sandbox):
    say = await converse()
    fake_sandbox.get("console:test").files["/root/notes.txt"] = b"words"
    model.script(view("gone.png") + view("notes.txt"), done("ok"))
    await say("look")
    gone, text = model.requests[-1].results
    assert ("there is no /root/gone.png" in gone, "none of PNG, JPEG" in text) == (True, True)


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (400, "Invalid content type. image_url is only supported by certain models."),
        (400, "Failed to deserialize the JSON body: messages[1]: unknown variant `image_url`, expected `text`"),
        (400, "messages[1].content must be a string"),
        (404, "No endpoints found that support image input"),
        (500, "image input is not supported - hint: if this is unexpected, you may need to provide the mmproj"),
        (500, "this model is missing data required for image input"),
    ],
)
async def test_a_model_that_takes_none_is_told_the_path_at_the_cost_of_one_refusal(
    converse, model, variables, status, words
):
    variables["SHELLHAND_MODEL_API"] = "chat"
    model.profile.refusal = lambda seen: error(status, words) if seen.pictures else None
    model.script(run("echo one"), done("ok"))
    assert (await (await converse())("look", files={"shot.png": picture("red")})).text == "ok"
    assert [len(seen.pictures) for seen in model.requests] == [1, 0, 0]
    last = model.requests[-1]
    assert ("/shot.png" in last.text, "can't be shown that file" in last.text, offers_view(last)) == (True, True, False)


async def test_one_refused_picture_costs_neither_the_thread_nor_later_pictures(converse, model):
    model.profile.refusal = lambda seen: error(400, "Could not process image") if "red" in colours(seen) else None
    say = await converse()
    model.script(done("one"), done("two"))
    assert (await say("look", files={"a.png": picture("red")})).text == "one"
    assert (await say("look", files={"b.png": picture("blue")})).text == "two"
    assert list(map(colours, model.requests)) == [["red"], [], ["blue"]]


@pytest.mark.parametrize(("images", "sent", "ending"), [("false", [0], "answered"), ("true", [1], "failed")])
async def test_the_settings_may_say_whether_it_takes_them(converse, model, images, sent, ending):
    say = await converse(f'model = "m"\n[models.m]\nname = "m"\nurl = "{model.url}"\nimages = {images}')
    model.script(lambda seen: error(400, "This model does not support images") if seen.pictures else done("ok"))
    assert (await say("look", files={"a.png": picture("red")})).type == ending
    assert [len(seen.pictures) for seen in model.requests] == sent


async def test_old_pictures_leave_the_context_before_any_step(converse, model):
    say = await converse("context_tokens = 4000")
    for colour in ("red", "green", "blue"):
        model.script(run(f"echo {colour} step"), done("ok"))
        await say("look", files={f"{colour}.png": picture(colour, (1200, 900))})
    assert [colours(seen) for seen in model.requests[1::2]] == [["red"], ["red", "green"], ["blue"]]
    last = model.requests[-1]
    assert ("red step" in last.results[0], "/red.png]\\n[It is no longer shown" in last.text) == (True, True)


async def test_a_server_that_takes_few_pictures_gets_the_newest(converse, model):
    too_many = "At most 1 image(s) may be provided in one request."
    model.profile.refusal = lambda seen: error(400, too_many) if len(seen.pictures) > 1 else None
    model.script(done("ok"))
    assert (await (await converse())("look", files={"a.png": picture("red"), "b.png": picture("blue")})).text == "ok"
    assert colours(model.requests[-1]) == ["blue"]


@pytest.mark.slow
async def test_no_request_has_more_than_twenty(converse, model):
    model.script(done("ok"))
    files = {f"{colour}.pdf": pdf(*[colour] * 8) for colour in ("red", "green", "blue")}
    await (await converse("context_tokens = 500_000"))("look", files=files)
    assert colours(model.requests[-1]) == ["green"] * 8 + ["blue"] * 8
