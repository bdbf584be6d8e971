"""A model screen that shows an owner only their own rows, and writes only through the lifecycle."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from operator import attrgetter
from typing import Any

from django.contrib import admin, messages
from django.contrib.admin.utils import unquote
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db.models import FloatField, IntegerField, Model, QuerySet
from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.text import capfirst
from unfold.admin import ModelAdmin

from boards.access import Right
from boards.models import Board
from console.forms.base import Amount, OwnedForm, WholeNumber
from console.owner import REFUSALS, caller_of, explain, may, visible, writing
from console.pages import page
from core.change import Change, is_long


def _altered(posted: QueryDict) -> dict[str, Any]:
    """The fields that differ from what the form showed. The form itself is only read once the change has begun."""
    return {name: value for name, value in posted.items() if value != posted.get(f"initial-{name}")}


def column(heading: str, path: str, draw: Callable[[Any], str], ordering: str | None = None) -> Any:
    """A list's column, which draws the attribute at `path` of each row."""
    return admin.display(lambda _, row: draw(attrgetter(path)(row)), description=heading, ordering=ordering)


class LenientPaginator(Paginator):
    """Past the last page it gives that page, where the admin would drop the list's filters."""

    def validate_number(self, number: Any) -> int:
        return max(1, min(int(number), self.num_pages))


