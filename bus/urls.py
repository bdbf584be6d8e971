from django.urls import path

from bus import repo_views, views

_VIEWS = {
    "api/links": views.Links,
    "api/links/<int:id>": views.OneLink,
    "api/questions": views.Questions,
    "api/questions/<str:id>": views.OneQuestion,
    "api/questions/<str:id>/answer": views.AnswerQuestion,
    "api/questions/<str:id>/close": views.CloseQuestion,
    "api/boards/<str:slug>/bus": views.BoardOnBus,
    "api/boards/<str:slug>/bus-token": views.BusToken,
    "api/boards/<str:slug>/bus-address": repo_views.BusAddress,
    "api/repos": repo_views.Repos,
}

urlpatterns = [path(route, view.as_view()) for route, view in _VIEWS.items()]
