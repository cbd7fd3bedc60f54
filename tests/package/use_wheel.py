"""Uses an installed wheel, with nothing but NumPy. scripts/test-wheel lays a release's files beside it.

An argument names the file in which the system is to trust a server of this script's own.
"""

import http.server
import json
import os
import ssl
import subprocess
import sys
import threading
from pathlib import Path

import numpy

import grille

os.chdir(Path(__file__).parent / "stored")


def run(*words, **variables):
    program = Path(sys.executable).with_name("grille")
    return subprocess.run([program, *words], capture_output=True, text=True, env=os.environ | variables)


v = numpy.float32([1, 2, 4, 8]).reshape(1, 1, 4, 1)
assert grille.attention(0 * v, v, v, "window(2)").ravel().tolist() == [1, 1.5, 3, 6]

command = "classify --data labels.csv --model runs/classifier"
results = map(json.loads, Path("../results.jsonl").read_text().splitlines())
released = next(result["json"] for result in results if result["command"] == command)
assert numpy.allclose(
    json.loads(run(*command.split(), "--json").stdout)["scores"], released["scores"], atol=2e-4
)
texts = [line.split(",")[0] for line in Path("labels.csv").read_text("utf-8").splitlines()[1:]]
assert grille.Model("runs/classifier").classify(texts).predictions == released["predictions"]

Path("rows.parquet").write_bytes(b"PAR1\x15")
assert "pip install pyarrow" in run("tokenize", "--model", "runs/llama", "--data", "rows.parquet").stderr
train = ["train", "bloom.toml", "--out", "own", "--set", "data.cache=cache"]
assert "without MPI" in run(*train, OMPI_COMM_WORLD_SIZE="2").stderr
assert run(*train).returncode == 0

Path("own/chat_template.jinja").write_text("{{ messages[0].content }}")
assert "pip install jinja2" in run("generate", "--model", "own", "--chat", "--prompt", "a").stderr

if sys.argv[1:]:
    asked = []

    class Hub(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            self.send_error(404)

        def log_message(self, *_):
            pass

    def certify(name):
        options = "-x509 -nodes -newkey rsa:2048 -subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1"
        files = ["-keyout", f"{name}.key", "-out", f"{name}.crt"]
        subprocess.run(["openssl", "req", *options.split(), *files], check=True, capture_output=True)
        return Path(f"{name}.crt").read_text()

    certificates = [certify("other"), certify("hub")]
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("hub.crt", "hub.key")
    server = http.server.HTTPServer(("127.0.0.1", 0), Hub)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    for is_trusted, certificate in enumerate(certificates):
        Path(sys.argv[1]).write_text(certificate)
        hub = {"HF_ENDPOINT": f"https://127.0.0.1:{server.server_port}", "HF_HOME": "hub"}
        said = run("tokenize", "--model", "own-hub/model", "--data", "text.jsonl", **hub).stderr
        assert (bool(asked), "certificate" not in said) == (is_trusted, is_trusted), said
