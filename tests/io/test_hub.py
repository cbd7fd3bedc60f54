"""Downloads, against a stand-in for the hub on loopback and beside huggingface_hub's own client."""

import fcntl
import hashlib
import json
import os
import random
import re
import subprocess
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import unquote

import huggingface_hub
import pytest

MODEL = "owner/model"
FIRST, SECOND = "a" * 40, "b" * 40
CONFIG, LARGE = "config.json", "model.safetensors"
WEIGHTS = random.Random(0).randbytes(200_000)
WEIGHTS_ETAG = hashlib.sha256(WEIGHTS).hexdigest()


def etag_of(data):
    return WEIGHTS_ETAG if data is WEIGHTS else hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.requests.append((self.command, self.path, self.headers))
        self.server.answer(self)

    do_HEAD = do_GET

    def reply(self, status, headers=None, body=b"", cut=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[:cut])

    def send_file(self, data, headers=None, cut=None):
        if match := re.fullmatch(r"bytes=(\d+)-", self.headers.get("Range", "")):
            start = int(match[1])
            if start >= len(data):
                return self.reply(416)
            part = {"Content-Range": f"bytes {start}-{len(data) - 1}/{len(data)}"}
            return self.reply(206, (headers or {}) | part, data[start:], cut)
        return self.reply(200, headers, data, cut)


class Server(ThreadingHTTPServer):
    def __init__(self, answer, host="127.0.0.1"):
        super().__init__((host, 0), Handler)
        self.answer, self.requests = answer, []
        self.url = f"http://{host}:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.005], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class Hub:
    """Redirects small files within itself and large ones to a second server. A mirror does neither."""

    def __init__(self, probe, home):
        self.probe, self.home = probe, home
        self.cache = home / "hub"
        self.folder = self.cache / "models--owner--model"
        self.lock = self.cache / ".locks" / self.folder.name / f"{WEIGHTS_ETAG}.lock"
        self.mirror = False
        self.refs = {"main": FIRST, "refs/pr/1": SECOND}
        self.commits = {
            FIRST: {CONFIG: b'{"v": 1}', LARGE: WEIGHTS, "a b/c.txt": b"nested", "empty": b""},
            SECOND: {CONFIG: b'{"v": 2}', LARGE: WEIGHTS, "a b/c.txt": b"changed"},
        }
        self.front = Server(self.answer)
        self.storage = Server(lambda request: request.send_file(WEIGHTS, {"ETag": '"its-own"'}), "127.0.0.2")

    def answer(self, request):
        match = re.fullmatch(rf"(/cached)?/{MODEL}/resolve/([^/]+)/(.+)", request.path)
        if not match:
            return request.reply(401, {"X-Error-Code": "RepoNotFound"})
        commit = self.refs.get(unquote(match[2]), match[2])
        if commit not in self.commits:
            return request.reply(404, {"X-Error-Code": "RevisionNotFound"})
        data = self.commits[commit].get(unquote(match[3]))
        headers = {"X-Repo-Commit": commit}
        if data is None:
            return request.reply(404, {} if self.mirror else headers | {"X-Error-Code": "EntryNotFound"})
        etag = f'"{etag_of(data)}"'
        if self.mirror or match[1]:
            return request.send_file(data, headers | {"ETag": f"W/{etag}"})
        headers["X-Linked-Etag"] = etag
        if data is WEIGHTS:
            large = {"X-Linked-Size": len(data), "Location": f"{self.storage.url}/blob?signature=1"}
            return request.reply(302, headers | large, b"Found")
        return request.reply(307, headers | {"Location": "/cached" + request.path}, b"Temporary Redirect")

    def environment(self, **changes):
        unset = (
            "HF_HUB_CACHE HUGGINGFACE_HUB_CACHE HF_TOKEN HUGGING_FACE_HUB_TOKEN HF_TOKEN_PATH HF_HUB_OFFLINE "
            "TRANSFORMERS_OFFLINE HF_HUB_DISABLE_IMPLICIT_TOKEN XDG_CACHE_HOME"
        )
        ours = {"HF_ENDPOINT": self.front.url + "/", "HF_HOME": str(self.home), "no_proxy": "*"}
        return dict.fromkeys(unset.split(), "") | ours | changes

    def find(self, *files, model=MODEL, **changes):
        return self.probe.json("find", model, *files, env=self.environment(**changes))

    def start(self, file):
        command = [self.probe.path, "find", MODEL, file, "--json"]
        return subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | self.environment())

    def read(self, *files, **options):
        return [path and Path(path).read_bytes() for path in self.find(*files, **options)["paths"]]

    def error(self, *files, model=MODEL, **changes):
        return self.probe.error("require", model, *files, env=self.environment(**changes))

    def their_download(self, file, cache=None, **options):
        return huggingface_hub.hf_hub_download(
            MODEL, file, cache_dir=cache or self.cache, endpoint=self.front.url, token=False, **options
        )

    def leave_draft(self, data):
        (self.folder / "blobs").mkdir(parents=True)
        (self.folder / "blobs" / f"{WEIGHTS_ETAG}.incomplete").write_bytes(data)

    def ranges(self):
        return [headers.get("Range") for _, _, headers in self.storage.requests]

    def has_weights(self):
        names = [self.folder / "blobs" / WEIGHTS_ETAG, self.folder / "snapshots" / FIRST / LARGE]
        return any(map(os.path.lexists, names))