class Screen(ModelAdmin):
    """Read-only until a subclass has `create`, `edit` or `remove`."""

    #: Whether its rows belong to the whole instance, and so only admins see them.
    for_admins = False
    #: What a person needs to see its rows, and to change them.
    right_to_view, right_to_change = Right.VIEW, Right.MANAGE
    #: The lifecycle's verb behind `edit`, if it may need a long change.
    edit_verb: Any = None
    #: Said under the list's heading, and in place of an empty list.
    about = ""
    symbol = "inbox"
    #: What removing a row is called, before and after.
    removal_words = ("Delete", "Deleted")
    on_removal = "This cannot be undone."

    create: Callable[..., Model]
    edit: Callable[..., None]
    remove: Callable[..., None]

    form = OwnedForm
    list_display_links = None
    empty_value_display = ""
    list_per_page = 50
    paginator = LenientPaginator
    list_max_show_all = 0
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    sortable_by: Sequence[str] = ()
    actions: Any = None
    change_list_template = "console/list.html"
    change_form_template = "console/form.html"

    @cached_property
    def noun(self) -> str:
        return str(self.opts.verbose_name)

    @cached_property
    def plural(self) -> str:
        return str(self.opts.verbose_name_plural)

    def counted(self, count: int) -> str:
        return f"{count:,} {self.noun if count == 1 else self.plural}"

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return caller_of(request).is_admin if self.for_admins else may(request, self.right_to_view)

    def may_change(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request) and may(request, self.right_to_change)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return hasattr(self, "create") and self.may_change(request)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return hasattr(self, "edit") and self.may_change(request)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return hasattr(self, "remove") and self.may_change(request)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        rows = super().get_queryset(request)
        if not self.for_admins:
            return rows & visible(request, self.model)
        return rows if caller_of(request).is_admin else rows.none()

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        """The filters take their own parameters. Any other could probe a column that no page shows."""
        return any(lookup == one.parameter_name for one in self.list_filter)

    def find(self, request: HttpRequest, object_id: str) -> Any:
        if not self.has_view_permission(request):
            raise PermissionDenied
        if (row := self.get_object(request, unquote(object_id))) is None:
            raise Http404
        return row

    def owner_of(self, request: HttpRequest, object_id: str | None) -> int:
        """Whose lock and audit log a write takes."""
        return caller_of(request).owner_id

    def _writing(self, request: HttpRequest, object_id: str | None, long: bool) -> AbstractContextManager[Change]:
        return writing(request, self.right_to_change, long=long, owner_id=self.owner_of(request, object_id))

    def list_url(self) -> str:
        return reverse(f"admin:{self.opts.app_label}_{self.opts.model_name}_changelist")

    def url_of(self, row: Any) -> str:
        """Where a row is read."""
        return self.list_url()

    # Lists

    def decorate(self, request: HttpRequest, rows: list[Any]) -> None:
        """Gives one page of rows what their columns need, in a fixed number of queries."""

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        listing = super().get_changelist_instance(request)
        listing.page_num = listing.paginator.validate_number(listing.page_num)
        listing.title = capfirst(self.plural)
        listing.tally = self.counted(listing.result_count)
        listing.result_list = list(listing.result_list) if listing.result_count else []
        is_editable = self.has_change_permission(request)
        for row in listing.result_list:
            row.is_editable = is_editable
        self.decorate(request, listing.result_list)
        return listing

    # Forms

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form = super().get_form(request, obj, change, **kwargs)
        form.caller, form.refusal = caller_of(request), getattr(request, "refusal", None)
        return form

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if isinstance(db_field, IntegerField | FloatField):
            kwargs["form_class"] = Amount if isinstance(db_field, FloatField) else WholeNumber
        field = super().formfield_for_dbfield(db_field, request, **kwargs)
        if field and db_field.is_relation:
            # The admin wraps the widget in links to pop-up pages, which the console does not have.
            field.widget = field.widget.widget
        return field

    def changeform_view(
        self, request: Any, object_id: str | None = None, form_url: str = "", extra_context: Any = None
    ) -> Any:
        row = self.find(request, object_id) if object_id else None
        if not self.may_change(request):
            raise PermissionDenied
        if row and not self.has_change_permission(request):
            return redirect(self.url_of(row))
        context = {
            "title": self.form_title(row),
            "cancel": self.url_of(row) if row else self.list_url(),
            "screen": self,
            "board": row if isinstance(row, Board) else None,
        }
        if request.method == "POST":
            try:
                long = row is not None and is_long(self.edit_verb, _altered(request.POST))
                with self._writing(request, object_id, long) as request.change:
                    return super().changeform_view(request, object_id, form_url, context)
            except REFUSALS as error:
                # Everything was rolled back. The form now fails with these words, and keeps what was typed.
                request.refusal = error
        return super().changeform_view(request, object_id, form_url, context)

    def form_title(self, row: Any) -> str:
        return f"Edit {row}" if row else f"New {self.noun}"

    def save_form(self, request: Any, form: Any, change: bool) -> Any:
        if change:
            # The form has put the new values on its instance, so the lifecycle would see no change there.
            row = self.find(request, str(form.instance.pk))
            self.edit(request.change, row, form)
        else:
            row = self.create(request.change, form)
        request.change.settle()
        return row

    def _leave_to_the_lifecycle(self, *args: Any, **kwargs: Any) -> None:
        """The verb has saved and audited."""

    save_model = save_related = log_addition = log_change = construct_change_message = _leave_to_the_lifecycle

    def response_add(self, request: HttpRequest, obj: Any, post_url_continue: Any = None) -> HttpResponse:
        messages.success(request, f"Added {obj}.")
        if "_addanother" in request.POST:
            return redirect(request.get_full_path())
        return redirect("admin:index" if "setup" in request.GET else self.url_of(obj))

    def response_change(self, request: HttpRequest, obj: Any) -> HttpResponse:
        messages.success(request, "Saved.")
        return redirect(self.url_of(obj))

    # Deleting

    def consequences(self, row: Any) -> str:
        return self.on_removal

    def delete_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        """Says in words what goes with the row, where the admin's own page would load and list all of it."""
        row = self.find(request, object_id)
        if not self.has_delete_permission(request):
            raise PermissionDenied
        (verb, done), name = self.removal_words, str(row)
        if request.method != "POST":
            text, cancel = self.consequences(row), self.url_of(row)
            return page(request, "confirm", title=f"{verb} {name}", verb=verb, text=text, cancel=cancel)
        try:
            with self._writing(request, object_id, is_long(self.remove)) as change:
                self.remove(change, self.find(request, object_id))
        except REFUSALS as error:
            messages.error(request, explain(error))
        else:
            messages.success(request, f"{done} {name}.")
        return redirect(self.after_removal())

    def after_removal(self) -> str:
        return self.list_url()

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        self.find(request, object_id)
        return redirect("admin:audit_entry_changelist")
