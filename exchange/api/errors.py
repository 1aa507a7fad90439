"""The one shape of every error."""

from collections.abc import Iterator
from typing import Any

from django.core.exceptions import PermissionDenied, RequestDataTooBig, SuspiciousOperation
from django.http import Http404, HttpRequest, JsonResponse
from drf_spectacular.utils import OpenApiResponse
from rest_framework import exceptions, serializers
from rest_framework.settings import api_settings

from exchange.exporting.schema import BusyError, ExportError, NoSnapshotError

MEANINGS = {
    400: "The request is not valid. `fields` names each cause.",
    401: "The token is missing, unknown, expired or revoked, or its owner has lost the role behind it.",
    403: "This token may not do that.",
    404: "There is no such thing, or this token cannot see it.",
    409: "The request conflicts with what is stored.",
    413: "The body is too large.",
    415: "The body is not of a type that is read here.",
    429: "Too many requests. `Retry-After` gives the seconds to wait.",
}


class FieldProblemSerializer(serializers.Serializer[Any]):
    field = serializers.CharField(allow_blank=True)
    message = serializers.CharField()
    row = serializers.IntegerField(required=False, allow_null=True)


class ProblemSerializer(serializers.Serializer[Any]):
    def get_fields(self) -> dict[str, Any]:
        return {
            "status": serializers.IntegerField(),
            "code": serializers.CharField(),
            "message": serializers.CharField(),
            "fields": FieldProblemSerializer(many=True),
        }


class ErrorSerializer(serializers.Serializer[Any]):
    error = ProblemSerializer()


def problems(*statuses: int) -> dict[Any, OpenApiResponse]:
    """The errors to document for an operation: those given, and those that any request can meet."""
    return {
        (status, "application/json"): OpenApiResponse(ErrorSerializer, MEANINGS[status])
        for status in sorted({400, 401, 403, 429, *statuses})
    }


class ApiError(Exception):
    def __init__(self, status: int, code: str, message: str, fields: list[dict[str, Any]] | None = None) -> None:
        super().__init__(message)
        self.status, self.code, self.message, self.fields = status, code, message, fields or []

    @classmethod
    def invalid(cls, fields: list[dict[str, Any]], status: int = 400, code: str = "invalid") -> "ApiError":
        first = ": ".join(filter(None, (fields[0]["field"], fields[0]["message"])))
        return cls(status, code, first + (f" ({len(fields) - 1} more in fields.)" if fields[1:] else ""), fields)

    @classmethod
    def in_field(cls, field: str, message: str, row: int | None = None) -> "ApiError":
        return cls.invalid([{"field": field, "message": message, "row": row}])

    def response(self) -> JsonResponse:
        body = {"status": self.status, "code": self.code, "message": self.message, "fields": self.fields}
        return JsonResponse({"error": body}, status=self.status)


def as_api_error(error: Exception) -> ApiError | None:
    match error:
        case ApiError():
            return error
        case BusyError():
            return ApiError(429, "busy", str(error))
        case NoSnapshotError():
            return ApiError(404, "no_snapshot", str(error))
        case ExportError():
            return ApiError.in_field(error.parameter, str(error))
        case exceptions.ValidationError():
            return ApiError.invalid(list(_fields(error.detail)))
        case exceptions.APIException():
            return ApiError(error.status_code, error.default_code, str(error.detail))
        case Http404():
            return ApiError(404, "not_found", MEANINGS[404])
        case PermissionDenied():
            return ApiError(403, "permission_denied", MEANINGS[403])
        case RequestDataTooBig():
            return ApiError(413, "too_large", MEANINGS[413])
        case SuspiciousOperation():
            return ApiError(400, "invalid", "The request cannot be read.")
    return None


def not_found(request: HttpRequest) -> JsonResponse:
    return ApiError(404, "not_found", "There is nothing at this address. See /api/v1/docs/.").response()


def _fields(detail: Any, path: tuple[str, ...] = (), row: int | None = None) -> Iterator[dict[str, Any]]:
    if isinstance(detail, str):
        yield {"field": ".".join(path), "message": str(detail), "row": row}
        return
    for key, nested in detail.items() if isinstance(detail, dict) else enumerate(detail):
        if isinstance(key, int):
            yield from _fields(nested, path, row if isinstance(nested, str) or row is not None else key)
        else:
            yield from _fields(nested, path if key == api_settings.NON_FIELD_ERRORS_KEY else (*path, key), row)