@pytest.fixture
def hub(probe, tmp_path):
    hub = Hub(probe, tmp_path / "home")
    yield hub
    hub.front.close()
    hub.storage.close()


def layout(cache):
    return {
        str(path.relative_to(cache)): os.readlink(path) if path.is_symlink() else path.read_bytes()
        for path in cache.glob("models--*/**/*")
        if not path.is_dir()
    }


def test_the_cache_is_laid_out_as_huggingface_hubs(hub, tmp_path):
    files = [CONFIG, LARGE, "a b/c.txt", "empty"]
    assert hub.read(*files, "absent") == [*(hub.commits[FIRST][file] for file in files), None]
    for file in files:
        hub.their_download(file, tmp_path / "theirs")
    with pytest.raises(huggingface_hub.errors.EntryNotFoundError):
        hub.their_download("absent", tmp_path / "theirs")
    assert layout(hub.cache) == layout(tmp_path / "theirs")
    assert hub.lock.exists()
    assert huggingface_hub.scan_cache_dir(hub.cache).warnings == []


def test_each_client_reuses_the_others_files(hub):
    theirs = hub.their_download(CONFIG)
    assert hub.find(CONFIG, HF_HUB_OFFLINE="1")["paths"] == [theirs]
    assert hub.find(LARGE)["paths"] == [hub.their_download(LARGE, local_files_only=True)]


@pytest.mark.parametrize("mirror", [False, True])
def test_a_warm_cache_costs_one_request(hub, mirror):
    hub.mirror = mirror
    files = ["absent", CONFIG, LARGE]
    cold = hub.find(*files)
    hub.front.requests.clear()
    assert hub.find(*files) == {"paths": cold["paths"], "progress": [], "warnings": []}
    assert len(hub.front.requests) == 1
    assert hub.find(*files, model=f"{MODEL}@{FIRST}")["paths"] == cold["paths"]
    assert len(hub.front.requests) == 1


def test_a_mirrors_404_is_neither_shared_nor_final(hub):
    hub.mirror = True
    assert hub.read("late") == [None]
    assert not (hub.folder / ".no_exist" / FIRST / "late").exists()
    hub.commits[FIRST]["late"] = b"here"
    assert hub.read(CONFIG, "late")[1] is None
    os.utime(hub.folder / ".no_exist" / FIRST / "late.unconfirmed", (1, 1))
    assert hub.read("late") == [b"here"]


def test_all_files_come_from_one_commit_even_if_the_branch_moves(hub):
    def move_after_answering(request):
        hub.answer(request)
        hub.refs["main"] = SECOND

    hub.front.answer = move_after_answering
    assert hub.read(CONFIG, "a b/c.txt", LARGE) == [b'{"v": 1}', b"nested", WEIGHTS]
    assert hub.read(CONFIG, "a b/c.txt", LARGE) == [b'{"v": 2}', b"changed", WEIGHTS]
    assert (hub.folder / "refs/main").read_text() == SECOND
    assert len(hub.storage.requests) == 1


def test_a_revision_picks_its_commit_and_a_bad_one_is_refused(hub):
    assert hub.read(CONFIG, model=f"{MODEL}@refs/pr/1") == [b'{"v": 2}']
    assert (hub.folder / "refs/refs/pr/1").read_text() == SECOND
    assert "no such revision" in hub.error(CONFIG, model=f"{MODEL}@other")
    assert "not a branch" in hub.error(CONFIG, model=f"{MODEL}@../other")


@pytest.mark.parametrize("from_file", [False, True])
def test_the_token_goes_only_to_the_hub(hub, from_file):
    hub.home.mkdir()
    (hub.home / "token").write_text("from-file\n")
    hub.find(CONFIG, LARGE, HF_TOKEN="" if from_file else "from-variable")
    expected = "Bearer from-file" if from_file else "Bearer from-variable"
    assert {headers.get("Authorization") for _, _, headers in hub.front.requests} == {expected}
    assert [headers.get("Authorization") for _, _, headers in hub.storage.requests] == [None]


