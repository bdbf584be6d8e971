"""The part of a claim that tells an agent about the plan around its card."""

#: A subquery on the card `c`. It gives the plan's header and the text of the card's phase, or "".
PLAN_OF_CARD = """
SELECT coalesce(string_agg((SELECT text FROM importers_plantext WHERE board_id = c.board_id AND digest = part.digest),
                           E'\\n\\n' ORDER BY n), '')
FROM jsonb_array_elements_text(c.source -> 'plan' -> 'context') WITH ORDINALITY AS part(digest, n)
"""
