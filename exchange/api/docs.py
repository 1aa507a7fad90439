"""The OpenAPI schema, and a page made from it. The page has no script, so the strict content policy holds there too."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.views.decorators.csrf import csrf_exempt

from exchange.api.base import LARGEST_BODY_BYTES, REQUESTS_PER_MINUTE
from exchange.api.errors import MEANINGS, ApiError
from exchange.api.research import MOST_PAGE_ROWS, PAGE_ROWS, WHOLE_TABLE_COST
from exchange.exporting.responses import MOST_AT_ONCE

Schema = dict[str, Any]

LIMITS = (
    f"A token may make {REQUESTS_PER_MINUTE:,} requests a minute; a file or a manifest counts as {WHOLE_TABLE_COST}. "
    f"A web process sends {MOST_AT_ONCE} files at a time. "
    f"A JSON page has {PAGE_ROWS:,} rows, or up to {MOST_PAGE_ROWS:,} with `limit`. "
    f"A JSON body may have {LARGEST_BODY_BYTES:,} bytes."
)


@cache
def openapi() -> Schema:
    from drf_spectacular.generators import SchemaGenerator

    document: Schema = SchemaGenerator().get_schema(public=True)
    document["info"]["description"] = f"Send a token in the header `Authorization: Bearer …`. {LIMITS}"
    return document


def forbid_unknown_fields(result: Schema, **_: Any) -> Schema:
    for name, component in result["components"]["schemas"].items():
        if name.endswith("Request"):
            component["additionalProperties"] = False
    return result


@csrf_exempt
@login_not_required
def schema(request: HttpRequest) -> HttpResponse:
    if request.method not in ("GET", "HEAD"):
        return ApiError(405, "method_not_allowed", "The schema can only be read.").response()
    return JsonResponse(openapi())


@login_not_required
def page(request: HttpRequest) -> HttpResponse:
    groups: dict[str, list[Schema]] = {}
    for path, methods in openapi()["paths"].items():
        for method, operation in methods.items():
            groups.setdefault(operation["tags"][0], []).append(_operation(path, method, operation))
    return render(
        request, "exchange/api_docs.html", {"groups": groups, "limits": LIMITS.replace("`", ""), "errors": MEANINGS}
    )


def _operation(path: str, method: str, operation: Schema) -> Schema:
    parameters = [
        _field(f"{each['name']} ({each['in']})", each["schema"] | each, each.get("required", False))
        for each in operation.get("parameters", [])
    ]
    status, answer = next(each for each in operation["responses"].items() if each[0].startswith("2"))
    body = operation.get("requestBody", {}).get("content", {})
    return {
        "id": operation["operationId"],
        "method": method.upper(),
        "path": path,
        "description": operation.get("description", "").replace("`", ""),
        "status": status,
        "media_types": list(answer.get("content", {})),
        "parameters": parameters,
        "body": list(_fields(next(iter(body.values()))["schema"])) if body else [],
        "answer": list(_fields(next(iter(answer["content"].values()))["schema"])) if "content" in answer else [],
    }


def _resolved(schema: Schema) -> Schema:
    if "allOf" in schema:
        return _resolved(schema["allOf"][0])
    return openapi()["components"]["schemas"][schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema


def _fields(schema: Schema, prefix: str = "") -> Iterator[Schema]:
    schema = _resolved(schema)
    if "items" in schema:
        yield from _fields(schema["items"], f"{prefix.rstrip('.')}[].")
    for name, nested in schema.get("properties", {}).items():
        yield _field(prefix + name, _resolved(nested), name in schema.get("required", []))
        yield from _fields(nested, f"{prefix}{name}.")


def _field(name: str, schema: Schema, required: bool) -> Schema:
    return {
        "name": name,
        "type": schema.get("format") or schema.get("type", "any"),
        "required": required,
        # The schema library lists a choice's values in its description too.
        "description": schema.get("description", "").partition("* `")[0].replace("`", ""),
        "values": [value for value in schema.get("items", schema).get("enum", []) if value is not None],
    }
