"""Diffs as the real git writes them."""

import html
import re
import subprocess

from console import diffs, syntax


def git(folder, *arguments):
    return subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True).stdout.decode()


def test_gits_own_diff_is_read_into_files_with_true_line_numbers(tmp_path):
    before = {"schema.sql": "-- a/old\nSELECT 1;\n", "gone.txt": "y\n", "old name.txt": "same\n" * 9, "run.sh": ""}
    after = {"schema.sql": "++ b/new\nform\ffeed\nSELECT 1;", "new name.txt": "same\n" * 9, "café b.py": "x\n"}
    git(tmp_path, "init")
    trees = []
    for files in (before, after | {"logo.png": "\0", "run.sh": ""}):
        for file in tmp_path.glob("[!.]*"):
            file.unlink()
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        (tmp_path / "run.sh").chmod(0o755 if trees else 0o644)
        git(tmp_path, "add", "--all")
        trees.append(git(tmp_path, "write-tree").strip())
    found = {file.path: file for file in diffs.parse(git(tmp_path, "diff", "-M", *trees))}
    assert {path: (file.status, file.added, file.removed) for path, file in found.items()} == {
        "café b.py": ("new", 1, 0),
        "gone.txt": ("deleted", 0, 1),
        "logo.png": ("new", 0, 0),
        "new name.txt": ("renamed", 0, 0),
        "run.sh": ("", 0, 0),
        "schema.sql": ("", 3, 2),
    }
    added = [(line.new, line.text) for line in found["schema.sql"].lines if line.kind == "added"]
    assert added == [(1, "++ b/new"), (2, "form\ffeed"), (3, "SELECT 1;")]
    assert "Binary" in found["logo.png"].lines[0].text and "100755" in found["run.sh"].lines[1].text


def test_text_that_is_no_diff_is_still_shown():
    assert [line.text for line in diffs.parse("I changed\ntwo things")[0].lines] == ["I changed", "two things"]


def test_colours_span_lines_and_change_no_text():
    code = ['def f(a="<b>"):', '    """One', '    two"""', "\treturn 1 & 2"]
    files = diffs.parse("+++ b/a.py\n@@ -0,0 +1,5 @@\n" + "".join(f"+{line}\n" for line in [*code, "# \u202e"]))
    syntax.colour(files)
    shown = [line.html for line in files[0].lines[1:]]
    assert [html.unescape(re.sub("<[^>]*>", "", line)) for line in shown] == [*code, "# U+202E"]
    assert 'syntax-keyword">def' in shown[0] and "syntax-string" in shown[2]
