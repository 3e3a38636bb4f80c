"""Time how soon a language server's diagnostics follow an edit of a 5 MB file, and `tilery xref` over a folder.

python benchmarks/editing.py target/release/tilery --peer mlir-lsp-server-22 [--corpus FOLDER]
"""

import argparse
import json
import statistics
import subprocess
import time
from typing import Any

URI = "file:///large.mlir"
EDITS = 10


def function(number: int) -> str:
    tensor = f"tensor<{8 + number % 64}x128xf32>"
    return f"""func.func @f{number}(%a: {tensor}, %b: {tensor}, %n: index) -> {tensor} {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%t = %a) -> {tensor} {{
    %e = tensor.empty() : {tensor}
    %s = linalg.generic {{indexing_maps = [#id, #id, #id], iterator_types = ["parallel", "parallel"]}}
        ins(%t, %b : {tensor}, {tensor}) outs(%e : {tensor}) {{
    ^bb0(%x: f32, %y: f32, %o: f32):
      %p = arith.mulf %x, %y : f32
      %q = math.exp %p : f32
      linalg.yield %q : f32
    }} -> {tensor}
    %v = tensor.extract %s[%c0, %c1] : {tensor}
    %u = tensor.insert %v into %s[%c1, %c0] : {tensor}
    scf.yield %u : {tensor}
  }}
  return %r : {tensor}
}}
"""


class Server:
    def __init__(self, command: list[str]) -> None:
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.send("initialize", {"capabilities": {}}, id=1)
        self.takes_ranges = self.receive()["result"]["capabilities"]["textDocumentSync"]["change"] == 2
        self.send("initialized", {})

    def send(self, method: str, params: object, **fields: int) -> float:
        """Returns the time at which the first byte left."""
        assert self.process.stdin
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **fields}).encode()
        start = time.perf_counter()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()
        return start

    def receive(self) -> Any:
        assert self.process.stdout
        headers = dict(line.split(b":", 1) for line in iter(self.process.stdout.readline, b"\r\n"))
        return json.loads(self.process.stdout.read(int(headers[b"Content-Length"])))

    def diagnostics(self) -> Any:
        while (message := self.receive()).get("method") != "textDocument/publishDiagnostics":
            pass
        return message["params"]["diagnostics"]

    def close(self) -> None:
        self.send("shutdown", None, id=2)
        self.receive()
        self.send("exit", None)
        self.process.wait()


def edit_times(command: list[str], text: str) -> list[float]:
    """The median milliseconds for an edit that breaks the last function, and for one that mends it.

    As an editor does, this sends only the changed range to a server that can take one.
    """
    server, line = Server(command), text.count("\n") - 2
    server.send(
        "textDocument/didOpen", {"textDocument": {"uri": URI, "languageId": "mlir", "version": 0, "text": text}}
    )
    assert not server.diagnostics()
    times: list[list[float]] = [[], []]
    for number in range(2 * EDITS):
        span = {"start": {"line": line, "character": 10}, "end": {"line": line, "character": 11}}
        letter = "wr"[number % 2]
        whole = f"return %{letter}".join(text.rsplit("return %r", 1))
        change = {"range": span, "text": letter} if server.takes_ranges else {"text": whole}
        time.sleep(0.2)
        document = {"uri": URI, "version": number + 1}
        start = server.send("textDocument/didChange", {"textDocument": document, "contentChanges": [change]})
        assert bool(server.diagnostics()) == (number % 2 == 0)
        times[number % 2].append(1e3 * (time.perf_counter() - start))
    server.close()
    return [statistics.median(each) for each in times]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tilery")
    parser.add_argument("--peer", help="the command of mlir-lsp-server")
    parser.add_argument("--corpus", help="a folder of .mlir files to search")
    arguments = parser.parse_args()
    text = "#id = affine_map<(i, j) -> (i, j)>\n" + "".join(map(function, range(5_000_000 // len(function(1000)))))
    print(f"{f'ms to diagnostics, {len(text) / 1e6:.1f} MB':40}{'breaking':>10}{'mending':>10}")
    for command in [[arguments.tilery, "lsp"]] + ([[arguments.peer, "--log=error"]] if arguments.peer else []):
        breaking, mending = edit_times(command, text)
        print(f"{' '.join(command):40}{breaking:10.1f}{mending:10.1f}", flush=True)
    for query in ["defs:@main", "refs:%0", "refs:linalg.*"] if arguments.corpus else []:
        times = []
        for _ in range(5):
            start = time.perf_counter()
            subprocess.run([arguments.tilery, "xref", query, arguments.corpus], check=True, stdout=subprocess.DEVNULL)
            times.append(1e3 * (time.perf_counter() - start))
        print(f"{'ms for xref ' + query:40}{statistics.median(times):10.1f}")


if __name__ == "__main__":
    main()
