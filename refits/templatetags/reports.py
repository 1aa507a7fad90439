from django import template
from django.template.context import RequestContext
from django.template.loader import render_to_string

from refits.report import Include

register = template.Library()


@register.simple_tag(takes_context=True)
def included(context: RequestContext, block: Include) -> str:
    return render_to_string(block.template, {"version": context["version"], **block.context}, context.request)
