"""Which rows a bulk action means: those that the list showed, whatever has happened to them since."""

from datetime import timedelta
from typing import Any

from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.db import connection
from django.db.models import F, Func, QuerySet, TextField
from django.db.models.functions import Cast
from django.http import QueryDict
from django.utils import timezone

from console.models import Selection
from core.errors import Conflict

KEPT = timedelta(days=1)
#: The fields of a list's form that say what was chosen. A confirmation sends them on.
FIELDS = ("action", "select_across", "selection", "drawn", ACTION_CHECKBOX_NAME)

# The digest lets every page of an unchanged list share one row.
_STORE = """
INSERT INTO console_selection (digest, ids, used_at)
SELECT encode(sha256(convert_to(array_to_string(ids, ' '), 'UTF8')), 'hex'), ids, %s
FROM (SELECT ARRAY({}) AS ids OFFSET 0) listed
ON CONFLICT (digest) DO UPDATE SET used_at = excluded.used_at
RETURNING digest, cardinality(ids)
"""


def store(rows: QuerySet[Any]) -> tuple[str, int]:
    """The name under which these rows are kept, and how many they are. The ids never leave the database."""
    Selection.objects.filter(used_at__lt=timezone.now() - KEPT).delete()
    statement, values = rows.order_by().values_list(Cast("pk", TextField())).query.sql_with_params()
    with connection.cursor() as cursor:
        cursor.execute(_STORE.format(statement), [timezone.now(), *values])
        digest, count = cursor.fetchone()
    return digest, count


def chosen(rows: QuerySet[Any], posted: QueryDict) -> tuple[QuerySet[Any], list[str]]:
    """Those of the rows that were chosen, and the ids of all that were, deleted ones too."""
    rows = rows.alias(text_id=Cast("pk", TextField()))
    if posted.get("select_across") != "1":
        ids = posted.getlist(ACTION_CHECKBOX_NAME)
        return rows.filter(text_id__in=ids), ids
    stored = Selection.objects.filter(digest=posted.get("selection", ""), used_at__gte=timezone.now() - KEPT)
    if not (selection := stored.first()):
        raise Conflict("stale", "That list is too old to act on. Nothing was changed; choose again.")
    members = stored.values_list(Func(F("ids"), function="unnest", output_field=TextField()))
    return rows.filter(text_id__in=members), selection.ids