def test_the_token_does_not_follow_to_another_port(hub):
    hub.storage.close()
    hub.storage = Server(hub.storage.answer)
    hub.find(LARGE, HF_TOKEN="secret")
    assert [headers.get("Authorization") for _, _, headers in hub.storage.requests] == [None]


def test_the_cache_lies_where_the_environment_says(hub, tmp_path):
    for changes, folder in [
        ({"HF_HUB_CACHE": str(tmp_path / "a")}, "a"),
        ({"HF_HOME": "", "XDG_CACHE_HOME": str(tmp_path / "b")}, "b/huggingface/hub"),
        ({"HF_HOME": "", "HOME": str(tmp_path / "c")}, "c/.cache/huggingface/hub"),
        ({"HF_HOME": "~/e", "HOME": str(tmp_path / "d")}, "d/e/hub"),
    ]:
        expected = tmp_path / folder / hub.folder.name / "snapshots" / FIRST / CONFIG
        assert hub.find(CONFIG, **changes)["paths"] == [str(expected)]


def test_a_cut_connection_resumes_and_reports_progress(hub):
    hub.storage.answer = lambda request: request.send_file(WEIGHTS, cut=80_000)
    result = hub.find(LARGE)
    assert Path(result["paths"][0]).read_bytes() == WEIGHTS
    assert hub.ranges() == [None, "bytes=80000-", "bytes=160000-"]
    done = [done for _, done, _ in result["progress"]]
    assert len(done) > 2 and done == sorted(set(done))
    assert result["progress"][-1] == [LARGE, len(WEIGHTS), len(WEIGHTS)]


def test_a_later_run_resumes_what_a_failed_one_left(hub):
    healthy = hub.storage.answer
    hub.storage.answer = lambda request: request.send_file(
        WEIGHTS, cut=0 if request.headers["Range"] else 999
    )
    assert "again to resume" in hub.error(LARGE)
    assert not hub.has_weights()
    hub.storage.answer = healthy
    assert hub.read(LARGE) == [WEIGHTS]
    assert hub.ranges()[-1] == "bytes=999-"


@pytest.mark.parametrize("draft", [b"wrong", WEIGHTS + b"more", bytes(len(WEIGHTS))], ids=len)
def test_a_bad_draft_is_replaced(hub, draft):
    hub.leave_draft(draft)
    assert hub.read(LARGE) == [WEIGHTS]


def test_a_server_may_ignore_the_range(hub):
    hub.leave_draft(WEIGHTS[:999])
    hub.storage.answer = lambda request: request.reply(200, body=WEIGHTS)
    assert hub.read(LARGE) == [WEIGHTS]
    assert hub.ranges() == ["bytes=999-"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [(WEIGHTS[::-1], "hash"), (WEIGHTS[:-1], "shorter"), (WEIGHTS + b"x", "longer")],
    ids=["hash", "shorter", "longer"],
)
def test_wrong_contents_never_reach_the_cache(hub, body, cause):
    hub.storage.answer = lambda request: request.send_file(body)
    message = hub.error(LARGE)
    assert cause in message and LARGE in message
    assert not hub.has_weights() and not list((hub.folder / "blobs").iterdir())


@pytest.mark.parametrize("mirror", [False, True])
def test_a_small_file_with_wrong_contents_never_reaches_the_cache(hub, mirror):
    hub.mirror = mirror
    hub.front.answer = lambda request: (
        request.send_file(b'{"v": 9}') if request.command == "GET" else hub.answer(request)
    )
    message = hub.error(CONFIG)
    assert "hash is not the one" in message and CONFIG in message
    assert layout(hub.cache) == {}


@pytest.mark.parametrize(
    ("status", "cause"), [(401, "HF_TOKEN"), (404, "not found"), (429, "in 4200 seconds")]
)
def test_a_refusal_by_the_storage_server_is_named_and_leaves_no_weights(hub, status, cause):
    hub.storage.answer = lambda request: request.reply(status, {"Retry-After": 4200}, b"Refused")
    message = hub.error(LARGE)
    assert f"cannot download {LARGE}" in message and f"HTTP {status}" in message and cause in message
    assert not hub.has_weights() and not any(layout(hub.cache).values())


def test_weights_whose_download_failed_are_refused_offline(hub):
    hub.find(CONFIG)
    hub.storage.answer = lambda request: (
        request.reply(403) if request.headers["Range"] else request.send_file(WEIGHTS, cut=999)
    )
    assert "again to resume" in hub.probe.error("weights", MODEL, env=hub.environment())
    message = hub.probe.error("weights", MODEL, env=hub.environment(HF_HUB_OFFLINE="1"))
    assert "found no weights" in message and not hub.has_weights()


