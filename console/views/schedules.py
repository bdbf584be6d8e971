"""What a schedule's form shows while its times are typed."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils import timezone
from django.views.decorators.http import require_safe

from core.errors import Refusal
from dispatch_queue.schedules import cron


@require_safe
def next_times(request: HttpRequest) -> HttpResponse:
    now, context = timezone.now(), dict[str, Any]()
    try:
        if typed := request.GET.get("cron", "").strip()[:200]:
            expression, zone = cron.read_expression(typed, now), cron.read_zone(request.GET.get("timezone", ""))
            context = {"words": cron.in_words(expression), "times": cron.times_after(expression, zone, now, 3)}
    except Refusal as refusal:
        context = {"error": refusal.detail}
    return TemplateResponse(request, "console/parts/next_times.html", context)
