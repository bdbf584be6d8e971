from pathlib import Path
from shutil import copyfileobj
from tempfile import NamedTemporaryFile
from typing import Any

from rest_framework import serializers
from rest_framework.parsers import MultiPartParser

from agents import models, scores
from api.base import ApiView, operation
from api.paging import PageQuery, page_of
from api.serializers import Fields, Number, Strict, StrictModel, show
from boards import access
from boards.score_files import read_scores
from core import limits


class Score(StrictModel):
    class Meta:
        model = models.Score
        fields = ("id", "model", "role", "score")


class Rescoring(Strict):
    score = Number()


class ScoreFile(Strict):
    file = serializers.FileField(allow_empty_file=True)


class ScoreCount(Strict):
    imported = serializers.IntegerField()


class Scores(ApiView):
    @operation(page_of(Score), query=PageQuery)
    def get(self, given: Fields) -> Any:
        """List scores"""
        return self.page(access.visible(self.caller, models.Score), ["id"], given, Score)

    @operation(Score, body=Score, status=201)
    def post(self, given: Fields) -> Any:
        """Set a model's score for a role"""
        row = (given["model"], given["role"], given["score"])
        return self.create(lambda change: show(Score, scores.set_scores(change, [row])[0]))


class ImportScores(ApiView):
    parser_classes = (MultiPartParser,)
    max_bytes = limits.SCORES_BYTES

    @operation(ScoreCount, body=ScoreFile, bulk=True)
    def post(self, given: Fields) -> Any:
        """Add or replace scores from a CSV or JSON file"""
        with NamedTemporaryFile() as copy:
            copyfileobj(given["file"], copy)
            copy.flush()
            rows = read_scores(Path(copy.name))
        with self.change(scores.set_scores) as change:
            return {"imported": len(scores.set_scores(change, rows))}


class OneScore(ApiView):
    @operation(Score)
    def get(self, given: Fields, id: int) -> Any:
        """Read a score"""
        return show(Score, access.find(self.caller, models.Score, id))

    @operation(Score, body=Rescoring)
    def patch(self, given: Fields, id: int) -> Any:
        """Change a score"""
        with self.change() as change:
            old = access.find(self.caller, models.Score, id)
            return show(Score, scores.set_scores(change, [(old.model, old.role, given.get("score", old.score))])[0])

    @operation()
    def delete(self, given: Fields, id: int) -> None:
        """Delete a score"""
        with self.change() as change:
            scores.delete_score(change, access.find(self.caller, models.Score, id))