@pytest.mark.parametrize(
    ("status", "headers", "cause"),
    [
        (401, {}, "HF_TOKEN"),
        (401, {"X-Error-Code": "GatedRepo"}, "expired"),
        (401, {}, "expired"),
        (429, {"RateLimit": '"resolvers";r=0;t=4200'}, "in 4200 seconds"),
        (403, {"X-Error-Code": "GatedRepo"}, "Accept its terms"),
        (404, {"X-Error-Code": "RepoNotFound"}, "HTTP 404"),
        (404, {}, "HTTP 404"),
        (429, {"Retry-After": 4200}, "in 4200 seconds"),
        (200, {}, "HF_ENDPOINT"),
        (200, {"X-Repo-Commit": "../elsewhere"}, "HF_ENDPOINT"),
        (200, {"X-Repo-Commit": FIRST, "ETag": "../elsewhere"}, "cannot be verified"),
        (302, {"Location": "/again"}, "too many redirects"),
    ],
)
def test_refusals_say_what_to_do(hub, status, headers, cause):
    hub.front.answer = lambda request: request.reply(status, headers)
    message = hub.error(CONFIG)
    assert cause in message and MODEL in message


def test_a_refusal_is_not_taken_for_an_absent_file(hub):
    hub.front.answer = lambda request: request.reply(403) if LARGE in request.path else hub.answer(request)
    assert "HTTP 403" in hub.probe.error("find", MODEL, CONFIG, LARGE, env=hub.environment())


def refuse_at_first(server, count, status, headers):
    healthy, left = server.answer, iter(range(count))
    server.answer = lambda request: (
        healthy(request) if next(left, None) is None else request.reply(status, headers)
    )


def waits_in(result):
    return [int(wait) for warning in result["warnings"] for wait in re.findall(r"Waiting (\d+) s", warning)]


@pytest.mark.parametrize(
    ("status", "headers", "count"),
    [
        (503, {}, 3),
        (408, {}, 2),
        (429, {"RateLimit": '"resolvers";r=7;t=4200'}, 2),
        (429, {"RateLimit": '"resolvers"; r = 0; t = 1', "Retry-After": 4200}, 1),
        (502, {"RateLimit": '"resolvers";r=0;t=4200', "Retry-After": 1}, 1),
    ],
)
def test_a_busy_hub_is_waited_for_as_huggingface_hub_waits(
    hub, status, headers, count, tmp_path, monkeypatch
):
    refuse_at_first(hub.front, count, status, headers)
    result = hub.find(CONFIG)
    assert Path(result["paths"][0]).read_bytes() == b'{"v": 1}'
    # Its first try ignores what the hub asks, and is followed by another at once.
    refuse_at_first(hub.front, count + ("Retry-After" in headers), status, headers)
    theirs = []
    monkeypatch.setattr(huggingface_hub.utils._http, "time", SimpleNamespace(sleep=theirs.append))
    hub.their_download(CONFIG, tmp_path / "theirs")
    assert waits_in(result) == theirs != []


def test_a_hub_that_stays_busy_gets_as_many_tries_as_from_huggingface_hub(hub, monkeypatch):
    hub.front.answer = lambda request: request.reply(429, {"Retry-After": 0})
    assert "limiting requests" in hub.error(CONFIG)
    ours = len(hub.front.requests)
    monkeypatch.setattr(huggingface_hub.utils._http, "time", SimpleNamespace(sleep=lambda _: None))
    with pytest.raises(huggingface_hub.errors.LocalEntryNotFoundError):
        hub.their_download(CONFIG)
    assert len(hub.front.requests) == 2 * ours


@pytest.mark.parametrize("status", [429, 500])
def test_a_busy_storage_server_is_waited_for(hub, status):
    refuse_at_first(hub.storage, 2, status, {})
    assert hub.read(LARGE) == [WEIGHTS]


def test_a_busy_hub_is_waited_for_when_the_cache_has_only_part_of_the_model(hub):
    hub.find(CONFIG)
    refuse_at_first(hub.front, 3, 429, {})
    assert hub.read(CONFIG, LARGE) == [b'{"v": 1}', WEIGHTS]


