"""Installs what is committed, as a user would. It downloads, so it runs only when named, and in .ci/run."""

import re
import subprocess
import sys
import tomllib
from zipfile import ZipFile

import pytest

from tests.support.instance import ROOT, Instance, wait_until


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


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_the_demo_with_its_pages(source, wheel, tmp_path):
    venv = tmp_path / "venv"
    uv("venv", "--python", sys.executable, venv)
    package = wheel if source == "wheel" else f"git+{ROOT.as_uri()}"
    uv("pip", "install", "--python", venv, "--constraint", ROOT / "requirements.txt", package)
    with Instance(tmp_path / "elsewhere", "--demo", program=[venv / "bin" / "dispatcher"]) as demo:
        browser = demo.client()
        browser.get("/admin/login/")
        form = {"username": "admin", "password": demo.admin.password}
        browser.post("/admin/login/", data={**form, "csrfmiddlewaretoken": browser.cookies["csrftoken"]})
        for page in ("/admin/", "/api/docs"):
            files = re.findall(r'"(/static/[^"]+)"', browser.get(page).raise_for_status().text)
            assert {browser.get(file).status_code for file in files} == {200}
        wait_until(lambda: "The plan is finished" in demo.output, explain=lambda: demo.output + demo.log)
    assert demo.log == ""
