"""The usual words for a status or a priority, in English, Spanish, Portuguese, French and German, without accents."""

STATUS_WORDS = {
    "backlog": """backlog, triage, icebox, ideas, someday, later, draft, drafted, ideias, idees, ideen, borrador,
        rascunho, brouillon, entwurf, ruckstand""",
    "open": """open, opened, reopened, abierto, abierta, reabierto, reabierta, aberto, aberta, reaberto, ouvert,
        ouverte, rouvert, offen, erneut geoffnet""",
    "todo": """todo, to do, todos, to dos, new, pending, not started, unstarted, planned, next, up next, next up,
        selected for development, queued, not done, incomplete, to be done, things to do, inbox, proposed, por hacer,
        para hacer, pendiente, pendientes, nuevo, nueva, sin empezar, no iniciado, a fazer, para fazer, por fazer,
        fazer, pendente, pendentes, novo, nao iniciado, nao iniciada, a faire, nouveau, non commence, pas commence,
        zu erledigen, zu tun, neu, nicht begonnen, geplant, seleccionado para desarrollo,
        selecionado para desenvolvimento, selectionne pour le developpement, zur entwicklung ausgewahlt""",
    "ready": "ready, ready for dev, ready for development, ready to start, pret, bereit",
    "in_progress": """in progress, inprogress, doing, started, wip, work in progress, active, in development, hooked,
        ongoing, underway, working, working on it, in process, en curso, en progreso, en proceso, haciendo,
        en desarrollo, em andamento, em progresso, em curso, fazendo, em desenvolvimento, en cours, in arbeit,
        in bearbeitung, wird ausgefuhrt""",
    "in_review": """in review, review, code review, under review, ready for review, needs review, to review, testing,
        in testing, in test, qa, in qa, ready for qa, en revision, revision, en pruebas, em revisao, revisao, em teste,
        em analise, en revue, revue, en test, a valider, a tester, in prufung, wird uberpruft""",
    "blocked": """blocked, waiting, on hold, stuck, bloqueado, bloqueada, en espera, em espera, aguardando, impedido,
        bloque, bloquee, en attente, blockiert, wartend, warten""",
    "done": """done, closed, complete, completed, resolved, finished, fixed, shipped, released, merged, implemented,
        deployed, delivered, hecho, hecha, hechos, hechas, terminado, terminada, terminados, terminadas, finalizado,
        finalizada, finalizados, finalizadas, completado, completada, completadas, cerrado, cerrada, resuelto, resuelta,
        feito, feita, feitos, concluido, concluida, concluidos, concluidas, fechado, fechada, resolvido, resolvida,
        fait, faite, faits, termine, terminee, termines, terminees, termine e, fini, finie, ferme, fermee, resolu,
        resolue, fertig, erledigt, abgeschlossen, geschlossen, gelost""",
    "cancelled": """cancelled, canceled, skipped, skip, duplicate, rejected, declined, dropped, obsolete, abandoned,
        invalid, removed, superseded, not planned, wont do, won t do, wont fix, won t fix, wontfix, cannot reproduce,
        out of scope, reverted, cancelado, cancelada, descartado, descartada, rechazado, rechazada, duplicado,
        duplicada, no se hara, rejeitado, nao sera feito, annule, annulee, abandonne, rejete, doublon,
        ne sera pas fait, abgebrochen, storniert, verworfen, abgelehnt, duplikat, wird nicht gemacht""",
    "deferred": """deferred, parked, postponed, pinned, paused, aplazado, pospuesto, pausado, adiado, reporte,
        en pause, zuruckgestellt, verschoben, pausiert""",
}
#: From the least urgent to the most.
PRIORITY_WORDS = (
    """none, no priority, lowest, very low, trivial, p4, ninguna, mas baja, muy baja, nenhuma, mais baixa, muito baixa,
        aucune, la plus basse, tres basse, keine, niedrigste, sehr niedrig, won t have, wont have,
        won t, won t this release""",
    "low, minor, p3, could, nice to have, baja, bajo, menor, baixa, baixo, basse, faible, mineure, niedrig, gering",
    "medium, med, normal, moderate, p2, should, media, medio, moyenne, moyen, normale, mittel",
    "high, major, p1, must, alta, alto, mayor, haute, elevee, majeure, hoch",
    """urgent, highest, very high, critical, blocker, p0, urgente, critica, critico, mas alta, muy alta, mais alta,
        muito alta, critique, la plus haute, la plus elevee, tres haute, bloquante, dringend, kritisch, hochste,
        sehr hoch""",
)
#: Words around a status that do not change it, as in "Done this week".
FILLERS = """sprint, task, tasks, item, items, card, cards, list, product, project, this, current, currently, recently,
    week, tareas, tarefas, itens, taches, aufgaben"""
YES = "yes, y, true, 1, x, si, sim, oui, ja, verdadero, verdadeiro, vrai, wahr, checked"
NO = "no, n, false, 0, nao, non, nein, falso, faux, falsch, unchecked"
#: What people write where a task depends on nothing.
NOTHING = "none, no, n a, na, nil, null, nothing, ninguna, ninguno, nenhuma, nenhum, aucune, aucun, keine"


def split(words: str) -> list[str]:
    return [word.strip() for word in words.split(",")]
