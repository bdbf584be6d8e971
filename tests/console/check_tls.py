"""The console behind a real nginx, set up as docs/deployment.md says."""

import re
import shutil
import socket
import subprocess

from playwright.sync_api import expect

from tests.console.chromium import PATIENCE_MS, log_in, press
from tests.support.instance import ROOT, Instance, free_port, wait_until


def start_nginx(folder, port, upstream):
    files = "-keyout dispatcher.key -out dispatcher.crt"
    openssl = f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost {files}"
    subprocess.run(openssl.split(), cwd=folder, check=True, capture_output=True)
    server = re.search(r"```nginx\n(.*?)```", (ROOT / "docs/deployment.md").read_text(), re.DOTALL)[1]
    server = server.replace("listen 443", f"listen 127.0.0.1:{port}").replace("/etc/ssl", str(folder))
    server = server.replace("http://127.0.0.1:8000", upstream)
    temporary = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid nginx.pid; events {{}} http {{ access_log off; {temporary} {server} }}"
    )
    nginx = shutil.which("nginx") or "/usr/sbin/nginx"
    return subprocess.Popen([nginx, "-p", folder, "-c", "nginx.conf", "-e", "stderr"])


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_a_person_logs_in_and_works_through_tls(browser, tmp_path):
    url = f"https://localhost:{(port := free_port())}"
    with (
        Instance(tmp_path / "instance", env={"DISPATCHER_PUBLIC_URL": url}) as instance,
        start_nginx(tmp_path, port, instance.url) as nginx,
        browser.new_context(base_url=url, ignore_https_errors=True) as context,
    ):
        try:
            wait_until(lambda: is_listening(port))
            context.set_default_timeout(PATIENCE_MS)
            page = context.new_page()
            # Plain HTTP leads to the proxy.
            response = page.goto(f"{instance.url}/admin/boards/board/add/")
            assert page.url.startswith(f"{url}/admin/login/") and "strict-transport-security" in response.headers
            log_in(page, instance.admin)
            page.get_by_label("Name", exact=True).fill("Shop")
            press(page, "Add board")
            expect(page).to_have_url(f"{url}/admin/board/shop/")
            expect(page.locator("[data-power-badge]")).to_have_text("Off")
            secure = {cookie["name"] for cookie in context.cookies() if cookie["secure"]}
            assert secure >= {"sessionid", "csrftoken"}
            page.get_by_role("button", name="Log out").click()
            expect(page).to_have_url(f"{url}/admin/login/")
        finally:
            nginx.terminate()