@pytest.mark.parametrize(
    ("failure", "cause"),
    [("hangs up", "returned nothing"), ("says nothing", "Timeout was reached"), ("fails", "HTTP 503")],
)
def test_the_cache_serves_when_the_hub_is_down(hub, failure, cause):
    paths = hub.find(CONFIG, "absent")["paths"]
    hub.front.answer = {
        "hangs up": lambda request: None,
        "says nothing": lambda request: request.rfile.read(1),  # until the client gives up
        "fails": lambda request: request.reply(503),
    }[failure]
    hub.front.requests.clear()
    result = hub.find(CONFIG, "absent", HF_HUB_ETAG_TIMEOUT="1" if failure == "says nothing" else "60")
    assert result["paths"] == paths and len(hub.front.requests) == 1
    assert len(result["warnings"]) == 1 and "using the cached copy" in result["warnings"][0]
    assert cause in result["warnings"][0]


def test_offline_mode_asks_nothing_and_admits_what_it_cannot_know(hub):
    assert "HF_HUB_OFFLINE" in hub.error(CONFIG, HF_HUB_OFFLINE="true")
    assert hub.front.requests == []
    hub.find(CONFIG, "absent")
    hub.front.requests.clear()
    result = hub.find("absent", LARGE, HF_HUB_OFFLINE="1")
    assert result["paths"] == [None, None]
    assert len(result["warnings"]) == 1 and LARGE in result["warnings"][0]
    assert f"{LARGE} is not in the cache" in hub.error(LARGE, HF_HUB_OFFLINE="1")
    assert hub.front.requests == []


def wait_until_asleep_at(lock, process):
    """A process that sleeps with the lock's file open has already tried to take it."""
    own, deadline = Path(f"/proc/{process.pid}"), time.monotonic() + 60
    while True:
        assert process.poll() is None and time.monotonic() < deadline
        with suppress(FileNotFoundError):  # a descriptor may close, and the file may not be there yet
            is_open = any(descriptor.samefile(lock) for descriptor in (own / "fd").iterdir())
            if is_open and "State:\tS" in (own / "status").read_text():
                return
        time.sleep(0.002)


def result_of(process):
    out, _ = process.communicate(timeout=60)
    assert process.returncode == 0
    return json.loads(out)


def test_two_downloads_at_once_fetch_the_file_once(hub):
    all_wait = threading.Event()
    hub.storage.answer = lambda request: all_wait.wait(60) and request.send_file(WEIGHTS)
    processes = [hub.start(LARGE) for _ in range(3)]
    for process in processes:
        wait_until_asleep_at(hub.lock, process)
    all_wait.set()
    assert [Path(result_of(process)["paths"][0]).read_bytes() for process in processes] == [WEIGHTS] * 3
    assert len(hub.storage.requests) == 1


@pytest.mark.parametrize("other_finishes", [False, True])
def test_another_clients_lock_is_respected(hub, other_finishes):
    hub.lock.parent.mkdir(parents=True)
    with open(hub.lock, "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        process = hub.start(LARGE)
        wait_until_asleep_at(hub.lock, process)
        assert hub.storage.requests == []
        if other_finishes:
            (hub.folder / "blobs" / WEIGHTS_ETAG).write_bytes(WEIGHTS)
    result = result_of(process)
    assert "waiting for another download" in result["warnings"][0]
    assert Path(result["paths"][0]).read_bytes() == WEIGHTS
    assert len(hub.storage.requests) == (0 if other_finishes else 1)


def test_a_deleted_blob_is_fetched_again(hub):
    hub.find(LARGE)
    (hub.folder / "blobs" / WEIGHTS_ETAG).unlink()
    assert hub.read(LARGE) == [WEIGHTS]


def test_a_shard_may_not_leave_the_snapshot(hub):
    del hub.commits[FIRST][LARGE]
    hub.commits[FIRST][f"{LARGE}.index.json"] = b'{"weight_map": {"a": "../../shard"}}'
    assert "outside the model's folder" in hub.probe.error("weights", MODEL, env=hub.environment())
    assert not any("shard" in path for _, path, _ in hub.front.requests)


@pytest.mark.parametrize("name", ["./model", "/no/model", "~/model", "a/b/c", "model/", "stories42M.pt"])
def test_a_missing_path_is_not_looked_up(hub, name):
    assert hub.error(CONFIG, model=name) == f"{name}: no such file or folder\n"
    assert hub.front.requests == []


def test_the_real_hub_agrees_with_huggingface_hub(probe, gpt2, tmp_path):
    found = probe.json(
        "find", "openai-community/gpt2", CONFIG, "tokenizer.model", env={"HF_HUB_CACHE": str(tmp_path)}
    )
    config, absent = found["paths"]
    assert absent is None
    assert Path(config).read_bytes() == (gpt2 / CONFIG).read_bytes()
    assert Path(config).parent.name == gpt2.name
