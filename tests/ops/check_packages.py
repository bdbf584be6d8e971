"""Installs what is committed, as a user would. It downloads, so it runs only when named, and in .ci/run."""

import re
import subprocess
import sys
import tomllib
from zipfile import ZipFile

import pytest

from dispatcher_project.servers import fetch
from dispatcher_project.servers.programs import cache_folder
from tests.support.instance import ROOT, Instance, wait_until

#: The newest for which every dependency has a wheel. The other tests run on the oldest.
NEW_PYTHON = "3.14"


def output(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def uv(*arguments):
    output(sys.executable, "-m", "uv", "--quiet", *arguments)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    clone = tmp_path_factory.mktemp("clone")
    output("git", "clone", "--quiet", ROOT, clone)
    uv("build", "--wheel", "--python", sys.executable, clone)
    [built] = (clone / "dist").glob("*.whl")
    return built


def test_the_wheel_holds_every_file_of_our_packages_and_no_other(wheel):
    packages = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["root_packages"]
    committed = output("git", "-C", ROOT, "ls-tree", "-r", "--name-only", "HEAD", *packages).splitlines()
    assert {name for name in ZipFile(wheel).namelist() if ".dist-info/" not in name} == set(committed)


@pytest.mark.timeout(600)
def test_a_tool_install_from_git_runs_the_demo_with_its_pages_on_a_new_python(tmp_path, monkeypatch):
    python = cache_folder() / f"python-{NEW_PYTHON}"
    python.parent.mkdir(parents=True, exist_ok=True)
    output(sys.executable, fetch.__file__, f"python {NEW_PYTHON}.* *_cp{NEW_PYTHON.replace('.', '')}", python)
    monkeypatch.setenv("UV_TOOL_DIR", str(tmp_path / "tools"))
    monkeypatch.setenv("UV_TOOL_BIN_DIR", str(tmp_path / "bin"))
    pins = ("--constraint", ROOT / "requirements.txt")
    uv("tool", "install", "--python", python / "bin/python", *pins, f"git+{ROOT.as_uri()}")
    assert [program.name for program in (tmp_path / "bin").iterdir()] == ["dispatcher"]
    assert (tmp_path / f"tools/dispatcher/lib/python{NEW_PYTHON}/site-packages/agents").is_dir()
    with Instance(tmp_path / "elsewhere", "--demo", program=[tmp_path / "bin/dispatcher"]) as demo:
        browser = demo.client()
        browser.get("/admin/login/")
        form = {"username": "admin", "password": demo.admin.password}
        browser.post("/admin/login/", data={**form, "csrfmiddlewaretoken": browser.cookies["csrftoken"]})
        for page in ("/admin/", "/api/docs"):
            files = re.findall(r'"(/static/[^"]+)"', browser.get(page).raise_for_status().text)
            assert {browser.get(file).status_code for file in files} == {200}
        wait_until(lambda: "agents still wait" in demo.output, 180, explain=lambda: demo.output + demo.log)
    assert "The repository is built" in demo.output
    assert demo.log == ""
