from bots.slack.credentials import identify
from bots.slack.people import People


async def test_the_profiles_that_are_kept_have_a_bound(slack, client, monkeypatch):
    monkeypatch.setattr("bots.slack.people._CACHE_SIZE", 2)
    people = People(client, await identify(client))
    for user in ("UALICE", "UBOB", "UCAROL", "UCAROL", "UALICE"):
        await people.profile(user)
    asked = [arguments["user"] for method, arguments in slack.calls if method == "users.info"]
    assert asked == ["UALICE", "UBOB", "UCAROL", "UALICE"]
