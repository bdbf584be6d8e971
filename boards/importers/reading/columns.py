"""What trackers and people call each field, as a CSV column, a JSON field or in front matter."""

import re
from collections.abc import Iterable, Sequence

from boards.importers.meanings import Meanings, fold
from boards.importers.reading.vocabulary import split

#: The columns of an export.
OWN = (
    *("key", "title", "status", "priority", "labels", "blocked_on", "assignee", "hold", "hold_reason", "not_before"),
    *("position", "wave", "board_order", "body"),
)
# Where a file has several of a field's names, the first listed wins.
_NAMES = {
    "key": """identifier, issue key, id, task id, issue id, iid, work item id, story id, ticket id, item id, card id,
        task key, number, issue number, task number, no, nr, #, ref, code, clave, chave, cle, schlussel, codigo, numero,
        nummer, identificador, identifiant""",
    "title": """summary, task, task name, name, task title, issue title, story title, card name, item name, subject,
        titulo, resumen, resumo, tarea, tarefa, nombre, nome, asunto, titre, resume, tache, nom, titel, aufgabe,
        zusammenfassung, betreff, user story, requirement, feature, text""",
    "body": """description, details, notes, desc, task description, card description, content, repro steps,
        descripcion, notas, descricao, beschreibung, notizen""",
    "criteria": """acceptance criteria, acceptance, steps, criterios de aceptacion, criterios de aceitacao,
        criteres d acceptation, akzeptanzkriterien""",
    "status": """state name, state, task status, issue status, current state, status name, estado, estatus, situacao,
        statut, etat, zustand, list name, section column""",
    "completed": """completed at, done, is done, is completed, is complete, complete, finished, passes, closed,
        closed at, closed at utc, completed on, completed date, date completed, completion date, closed date, hecho,
        hecha, completado, completada, terminada, feito, concluido, concluida, fait, termine, terminee, erledigt,
        fertig""",
    "archived": "archived at",
    "priority": "prio, prioridad, prioridade, priorite, prioritat",
    "labels": "tags, label, tag, etiquetas, rotulos, etiquettes, stichworter",
    "blocked_on": """blocked by, depends on, dependencies, depends, dependency, deps, blocked by dependencies, blockers,
        predecessors, predecessor, prerequisites, requires, depends on ids, dependency ids, depende de, dependencias,
        bloqueado por, bloqueada por, depend de, dependances, bloque par, abhangigkeiten, abhangig von,
        blockiert durch, vorganger""",
    "blocks": "blocking, blocking dependencies, successors, bloquea, bloqueia, blockiert, nachfolger",
    "relations": "",
    "parent": """parent id, parent key, parent task, parent task id, parent issue, parent item, parent work item,
        epic link, padre, tarea principal, pai, tarefa principal, tache parente, ubergeordnet, ubergeordnete aufgabe""",
    "subtasks": "children",
    "assignee": "agent",
    "people": """assignee username, assignees, assigned to, owner, responsable, responsavel, asignado a, assigne a,
        bearbeiter""",
    "type": "work item type, issue type, tipo, typ",
    "not_before": "defer until",
    "phase": "fase",
    "milestone": "",
    "story": "",
    "difficulty": "",
    **dict.fromkeys(("hold", "hold_reason", "position", "wave", "board_order"), ""),
}
#: Starts the name of a column that is not read.
UNREAD = "?"
_MANY = ("labels", "blocked_on", "blocks")
_OTHER_ID = re.compile(r"(?!parent|project|epic|sprint|user|assignee|board|list|team)\w+_(?:id|key|no|number)")
_LEVEL = re.compile(r"title_\d")


def _squash(name: str) -> str:
    return fold(name).replace(" ", "")


_FIELDS = {
    _squash(name): (field, rank)
    for field, names in _NAMES.items()
    for rank, name in enumerate([field, *filter(None, split(names))])
}


def field_of(name: str, meanings: Meanings) -> str:
    """Azure DevOps shows a tree as the columns Title 1, Title 2 and so on."""
    return meanings.get("column", name) or _FIELDS.get(_squash(name), ("title" if _LEVEL.fullmatch(name) else "",))[0]


def resolve(names: Sequence[str], meanings: Meanings) -> list[str]:
    """The field that each of a file's columns fills."""
    ranked = []
    for at, name in enumerate(names):
        if mapped := meanings.get("column", name):
            ranked.append((-1, at, mapped))
        elif known := _FIELDS.get(_squash(name)):
            ranked.append((known[1], at, known[0]))
        elif _LEVEL.fullmatch(name):
            ranked.append((0, at, name))
        elif at == 0 and _OTHER_ID.fullmatch(name):
            ranked.append((len(_FIELDS), at, "key"))
    fields, taken = [UNREAD + name for name in names], set()
    for _, at, field in sorted(ranked):
        if field not in taken or field in (*_MANY, "ignore"):
            fields[at] = field
            taken.add(field)
    # A list with nothing but a description has its titles there.
    if not any(field.startswith("title") for field in taken):
        return ["title" if field == "body" else field for field in fields]
    return fields


def has_title(names: Iterable[str], meanings: Meanings) -> bool:
    return any(field_of(name, meanings) in ("title", "body") for name in names)
