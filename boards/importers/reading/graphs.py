"""Cycles in a graph whose nodes are numbered from 0. Nothing here recurses, since a chain may be a million long."""

from collections.abc import Iterable, Sequence

Graph = Sequence[Sequence[int]]


def reverse(graph: Graph) -> list[list[int]]:
    sources: list[list[int]] = [[] for _ in graph]
    for node, targets in enumerate(graph):
        for target in targets:
            sources[target].append(node)
    return sources


def _finishing_order(graph: Graph, roots: Iterable[int], seen: bytearray) -> list[int]:
    finished = []
    for root in roots:
        if seen[root]:
            continue
        seen[root] = True
        stack = [(root, iter(graph[root]))]
        while stack:
            for target in stack[-1][1]:
                if not seen[target]:
                    seen[target] = True
                    stack.append((target, iter(graph[target])))
                    break
            else:
                finished.append(stack.pop()[0])
    return finished


def knots(graph: Graph) -> list[set[int]]:
    """The groups of nodes that lie on cycles with each other (Kosaraju's strongly connected components)."""
    if all(target < node for node, targets in enumerate(graph) for target in targets):
        return []
    sources, seen = reverse(graph), bytearray(len(graph))
    order = _finishing_order(graph, range(len(graph)), bytearray(len(graph)))
    groups = (_finishing_order(sources, [node], seen) for node in reversed(order) if not seen[node])
    return [set(group) for group in groups if len(group) > 1 or group[0] in graph[group[0]]]


def cycle_in(graph: Graph, knot: set[int]) -> list[int]:
    """One cycle of a knot, with its first node repeated at the end."""
    path: dict[int, int] = {}
    node = min(knot)
    while node not in path:
        path[node] = len(path)
        node = next(target for target in graph[node] if target in knot)
    return [*list(path)[path[node] :], node]
