"""The pieces that every app's pages share: navigation links, lists, form errors and plots."""

from collections.abc import Iterator
from typing import Any

from django import forms, template
from django.core.paginator import Page
from django.template.context import RequestContext
from django.template.defaulttags import querystring
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString

from registry.plots import Plot

register = template.Library()


@register.simple_tag(takes_context=True)
def nav_link(context: RequestContext, name: str, label: str) -> SafeString:
    """A link that is marked as current on its own page and on those beneath it."""
    url, path = reverse(name), context.request.path
    if path == url or (url != "/" and path.startswith(url)):
        return format_html('<a href="{}" aria-current="{}">{}</a>', url, "page" if path == url else "true", label)
    return format_html('<a href="{}">{}</a>', url, label)


@register.inclusion_tag("components/pagination.html", takes_context=True)
def pagination(context: RequestContext, page: Page[Any]) -> dict[str, Any]:
    return {"page": page, "query": context.request.GET}


@register.simple_tag(takes_context=True)
def sort_header(context: RequestContext, field: str, label: str, css_class: str = "") -> SafeString:
    """A column heading that sets `?sort=`. A view names its default order in the context variable `sort`."""
    current = context.get("sort") or context.request.GET.get("sort")
    direction = {field: "ascending", f"-{field}": "descending"}.get(current or "")
    return format_html(
        '<th scope="col" class="{}"{}><a class="sort" href="{}">{}</a></th>',
        css_class,
        format_html(' aria-sort="{}"', direction) if direction else "",
        querystring(context, sort=f"-{field}" if current == field else field, page=None),
        label,
    )


@register.inclusion_tag("components/error_summary.html")
def error_summary(submitted: forms.BaseForm | list[forms.BaseForm]) -> dict[str, Any]:
    listed = submitted if isinstance(submitted, list) else [submitted]
    return {"problems": [problem for form in listed for problem in _problems(form)]}


def _problems(form: forms.BaseForm) -> Iterator[dict[str, Any]]:
    for message in form.non_field_errors():
        yield {"message": message}
    for field in form:
        for message in field.errors:
            # A group of choices has no id of its own to take the focus, so the link goes to its first.
            target = "" if field.is_hidden else field.id_for_label or f"{field.auto_id}_0"
            yield {"message": message, "label": field.label, "target": target}


@register.filter
def stands_out_as_optional(field: forms.BoundField) -> bool:
    """Saying "optional" helps only in a form that mostly is not."""
    fields = [other for other in field.form.fields.values() if not other.widget.is_hidden]
    if field.field.required or getattr(field.field, "is_sometimes_required", False):
        return False
    return 2 * sum(other.required for other in fields) >= len(fields)


@register.inclusion_tag("components/plot.html")
def plot(figure: Plot) -> dict[str, Any]:
    return {"plot": figure}
