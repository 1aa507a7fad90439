"""Starting a refit and watching it, with an administrator's token."""

from typing import Any

from django.shortcuts import get_object_or_404
from django.urls import reverse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from exchange.api.base import AdministratorView, Strict
from exchange.api.bodies import Text
from exchange.api.errors import ApiError, problems
from jobs.models import State
from refits.kinds import RefitError, declared_kinds, defaults_of, get_kind
from refits.models import Run
from refits.runs import start_run
from refits.versions import active_version

RUNS_LISTED = 50


class RefitBody(Strict):
    kind = serializers.ChoiceField(list(declared_kinds()))
    variant = Text(required=False, max_length=100, help_text="Which adjustment, where there are several.")
    options = serializers.DictField(required=False, help_text="As on the page that starts a refit.")


class CheckSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    passed = serializers.BooleanField()
    detail = serializers.CharField()


class VersionSerializer(serializers.Serializer[Any]):
    number = serializers.IntegerField()
    summary = serializers.CharField()
    active = serializers.SerializerMethodField()
    checks = CheckSerializer(many=True)

    def get_active(self, version: Any) -> bool:
        return bool(active_version(version.kind, version.variant) == version)


class RunSerializer(serializers.Serializer[Run]):
    id = serializers.IntegerField()
    kind = serializers.CharField()
    variant = serializers.CharField()
    seed = serializers.IntegerField()
    started_at = serializers.DateTimeField()
    state = serializers.ChoiceField(State.values, source="job.state")
    finished = serializers.BooleanField(source="job.is_finished")
    progress = serializers.FloatField(source="job.progress")
    message = serializers.CharField(source="job.message")
    failure = serializers.CharField(source="job.error")
    version = VersionSerializer(allow_null=True)


def _runs() -> Any:
    return Run.objects.select_related("job", "version").defer("version__report_json", "version__parameters_json")


class RefitsView(AdministratorView):
    @extend_schema(
        operation_id="list_refits",
        description=f"The latest {RUNS_LISTED} runs.",
        responses={200: RunSerializer(many=True)} | problems(),
        tags=["Refits"],
    )
    def get(self, request: Request) -> Response:
        return Response(RunSerializer(_runs().order_by("-pk")[:RUNS_LISTED], many=True).data)

    @extend_schema(
        operation_id="start_refit",
        description="Start a refit. While a model has one under way, that run is the answer.",
        request=RefitBody,
        responses={202: RunSerializer} | problems(413, 415),
        tags=["Refits"],
    )
    def post(self, request: Request) -> Response:
        body = RefitBody(data=request.data)
        body.is_valid(raise_exception=True)
        kind, variant = body.validated_data["kind"], body.validated_data.get("variant")
        options = _options(kind, body.validated_data.get("options", {}))
        try:
            run = start_run(kind, variant, options, by=self.token.owner)
        except RefitError as error:
            raise ApiError.in_field("variant", str(error)) from error
        location = request.build_absolute_uri(reverse("api:refit", args=[run.pk]))
        return Response(RunSerializer(run).data, status=202, headers={"Location": location})


class RefitView(AdministratorView):
    @extend_schema(
        operation_id="read_refit",
        description="A run’s progress and, once it has finished, its version or the reason it failed.",
        responses={200: RunSerializer} | problems(404),
        tags=["Refits"],
    )
    def get(self, request: Request, id: int) -> Response:
        return Response(RunSerializer(get_object_or_404(_runs(), pk=id)).data)


def _options(kind: str, given: dict[str, Any]) -> dict[str, Any]:
    form_class = get_kind(kind).options_form
    form = form_class(defaults_of(form_class) | given)
    if not given.keys() <= form.fields.keys() or any(isinstance(value, dict | list) for value in given.values()):
        message = f"Give single values for: {', '.join(form.fields)}." if form.fields else "This kind has no options."
        raise serializers.ValidationError({"options": message})
    if not form.is_valid():
        raise serializers.ValidationError(
            {"options": {name: [*map(str, errors)] for name, errors in form.errors.items()}}
        )
    return dict(form.cleaned_data)
