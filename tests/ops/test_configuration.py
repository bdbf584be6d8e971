import json
import logging
import ssl
import sys
import tomllib

import pytest
from kombu import Connection
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from dispatcher_project.database import connection_settings
from dispatcher_project.errors import OperatorError
from dispatcher_project.logs import JsonLines, TextLines
from dispatcher_project.redis_urls import broker_url, client_url
from tests.ops.helpers import refusal
from tests.support.instance import DISPATCHER, ROOT, Instance


@pytest.mark.parametrize("formatter", [JsonLines(), TextLines()])
@pytest.mark.parametrize(
    "text",
    [
        "Internal Server Error: /bus/hunter2",
        "token 'dsa_hunter2' and dso_hunter2",
        "Authorization: Bearer hunter2",
        "whsec_hunter2",
        "Cannot connect to redis://:hunter2@redis:6379/0",
        "postgres://me:hun@hunter2@db/dispatcher",
        "host=db password=hunter2",
    ],
)
def test_logs_leave_secrets_out_of_messages_and_tracebacks(formatter, text):
    record = logging.LogRecord("x", logging.ERROR, "", 0, "%s", (text,), (ValueError, ValueError(text), None))
    line = formatter.format(record)
    assert "hunter2" not in line
    assert "ValueError" in line


def test_a_json_log_line_stays_one_line_and_keeps_source_paths():
    message = 'two\nlines, in File "/app/bus/views.py", line 3'
    line = JsonLines().format(logging.LogRecord("x", logging.INFO, "", 0, message, (), None))
    assert "\n" not in line
    assert json.loads(line)["message"] == message


def test_the_broker_checks_the_certificate_of_a_tls_redis():
    assert Connection(broker_url("rediss://:secret@localhost:6380/2")).ssl == {"ssl_cert_reqs": ssl.CERT_REQUIRED}


@pytest.mark.parametrize("read", [broker_url, connection_settings])
def test_a_malformed_url_is_refused_without_being_quoted(read):
    with pytest.raises(OperatorError, match="is not of the form") as refused:
        read("me:hunter2@localhost")
    assert "hunter2" not in str(refused.value)


@pytest.mark.parametrize("name", ["DISPATCHER_PUBLIC_URL", "DISPATCHER_LOG_LEVEL", "DISPATCHER_LOG_FORMAT"])
def test_a_bad_setting_is_named(tmp_path, name):
    assert name in refusal(Instance(tmp_path, env={name: "nonsense"}), "check")


def test_help_lists_our_commands_with_nothing_running(tmp_path):
    listed = {line.split()[0] for line in Instance(tmp_path).run("--help").stdout.splitlines() if line[:2] == "  "}
    assert {"up", "backup", "add_agent", "status", "work"} <= listed
    assert "runserver" not in listed


def test_the_harness_starts_without_django(tmp_path):
    imported = Instance(tmp_path, program=[sys.executable, "-X", "importtime", DISPATCHER[1]]).run("work", "--help")
    assert "harness.clients" in imported.stderr
    assert "django" not in imported.stderr


@pytest.mark.parametrize("file", ["requirements.txt", "requirements-dev.txt"])
def test_the_pins_follow_pyproject(file):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = project["dependencies"] + (project["optional-dependencies"]["dev"] if "dev" in file else [])
    pins = [Requirement(line) for line in (ROOT / file).read_text().splitlines() if not line.startswith("#")]
    for each in map(Requirement, wanted):
        versions = [str(pin.specifier).removeprefix("==") for pin in pins if pin.name == canonicalize_name(each.name)]
        assert any(map(each.specifier.contains, versions)), f"Run bin/lock for {each}."
        assert {bound.operator for bound in each.specifier} == {">=", "<"}


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("redis://h?password=a%40b&db=2&protocol=3", {"password": "a@b", "virtual_host": "2"}),
        ("redis://ada:s@[::1]:7000/4?socket_timeout=9", {"userid": "ada", "hostname": "::1", "port": 7000}),
    ],
)
def test_celery_reaches_the_same_redis_as_redis_py(url, expected):
    assert Connection(broker_url(client_url(url))).info().items() >= expected.items()


@pytest.mark.parametrize("option", ["no_such_option=1", "health_check_interval=soon"])
def test_a_redis_option_that_cannot_be_used_is_named(option):
    with pytest.raises(OperatorError, match=option.partition("=")[0]):
        client_url(f"redis://localhost?{option}")
