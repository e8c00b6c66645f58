"""Fuzzes Orbit's own parsers, guided by coverage. It needs `pip install atheris`.

python benchmarks/fuzz.py OUT [TARGET...] [--seconds 12] [--seed 1]

A fault is any exception but Orbit's own errors, or an input that takes over two seconds of CPU.
Each target's row goes to OUT/rows.jsonl, with the shortest input for each place that failed.
A target that has a row for the seed is not run again.
"""

import argparse
import contextlib
import json
import multiprocessing
import os
import random
import re
import signal
import time
import traceback
import zlib
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["orbit_lsp", "tomllib", "unidiff"]):
    from fuzz_targets import TARGETS

    from orbit_lsp.core.errors import OrbitError

SLOW_SECONDS = 2
STRETCHED_LENGTH = 20_000
TOKEN = re.compile(rb"\w+|\s+|.", re.S)
ODD_TEXTS = [*"\r\0\t\f\ufeff\u2028é²🚀\\'\"`([{", "\r\n", "\n\n", "9" * 30, "-1", "1e999"]
ODD_VALUES = [None, True, -1, 1e308, 10**30, "", "x", [], {}, [[]], [None], {"type": None}]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    parser.add_argument("--seconds", type=float, default=12, help="of CPU, for each target")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    if unknown := sorted(set(arguments.targets) - set(TARGETS)):
        parser.error(f"there is no target {unknown[0]}. Choose from {', '.join(TARGETS)}")
    arguments.out.mkdir(parents=True, exist_ok=True)
    (file := arguments.out / "rows.jsonl").touch()

    def rows() -> dict[str, dict]:
        saved = map(json.loads, file.read_text().splitlines())
        return {row["target"]: row for row in saved if row["seed"] == arguments.seed}

    for name in arguments.targets or TARGETS:
        if name not in rows():  # libFuzzer runs once in a process.
            child = multiprocessing.get_context("fork").Process(target=fuzz, args=(name, arguments))
            child.start()
            child.join()
        if not (row := rows().get(name)):
            raise SystemExit(f"{name} ended the process. See {arguments.out / name}.log.")
        print(f"{name}: {row['inputs']:,} inputs, {len(row['faults'])} faults", flush=True)
        for place, text in row["faults"].items():
            print(f"  {place}: {text[:300]!r}", flush=True)


def fuzz(name: str, arguments: argparse.Namespace) -> None:
    parse, seeds = TARGETS[name]
    row = {"target": name, "seed": arguments.seed, "inputs": 0, "faults": {}}
    (corpus := arguments.out / name).mkdir(exist_ok=True)
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(seed.encode())
    tokens = [*TOKEN.findall(" ".join(seeds).encode()), *map(str.encode, ODD_TEXTS), b"\xe9"]

    def too_slow(*_: object) -> None:
        raise TimeoutError

    def attempt(data: bytes) -> None:
        text = stretched(data).decode("utf-8", "surrogateescape")
        row["inputs"] += 1
        signal.setitimer(signal.ITIMER_VIRTUAL, SLOW_SECONDS)
        try:
            with contextlib.suppress(OrbitError):
                parse(text)
        except Exception as error:
            place = place_of(error)
            row["faults"][place] = min(row["faults"].get(place, text), text, key=len)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        if time.process_time() > arguments.seconds:
            with (arguments.out / "rows.jsonl").open("a") as rows:
                print(json.dumps(row), file=rows)
            os._exit(0)

    signal.signal(signal.SIGVTALRM, too_slow)
    os.dup2(os.open(f"{corpus}.log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)
    options = ["fuzz", str(corpus), f"-seed={arguments.seed}", "-max_len=2000"]
    atheris.Setup(
        [*options, f"-artifact_prefix={corpus}-"],
        attempt,
        custom_mutator=lambda data, most, seed: mutated(data, most, random.Random(seed), tokens),
    )
    atheris.Fuzz()


def mutated(data: bytes, most: int, chance: random.Random, tokens: list[bytes]) -> bytes:
    """Bytes alone seldom get past a pattern or a schema, so whole tokens and values change too."""
    if chance.random() < 0.2:
        return atheris.Mutate(data, most)
    with contextlib.suppress(ValueError, RecursionError):
        if tokens[0] in (b"{", b"["):
            return json.dumps(with_odd_value(json.loads(data), chance)).encode()[:most]
    own = TOKEN.findall(data)
    at, start = chance.randint(0, len(own)), chance.randrange(len(tokens))
    own[at : at + chance.randint(0, 3)] = tokens[start : start + chance.choice([0, 1, 1, 3, 8])]
    return b"".join(own)[:most]


def with_odd_value(value: object, chance: random.Random) -> object:
    if not (value and isinstance(value, dict | list)):
        return chance.choice(ODD_VALUES)
    key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if (roll := chance.random()) < 0.1:
        del value[key]
    else:
        value[key] = with_odd_value(value[key] if roll > 0.3 else None, chance)
    return value


def stretched(data: bytes) -> bytes:
    """One input in two hundred has a piece repeated, to find deep recursion and slow patterns."""
    if (mark := zlib.crc32(data)) % 200 or not data:
        return data
    chance = random.Random(mark)
    piece = data[(at := chance.randrange(len(data))) :][: chance.choice([1, 1, 2, 4, 12])]
    return data[:at] + piece * (STRETCHED_LENGTH // len(piece)) + data[at:]


def place_of(error: Exception) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    last = [frames[1], *(frame for frame in frames if "orbit_lsp" in frame.filename)][-1]
    return f"{type(error).__name__} at {Path(last.filename).name}:{last.lineno}"


if __name__ == "__main__":
    main()
