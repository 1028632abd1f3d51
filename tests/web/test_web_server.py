import http.client
import json
import os
import re
import stat
import subprocess
import threading
import webbrowser
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from echo_memory.web.app import create_app
from echo_memory.web.guard import Keys
from echo_memory.web.server import opened_in_browser
from tests.fuzzing import TEXT
from tests.support import COMMAND, fact, write


def request(address, path, key="", method="GET", **headers):
    connection = http.client.HTTPConnection(urlsplit(address).netloc, timeout=30)
    connection.request(method, path, headers={"Authorization": f"Bearer {key}"} | headers)
    with connection.getresponse() as reply:
        reply.body = reply.read()
    connection.close()
    return reply


def enter(link):
    return request(link, "/api/session", link.partition("token=")[2], "POST")


def key_for(link):
    return json.loads(enter(link).body)["key"]


def test_a_link_works_once_and_only_its_key_reads(view, memory):
    write(memory, fact("Billing uses Stripe"))
    link, path = view.link, "/api/graph?scope=shared"
    token = link.partition("token=")[2]
    assert [request(link, path, wrong).status for wrong in ("", "é", token)] == [401] * 3
    assert b"Stripe" in request(link, path, key_for(link)).body
    assert enter(link).status == 401
    assert enter(view.links[0]).status == 200


def test_only_the_views_own_page_is_answered(view):
    key = key_for(view.link)
    for headers in ({"Host": "other.example"}, {"Host": "localhost.example"}, {"Origin": "http://other.example"}):
        assert [request(view.address, path, key, **headers).status for path in ("/", "/api/scopes")] == [403, 403]
    page = request(view.address, "/", Host="localhost:9000")
    assert page.status == 200
    assert page.headers["Content-Security-Policy"].startswith("default-src 'none'; script-src 'self';")
    assert (page.headers["Referrer-Policy"], page.headers["Cache-Control"]) == ("no-referrer", "no-store")


@pytest.mark.parametrize("method", ["POST", "DELETE"])
def test_reads_take_no_other_method(view, method):
    assert request(view.address, "/api/graph?scope=shared", key_for(view.link), method).status == 405


def test_bad_requests_are_refused_by_name(view):
    key = key_for(view.link)
    for path, status, cause in [
        ("graph", 400, "scope"),
        ("graph?scope=all", 400, "scope"),
        ("graph?scope=shared&limit=9", 400, "limit"),
        ("graph?scope=shared&at=soon", 400, "at:"),
        ("graph?scope=shared&id=e_none", 404, "e_none"),
        ("search?scope=shared&query=%00", 400, "NUL"),
        ("search?scope=shared&query=", 400, "query"),
        ("log?scope=shared&before=" + "9" * 30, 400, "before"),
        ("log?scope=shared&type=nonsense", 400, "type"),
    ]:
        reply = request(view.address, f"/api/{path}", key)
        assert reply.status == status and cause in json.loads(reply.body)["error"], path


def test_the_browsers_command_line_has_no_token(monkeypatch):
    opened, called = [], threading.Event()
    monkeypatch.setattr(webbrowser, "open", lambda url: (opened.append(url), called.set()))
    with opened_in_browser("http://127.0.0.1:1/#token=abc123"):
        assert called.wait(20) and "abc123" not in opened[0]
        page = Path(urlsplit(opened[0]).path)
        assert "#token=abc123" in page.read_text() and stat.S_IMODE(page.parent.stat().st_mode) == 0o700
    assert not page.exists()


def test_the_command_listens_on_loopback_logs_nothing_and_stops_cleanly(product):
    command = [*COMMAND, "ui", "--no-open"]
    with subprocess.Popen(command, env=os.environ, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as ui:
        try:
            link = re.search(r"http\S+", ui.stdout.readline())[0]
            assert json.loads(request(link, "/api/scopes", key_for(link)).body) == ["shared", "solo"]
            listening = [each.laddr for each in psutil.Process(ui.pid).net_connections() if each.status == "LISTEN"]
            assert listening == [("127.0.0.1", urlsplit(link).port)]
            assert "choose another" in product.run("ui", "--no-open", "--port", urlsplit(link).port, status=1).stderr
        finally:
            ui.terminate()
        assert (ui.communicate(timeout=30)[1], ui.returncode) == ("", 0)


def test_a_process_that_serves_the_view_does_not_consolidate(memory, monkeypatch):
    write(memory, fact("Billing uses Stripe"))
    turns = []
    monkeypatch.setattr(memory._store, "upkeep", turns.append)
    create_app(memory, Keys())
    assert memory._store.take_turn(memory.operator.spaces("shared")[0].id) and not turns


def test_no_parameter_makes_a_read_fail(view, memory):
    (fact_id,) = write(memory, fact("Billing uses Stripe")).edges_created
    key = key_for(view.link)
    reads = {
        "graph": ["id", "at"],
        "search": ["query", "at"],
        "causes": ["subject"],
        "story": ["fact_id"],
        "summaries": [],
        "summary": ["id"],
        "log": ["before", "type"],
    }
    values = (
        TEXT | st.sampled_from(["billing", fact_id, "1", "all", "0001-01-01", "9999-12-31"]) | st.integers().map(str)
    )

    @given(st.sampled_from(sorted(reads)), st.just("shared") | values, st.lists(values, min_size=2, max_size=2))
    def ask(read, scope, given):
        query = urlencode({"scope": scope, **dict(zip(reads[read], given, strict=False))}, errors="surrogatepass")
        reply = request(view.link, f"/api/{read}?{query}", key)
        assert reply.status == 200 or (reply.status < 500 and json.loads(reply.body)["error"])

    ask()
    assert request(view.link, "/%00").status == request(view.link, "/..%2Fapp.py").status == 404
