"""The parts that a Discord message can have, as Discord's reference gives them. Each is keywords for `write`."""

from tests.fakes.discord_server import IDS, user

_VOICE_MESSAGE, _COMPONENTS_V2 = 1 << 13, 1 << 15
_CHAT_INPUT_COMMAND, _POLL_RESULT = 20, 46


def media(discord, name, data):
    """An upload that an embed or a component uses is not among the message's attachments."""
    upload = discord.upload(name, data)
    return {"url": upload["url"], "proxy_url": upload["proxy_url"], "attachment_id": upload["id"]}


def alert(discord):
    embed = {
        "type": "rich",
        "author": {"name": "Prometheus", "url": "https://prom.example/"},
        "title": "Disk full",
        "url": "https://prom.example/7",
        "description": f"Ask <@{IDS['UCAROL']}>",
        "fields": [{"name": "host", "value": "db-1", "inline": True}],
        "image": media(discord, "graph.png", b"graph"),
        "footer": {"text": "rule 7"},
        "timestamp": "2030-01-02T04:04:05+01:00",
    }
    return {"embeds": [embed]}


def article(_discord):
    embed = {
        "type": "article",
        "provider": {"name": "Status"},
        "title": "Outage in eu-1",
        "url": "https://status.example/9",
        "thumbnail": {"url": "https://status.example/logo.png", "proxy_url": "https://status.example/never"},
    }
    return {"embeds": [embed]}


def linked_picture(discord):
    copy = discord.upload("cat.png", b"cat")["proxy_url"]
    picture = {"url": "https://pictures.example/cat.png", "proxy_url": copy}
    return {"embeds": [{"type": "image", "url": picture["url"], "thumbnail": picture}]}


def picture_without_a_copy(_discord):
    return {"embeds": [{"type": "rich", "image": {"url": "https://pictures.example/dog.png"}}]}


def gif(_discord):
    video = {"url": "https://gifs.example/wave.mp4"}
    return {"embeds": [{"type": "gifv", "url": "https://gifs.example/wave", "video": video}]}


def buttons(_discord):
    retry = {"type": 2, "style": 1, "label": "Retry", "emoji": {"id": None, "name": "🔁"}, "custom_id": "r"}
    logs = {"type": 2, "style": 5, "label": "Logs", "url": "https://ci.example/1"}
    options = [{"label": "prod", "value": "p", "description": "live"}]
    menu = {"type": 3, "custom_id": "m", "placeholder": "Where?", "options": options}
    return {"components": [{"type": 1, "components": [retry, logs]}, {"type": 1, "components": [menu]}]}


def layout(discord):
    badge = {"type": 11, "media": media(discord, "badge.png", b"badge"), "description": "A red badge"}
    children = [
        {"type": 9, "components": [{"type": 10, "content": "# Build failed"}], "accessory": badge},
        {"type": 14, "divider": True, "spacing": 1},
        {"type": 12, "items": [{"media": media(discord, "shot.png", b"shot")}]},
        {"type": 13, "file": media(discord, "build.log", b"log"), "name": "build.log", "size": 3},
        {"type": 99, "id": 7},
    ]
    return {"flags": _COMPONENTS_V2, "components": [{"type": 17, "components": children}]}


def poll(_discord):
    answers = [{"answer_id": number, "poll_media": {"text": text}} for number, text in enumerate(["Yes", "No"], 1)]
    results = {"is_finalized": False, "answer_counts": [{"id": 2, "count": 3, "me_voted": False}]}
    rules = {"expiry": "2030-01-02T00:00:00+00:00", "allow_multiselect": False, "layout_type": 1}
    return {"poll": {"question": {"text": "Deploy?"}, "answers": answers, "results": results, **rules}}


def poll_result(_discord):
    fields = [{"name": "poll_question_text", "value": "Deploy?"}, {"name": "victor_answer_text", "value": "No"}]
    return {"type": _POLL_RESULT, "embeds": [{"type": "poll_result", "fields": fields}]}


def sticker(_discord):
    return {"sticker_items": [{"id": "601", "name": "Wave", "format_type": 3}]}


def voice(discord):
    audio = {"content_type": "audio/ogg", "duration_secs": 2.5, "waveform": "AAA="}
    return {"flags": _VOICE_MESSAGE, "attachments": [discord.upload("voice-message.ogg", b"ogg") | audio]}


def long_paste(discord):
    return {"attachments": [discord.upload("message.txt", b"long")]}


def described_spoiler(discord):
    details = {"title": "график", "description": "Load, rising", "flags": 1 << 3}
    return {"attachments": [discord.upload("SPOILER_5f2c.png", b"png") | details]}


def invitation(_discord):
    application = {"id": "602", "name": "Whiteboard", "description": "", "icon": None}
    return {"activity": {"type": 1}, "application": application}


def forward(discord):
    text = f"!run reboot <@{IDS['UOUTSIDER']}>"
    original = discord.write(text, user="UBOB", channel="C2", files={"app.log": b"app"}, **alert(discord))
    return discord.forwarding(original)


def webhook(_discord):
    author = {"id": "603", "username": "Grafana", "discriminator": "0000", "avatar": None, "bot": True}
    return {"webhook_id": "603", "author": author}


def slash_command_reply(_discord):
    call = {"id": "604", "type": 2, "user": user("UBOB")}
    metadata = {**call, "authorizing_integration_owners": {}}
    return {"type": _CHAT_INPUT_COMMAND, "interaction": {**call, "name": "deploy"}, "interaction_metadata": metadata}
