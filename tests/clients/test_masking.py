"""Secrets in text that leaves the machine."""

import pytest

from harness.secrets import LINE_CHARACTERS, Masker

# Made of parts, so that no scanner takes this file for a leak.
SHAPED = ["sk-" + "ant-api03-" + "aB3" * 20, "ghp" + "_" + "aB3" * 12, "AKIA" + "AB34" * 4, "dsb" + "_" + "ab3" * 16]
PRIVATE_KEY = (
    "-----BEGIN RSA " + "PRIVATE KEY-----\n" + ("aB3+" * 16 + "\n") * 2 + "aB3=\n-----END RSA PRIVATE KEY-----"
)
DOTENV = """\ufeff# Comment\r
export STRIPE_SECRET = "quoted välue 1" # Trailing\r
DB_PASS='single#quoted'
api_key=plain-value-2 # Trailing
DATABASE_URL=postgres://app:url-password@db.example/app
MAPS=f3a9c1e07b5d48a2b6c4
SIGNING_KEY="first-line-of-it
second-line-of-it"
HOST=db.example.internal
MODEL=claude-sonnet-4-5-20250929
MAX_TOKENS=10000000
USE_AUTH=true
AUTH_URL=http://localhost:3000
POSTGRES_PASSWORD=postgres
ADMIN_PASSWORD=hunter2
REDIS_PASSWORD=bookshop
"""
SECRET = [
    "quoted välue 1",
    "single#quoted",
    "plain-value-2",
    "url-password",
    "f3a9c1e07b5d48a2b6c4",
    "second-line-of-it",
]


@pytest.fixture
def masker(tmp_path):
    (tmp_path / "apps/web").mkdir(parents=True)
    (tmp_path / "apps/web/.env.local").write_bytes(DOTENV.encode())
    (tmp_path / ".env.example").write_text("API_KEY=your-key-here\n")
    env = {"GITHUB_TOKEN": "from-the-environment", "PWD": "/some/folder", "DISPATCHER_CARD_KEY": "login-page"}
    return Masker(env, tmp_path)


def streamed(masker, *pieces):
    seen = []
    lines = masker.lines(seen.append)
    for piece in pieces:
        lines.feed(1, piece)
    lines.close()
    return seen


@pytest.mark.parametrize("secret", [*SECRET, *SHAPED, "hunter2", "bookshop", "from-the-environment"])
def test_a_secret_is_masked_wherever_a_read_splits_it(masker, secret):
    assert masker.mask(f"a={secret};") == "a=[secret];"
    data = f"a={secret};".encode()
    for cut in range(len(data)):
        assert streamed(masker, data[:cut], data[cut:]) == ["a=[secret];"]


def test_ordinary_values_stay(masker):
    text = "db.example.internal claude-sonnet-4-5-20250929 10000000 true your-key-here /some/folder login-page "
    text += "postgres http://localhost:3000 task-1234567890123456789012 sk-learn-is-a-library-for-models"
    assert masker.mask(text) == text


def test_a_private_key_is_masked_whole_line_by_line_and_in_a_diff(masker):
    as_diff = "".join(f"+{line}\n" for line in PRIVATE_KEY.splitlines())
    for text in (PRIVATE_KEY, PRIVATE_KEY.replace("\n", "\\n"), as_diff):
        assert "aB3+" not in masker.mask(text)
        seen = streamed(masker, *(line.encode() for line in f"{text}\nafterwardsandlonger".splitlines(True)))
        assert "aB3+" not in "".join(seen) and seen[-1] == "afterwardsandlonger"


def test_cutting_leaves_no_part_of_a_secret(masker):
    [line] = streamed(masker, b"x" * (LINE_CHARACTERS - 10) + b"from-the-environment", b"y" * 10_000_000)
    assert "from" not in line and len(line) == LINE_CHARACTERS
    assert masker.tail(b"from-the-\x1b[31menvironment\0\xff", 10) == "[secret]\ufffd\ufffd"


def test_a_diff_that_adds_a_known_value_is_found_without_quoting_it(masker):
    def diff(*lines):
        return "diff --git a/a b.py b/a b.py\n--- a/a b.py\n+++ b/a b.py\t\n@@ -1 +1 @@\n" + "\n".join(lines)

    assert masker.found_in(diff("+KEY = 'plain-value-2'")) == ["a b.py would hold the value of api_key in .env.local"]
    for key in (SHAPED[0], PRIVATE_KEY):
        added = diff(*(f"+{line}" for line in key.splitlines()))
        assert masker.found_in(added) == ["a b.py would hold what looks like a key"]
    assert masker.found_in(diff("+AKIA" + "0" * 9 + "EXAMPLE")) == []
    assert masker.found_in(diff("-plain-value-2", "+import bookshop")) == []
    assert masker.found_in(diff("-a = 'plain-value-2'", "+b = 'plain-value-2'")) == []


@pytest.mark.parametrize("mark", "+- ")
def test_a_private_key_is_masked_in_a_diff_that_adds_removes_or_shows_it(mark):
    lines = ["-----BEGIN RSA " + "PRIVATE KEY-----", *["aB3c" * 16] * 2, "aB3=", "-----END RSA PRIVATE KEY-----"]
    assert "aB3" not in Masker({}).mask("".join(f"{mark}{line}\n" for line in lines))
