from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html
from django.utils.text import Truncator

from bus import lifecycle
from bus.models import Link, Question, Status
from console.admin.base import Screen, column
from console.admin.filters import choice_filter
from console.forms.base import OwnedForm
from console.templatetags import console as show
from core.change import Change


class LinkForm(OwnedForm):
    class Meta:
        model = Link
        fields = ("first", "second", "daily_limit")
        labels = {"first": "One project", "second": "The other"}

    def _post_clean(self) -> None:
        """The lifecycle puts the two ends in order, and checks them."""


@admin.register(Link)
class LinkScreen(Screen):
    about = "Two projects can ask each other questions only while you link them."
    symbol = "link"
    on_removal = "Their open questions to each other are closed."
    removal_words = ("Unlink", "Unlinked")
    form = LinkForm
    remove = staticmethod(lifecycle.unlink)
    list_display = ("between", "asked", "linked")
    linked = column("Linked", "created_at", show.ago)
    list_select_related = ("first", "second")
    ordering = ("-id",)

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return ("daily_limit",) if obj else ("first", "second", "daily_limit")

    def after_removal(self) -> str:
        return reverse("admin:map")

    def between(self, link: Link) -> str:
        return show.edit_link(link, str(link))

    @admin.display(description="Questions today")
    def asked(self, link: Link) -> str:
        return f"{link.asked_in_window if link.window_ends_at > timezone.now() else 0:,} of {link.daily_limit:,}"

    def create(self, change: Change, form: LinkForm) -> Link:
        values = form.cleaned_data
        return lifecycle.link(change, values["first"], values["second"], values["daily_limit"])

    def edit(self, change: Change, link: Link, form: LinkForm) -> None:
        lifecycle.set_daily_limit(change, link, form.cleaned_data["daily_limit"])


@admin.register(Question)
class QuestionScreen(Screen):
    about = "Questions that linked projects have asked each other."
    symbol = "forum"
    list_display = ("text", "route", "state", "asked")
    state = column("Status", "status", show.badge)
    asked = column("Asked", "asked_at", show.ago)
    list_filter = (choice_filter("status", Status.choices),)
    search_fields = ("question", "answer")
    ordering = ("-asked_at",)

    def url_of(self, row: Question) -> str:
        return reverse("admin:question", args=[row.id])

    @admin.display(description="Question")
    def text(self, question: Question) -> str:
        start = Truncator(question.question[:200]).chars(120)
        return format_html('<a class="named" href="{}"><span>{}</span></a>', self.url_of(question), start)

    def route(self, question: Question) -> str:
        return f"{question.from_project} → {question.to_project}"
