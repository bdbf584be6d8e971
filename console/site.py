"""The admin site: what every page shares, and who gets in."""

from collections.abc import Callable
from functools import wraps
from math import ceil
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBadRequest
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import path, reverse
from django.utils.decorators import method_decorator
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_protect
from unfold.sites import UnfoldAdminSite

from console import navigation, throttle, workspace
from console.owner import came_from
from core.errors import Forbidden, NotFound

# Nothing loads from another host, whatever a card says. Unfold's Alpine needs inline and evaluated script.
_POLICY = "default-src 'self' 'unsafe-inline' 'unsafe-eval'; img-src 'self' data:; form-action 'self'; base-uri 'none'"


class ConsoleSite(UnfoldAdminSite):
    def get_urls(self) -> list[Any]:
        from console.routes import PAGES

        return [path(route, self.admin_view(view), name=name) for route, view, name in PAGES] + super().get_urls()

    def admin_view(self, view: Callable[..., Any], cacheable: bool = False) -> Any:
        @wraps(view)
        def checked(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
            if _has_nul(request):
                return HttpResponseBadRequest("The request has a NUL character.", content_type="text/plain")
            try:
                turned_away = workspace.enter(request)
                # Logging out must work from any page.
                is_leaving = request.path == reverse("admin:logout")
                response = turned_away if turned_away and not is_leaving else view(request, *args, **kwargs)
            except (Http404, NotFound):
                context = self.each_context(request) | {"title": "Not found"}
                response = TemplateResponse(request, "console/not_found.html", context, status=404)
            except (PermissionDenied, Forbidden):
                context = self.each_context(request) | {"title": "Not allowed"}
                response = TemplateResponse(request, "console/not_allowed.html", context, status=403)
            response["Content-Security-Policy"] = _POLICY
            return response

        guarded = super().admin_view(checked, cacheable)

        @wraps(guarded)
        def entry(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
            if self.has_permission(request):
                return guarded(request, *args, **kwargs)
            if "HX-Request" in request.headers:
                # A poll would follow the redirect, and put the login form in the middle of its page.
                return HttpResponse(status=204, headers={"HX-Refresh": "true"})
            # Logging in leads on with a GET, so after a POST it leads to the page that the form was on.
            onward = came_from(request) if request.method == "POST" else request.get_full_path()
            return redirect_to_login(onward, reverse("admin:login"))

        return entry

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        context = super().each_context(request)
        return (
            context | navigation.of(request)
            if getattr(request, "caller", None) and self.has_permission(request)
            else context
        )

    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> list[Any]:
        """Empty, because console.navigation lists the pages."""
        return []

    def app_index(self, request: HttpRequest, app_label: str, extra_context: Any = None) -> Any:
        return redirect("admin:index")

    @method_decorator([never_cache, csrf_protect])
    @login_not_required
    def login(self, request: HttpRequest, extra_context: Any = None) -> Any:
        if request.method != "POST":
            return super().login(request, extra_context)
        who = request.POST.get("username", ""), request.META.get("REMOTE_ADDR", "")
        if seconds := throttle.admit(*who):
            context = self.each_context(request) | {"title": "Log in", "wait_minutes": ceil(seconds / 60)}
            headers = {"Retry-After": str(seconds)}
            return TemplateResponse(request, "admin/login.html", context, status=429, headers=headers)
        response = super().login(request, extra_context)
        if response.status_code == 302:
            throttle.forgive(*who)
            workspace.choose_at_login(request)
        return response

    def logout(self, request: HttpRequest, extra_context: Any = None) -> Any:
        response = super().logout(request, extra_context)
        return redirect("admin:login") if request.method == "POST" else response


def _has_nul(request: HttpRequest) -> bool:
    """PostgreSQL cannot compare or store one."""
    values = (value for given in (request.GET, request.POST) for _, some in given.lists() for value in some)
    return "\0" in request.path or any("\0" in value for value in values)
