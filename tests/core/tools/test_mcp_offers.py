import re

from core.models.calls import first_argument
from core.tools.mcp.call import OfferedTool
from core.tools.mcp.offers import Listed, as_offers


def test_each_tool_gets_a_name_of_its_own_that_model_apis_take():
    names = ["a.b", "a/b", "x" * 127 + "1", "x" * 127 + "2", "plain"]
    offers = as_offers("my.server", [Listed(name, "", {}, False) for name in names])
    assert len({offer.name for offer in offers}) == len(names)
    assert all(re.fullmatch(r"my_server__[\w-]{1,53}", offer.name) for offer in offers)
    assert "my_server__plain" in [offer.name for offer in offers]


def test_a_choice_at_the_root_is_flattened():
    either = [{"properties": {name: {"type": "string"}}, "required": [name]} for name in ("id", "url")]
    schema = {"anyOf": either, "properties": {"any": True}, "required": ["any"]}
    (offer,) = as_offers("s", [Listed("t", "", schema, False)])
    properties = {"id": {"type": "string"}, "url": {"type": "string"}, "any": {}}
    assert offer.parameters == {"type": "object", "properties": properties, "required": ["any"]}


def test_a_thought_is_sent_only_to_a_tool_that_asks_for_one():
    plain, thinking = as_offers(
        "s", [Listed("a", "", {}, True), Listed("b", "", {"properties": {"thought": {}}}, True)]
    )
    assert OfferedTool(plain, None).from_arguments({"thought": "Why."}).arguments == {}
    assert OfferedTool(thinking, None).from_arguments({"thought": "Why."}).arguments == {"thought": "Why."}
    assert first_argument(OfferedTool(plain, None).spec()) == "thought"


def test_a_schema_that_an_api_would_refuse_is_mended():
    arguments = {"properties": {"$filter": {"type": "string"}, "ids": {"type": "array"}}, "required": ["$filter"]}
    (offer,) = as_offers("s", [Listed("t", "", {"$ref": "#/$defs/a", "$defs": {"a": arguments}}, False)])
    assert offer.parameters["properties"] == {"ids": {"type": "array", "items": {}}}
    assert (offer.parameters["required"], "$filter" in offer.description) == ([], True)
