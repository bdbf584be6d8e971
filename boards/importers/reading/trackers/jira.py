"""Jira's CSV export."""

import re
from collections.abc import Iterable

from boards.importers.meanings import fold
from boards.importers.reading import prose, words
from boards.importers.reading.items import Item
from boards.importers.reading.vocabulary import split
from boards.importers.records import Plan, Record, oldest_first, sections
from boards.models import CLOSED

#: Its own names for the fields that `--map` can name.
NAMES = {"key": "issue_key", "title": "summary", "body": "description"}
# Jira writes its headers in the user's language.
_TRANSLATIONS = {
    "summary": "resumen, resumo, resume, zusammenfassung",
    "issue_key": """clave de incidencia, clave de la incidencia, clave de actividad, chave da item, chave do item,
        chave do problema, chave da pendencia, cle de ticket, cle du ticket, cle de demande, vorgangsschlussel,
        work item key""",
    "issue_id": "id de la incidencia, id de incidencia, id da item, id do item, id de ticket, vorgangs id",
    "issue_type": "tipo de incidencia, tipo de item, type de ticket, type de demande, vorgangstyp, work type",
    "status": "estado, etat, statut, situacao",
    "status_category": "categoria de estado, categoria do status, categorie d etat, statuskategorie",
    "resolution": "resolucion, resolucao, losung",
    "priority": "prioridad, prioridade, priorite, prioritat",
    "description": "descripcion, descricao, beschreibung",
    "labels": "etiquetas, rotulos, categorias, etiquettes, stichworter",
    "components": "component s, componentes, composants, komponenten",
    "assignee": "persona asignada, responsable, responsavel, personne assignee, bearbeiter, zugewiesene person",
    "parent": "principal, pai, ubergeordnet, parent id, custom field epic link",
}
_ENGLISH = {name.replace(" ", "_"): own for own, names in _TRANSLATIONS.items() for name in split(names)}
_LINK = re.compile(r"link|enlace|vinculo|lien|verknupfung")
_INWARD = re.compile(r"inward|entra(?:nte?|da)|intern|eingehend|innen")
_OUTWARD = re.compile(r"outward|sali(?:ente|da)|saida|extern|sortant|ausgehend|au(?:ss|ß)en")
_BLOCKS = re.compile(r"_(?:block(?:s|er|iert)|bloque(?:a|ia)?)$")
_MAY_BLOCK = re.compile(r"block|bloq|depend|gantt|preced|predec|success|finish|prereq|requir|follow|abhang")
_UNRESOLVED = ("", "unresolved", "sin resolver", "nao resolvido", "non resolu", "nicht erledigt", "ungelost")
# In other trackers these two may mean "ready".
_DONE = dict.fromkeys(("listo", "pronto"), "done")


def name_of(column: str) -> str:
    return _ENGLISH.get(column, column)


def read(plan: Plan, items: Iterable[Item]) -> None:
    keys_by_id = {}
    for item in items:
        labels = item.texts("labels")
        record = Record(
            item.where,
            item.key("issue_key", "key", "issue_id"),
            item.text("summary"),
            sections(
                ("", item.text("description")),
                ("Acceptance criteria", "\n".join(_cells(item, "custom_field_acceptance_criteria"))),
            ),
            labels=labels + [f"component:{name}" for name in item.texts("components")],
            waits_for=item.texts("blocked_on"),
            blocks=item.texts("blocks"),
            parents=item.texts("parent"),
            tags=[item.text("assignee"), *labels],
            identity=item.text("issue_id"),
        )
        if kind := item.text("issue_type"):
            record.labels.append(f"type:{kind.lower()}")
        _read_status(plan, record, item)
        words.read_priority(plan, record, item.text("priority"))
        _read_links(plan, record, item)
        keys_by_id[record.identity.removesuffix(".0")] = record.key
        plan.records.append(record)

    for record in plan.records:
        record.parents = [keys_by_id.get(ref.removesuffix(".0"), ref) for ref in record.parents]
    oldest_first(plan.records)


def _read_links(plan: Plan, record: Record, item: Item) -> None:
    """Teams add link types of their own, whose name does not say which end goes first."""
    for name in filter(_LINK.search, item.fields):
        meant = plan.meanings.get("link", name)
        if not meant and _BLOCKS.search(name):
            meant = "blocked_on" if _INWARD.search(name) else "blocks" if _OUTWARD.search(name) else None
        if meant in ("blocked_on", "blocks"):
            record.link(item.texts(name), waits=meant == "blocked_on")
        elif _MAY_BLOCK.search(name):
            plan.not_understood(record, "link", name)
    prose.read(plan, record, record.body)


def _cells(item: Item, name: str) -> list[str]:
    value = item.fields.get(name, [])
    return value if isinstance(value, list) else [value]


def _read_status(plan: Plan, record: Record, item: Item) -> None:
    resolution = item.text("resolution")
    resolved = fold(resolution) not in _UNRESOLVED
    stated = item.text("status_category")
    category = (
        words.status_of(stated) or _DONE.get(fold(stated or item.text("status"))) or ("done" if resolved else None)
    )
    words.read_status(plan, record, item.text("status"), category)
    if category == "done" and record.status not in CLOSED and stated:
        record.status, record.hold = "done", ""
    if record.status == "done" and words.status_of(resolution) == "cancelled":
        record.status = "cancelled"
