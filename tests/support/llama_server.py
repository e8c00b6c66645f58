"""Stands in for the llama-server program. It echoes the code that it is shown, with `--swap OLD NEW`."""

import argparse
import json
import re
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

parser = argparse.ArgumentParser()
parser.add_argument("--port", type=int)
parser.add_argument("--swap", nargs=2, default=["", ""])
arguments, _ = parser.parse_known_args()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer({"status": "ok"})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/apply-template":
            return self.answer({"prompt": f"user: {request['messages'][0]['content']}\nassistant:"})
        shown = request["prompt"].partition("```python")[2].partition("\n```")[0]
        old, new = arguments.swap
        reply = {"content": re.sub(rf"\b{old}\b", new, shown), "stop_type": "word", "timings": {}}
        return self.answer(reply | {"tokens_evaluated": len(request["prompt"])})

    def answer(self, body):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


print("system_info: n_threads = 1 / 2 | CPU : AVX2 = 1 | FMA = 1 |", file=sys.stderr, flush=True)
HTTPServer(("127.0.0.1", arguments.port), Handler).serve_forever()
