"""What every endpoint shares: a token of the right scope, a rate limit, known parameters and one shape of error."""

import logging
from collections.abc import Mapping
from datetime import timedelta
from functools import cached_property
from typing import Any, cast

from django.db.models import Case, F, QuerySet, When
from django.http import HttpResponse
from django.utils import timezone
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework import exceptions, serializers
from rest_framework.authentication import BaseAuthentication
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.parsers import JSONParser
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.views import APIView

from exchange.api.errors import MEANINGS, ApiError, as_api_error
from exchange.exporting.tokens import find_token
from exchange.models import Project, Token
from registry.models import Patient, Site, User
from registry.permissions import Permission
from registry.search import identify

logger = logging.getLogger(__name__)

REQUESTS_PER_MINUTE = 1200
BUSY_WAIT_SECONDS = 10
LARGEST_BODY_BYTES = 2_000_000


class BearerToken(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User, Token]:
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() not in ("bearer", "token"):
            raise exceptions.NotAuthenticated("Send a token in the header “Authorization: Bearer …”.")
        if not (token := find_token(secret.strip())):
            raise exceptions.AuthenticationFailed(MEANINGS[401])
        return token.owner, token


class BearerTokenScheme(OpenApiAuthenticationExtension):
    target_class = BearerToken
    name = "token"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class BoundedJSONParser(JSONParser):
    def parse(self, stream: Any, media_type: str | None = None, parser_context: Any = None) -> Any:
        if int(parser_context["request"].META.get("CONTENT_LENGTH") or 0) > LARGEST_BODY_BYTES:
            raise ApiError(413, "too_large", f"The body may have at most {LARGEST_BODY_BYTES:,} bytes.")
        try:
            return super().parse(stream, media_type, parser_context)
        except RecursionError:
            raise exceptions.ParseError("The body is nested too deeply.") from None


class AlwaysJSON(DefaultContentNegotiation):
    """Files are sent by their own views, so whatever reaches a renderer is JSON."""

    def select_renderer(self, request: Request, renderers: Any, format_suffix: str | None = None) -> tuple[Any, str]:
        return renderers[0], renderers[0].media_type


class Strict(serializers.Serializer[Any]):
    """Refuses a name that it does not know, which would otherwise be a filter or an answer silently lost."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping) and (unknown := [name for name in data if name not in self.fields]):
            known = f"Unknown. Use {', '.join(self.fields)}." if self.fields else "Unknown. None is taken here."
            raise exceptions.ValidationError(
                {name.encode(errors="replace").decode()[:100]: [known] for name in unknown}
            )
        return super().to_internal_value(data)


class ApiView(APIView):
    authentication_classes = [BearerToken]
    permission_classes: list[Any] = []
    parser_classes: list[Any] = [BoundedJSONParser]
    renderer_classes: list[Any] = [JSONRenderer]
    content_negotiation_class = AlwaysJSON
    metadata_class = None

    # The one kind of token that is let in, or None for any.
    scope: str | None = None
    query: type[serializers.Serializer[Any]] = Strict
    parameters: dict[str, Any]

    @property
    def token(self) -> Token:
        return cast(Token, self.request.auth)

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        self.spend(1)
        if self.scope and self.token.scope != self.scope:
            raise exceptions.PermissionDenied(f"This needs a token of the scope “{self.scope}”.")
        if request.method and not hasattr(self, request.method.lower()):
            raise exceptions.MethodNotAllowed(request.method)
        self.parameters = self.read_parameters(request.query_params)

    def read_parameters(self, given: Any) -> dict[str, Any]:
        query = self.query(data=given)
        query.is_valid(raise_exception=True)
        for name, values in given.lists():
            if "" in values or (len(values) > 1 and not isinstance(query.fields[name], serializers.ListField)):
                raise exceptions.ValidationError({name: ["Give this one value, or leave it out."]})
        return dict(query.validated_data)

    def spend(self, requests: int) -> None:
        """Counted in the token's row, so that every process shares the count."""
        now = timezone.now()
        minute = now.replace(second=0, microsecond=0)
        use = Case(When(used_at=minute, then=F("use") + requests), default=requests)
        affordable = Token.objects.filter(pk=self.token.pk).exclude(
            used_at=minute, use__gt=REQUESTS_PER_MINUTE - requests
        )
        if not affordable.update(use=use, used_at=minute):
            raise exceptions.Throttled((minute + timedelta(minutes=1) - now).total_seconds())

    def handle_exception(self, exc: Exception) -> Any:
        error = as_api_error(exc)
        if error is None:
            logger.error("An API request failed", exc_info=exc)
            error = ApiError(500, "server_error", "Something went wrong on the server. Its log has the cause.")
        response = error.response()
        if error.status == 401:
            response["WWW-Authenticate"] = "Bearer"
        if error.status == 429:
            response["Retry-After"] = str(getattr(exc, "wait", BUSY_WAIT_SECONDS))
        return response

    def options(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        return HttpResponse(status=204)


class ProjectView(ApiView):
    scope = "project"

    @property
    def project(self) -> Project:
        return cast(Project, self.token.project)


class SiteView(ApiView):
    scope = "site"
    permission = Permission.ENTER_DATA

    @cached_property
    def sites(self) -> list[Site]:
        return list(self.token.sites.filter(pk__in=Site.objects.open_to(self.token.owner, self.permission)))

    def site_named(self, code: str | None) -> Site:
        """A token that has one site need not name it."""
        matching = [site for site in self.sites if code is None or site.code.upper() == code.upper()]
        if len(matching) != 1:
            raise exceptions.ValidationError({"site": [f"Name one of: {', '.join(site.code for site in self.sites)}."]})
        return matching[0]

    def patients(self) -> QuerySet[Patient]:
        return Patient.objects.visible_to(self.token.owner, self.permission).filter(site__in=self.sites)

    def identify(self, site: Site, identifiers: list[str]) -> dict[str, int]:
        """A merged record leads to the one that it joined, unless that one has since left the site."""
        found = identify(site, identifiers).patients
        here = set(self.patients().filter(site=site, pk__among=found.values()).values_list("pk", flat=True))
        return {identifier: pk for identifier, pk in found.items() if pk in here}


class AdministratorView(ApiView):
    scope = "administrator"
