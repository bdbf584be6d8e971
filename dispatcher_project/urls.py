from django.urls import include, path
from django.views.generic import RedirectView

urlpatterns = [
    path("", include("api.urls")),
    path("", include("bus.urls")),
    path("admin/", include("console.urls")),
    path("", RedirectView.as_view(url="/admin/")),
]
