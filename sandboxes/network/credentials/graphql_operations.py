"""Tells GraphQL's queries from its mutations. Both come as a POST."""

from collections.abc import Iterator

from graphql import GraphQLError, parse
from graphql.language import ast

_MAX_TOKENS = 20_000
_KEYS = {"query", "variables", "operationName"}  # With any other, the server may run something else than this text.


def mutations_in(payload: object) -> tuple[str, ...] | None:
    """Returns the fields that a request, or a batch of them, mutates. Returns None if it can't be understood."""
    names: list[str] = []
    for request in payload if isinstance(payload, list) and payload else [payload]:
        if not isinstance(request, dict) or not _KEYS.issuperset(request) or not isinstance(request.get("query"), str):
            return None
        try:
            names += _mutated_fields(parse(request["query"], no_location=True, max_tokens=_MAX_TOKENS))
        except (GraphQLError, RecursionError, ValueError):
            return None
    return tuple(names)


def _mutated_fields(document: ast.DocumentNode) -> Iterator[str]:
    for definition in document.definitions:
        if isinstance(definition, ast.FragmentDefinitionNode):
            continue
        if not isinstance(definition, ast.OperationDefinitionNode):
            raise ValueError("it is no operation")
        if definition.operation is ast.OperationType.QUERY:
            continue
        for selection in definition.selection_set.selections:
            if definition.operation is not ast.OperationType.MUTATION or not isinstance(selection, ast.FieldNode):
                raise ValueError("it is a subscription, or a fragment hides the fields")
            yield selection.name.value
