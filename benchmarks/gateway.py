"""Times replies through a running `orbit serve`, with OpenAI's `prediction` and without.

ORBIT_TOKEN=... python benchmarks/gateway.py http://127.0.0.1:7432 [--anew] [--seed N]
"""

import argparse
import os
import sysconfig
import time
from functools import partial
from pathlib import Path

import openai

from orbit_lsp.runs.bench.tasks import Task, draw_tasks

LONGEST = 38
AIMS = ("merges two sorted lists", "parses a duration such as 1h30m", "wraps text to a width")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("--anew", action="store_true", help="predict text that no prompt holds")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    client = openai.OpenAI(base_url=f"{arguments.url}/v1", api_key=os.environ["ORBIT_TOKEN"])
    ask = partial(client.chat.completions.create, model="orbit")
    if arguments.anew:
        cases = [(f"Write a Python function that {aim}.", None, 128) for aim in AIMS]
    else:
        drawn = draw_tasks({"python": Path(sysconfig.get_path("stdlib"))}, 24, arguments.seed)
        cases = [edit_of(task) for task in drawn if task.lines <= LONGEST][:10]
    totals = {"none": 0.0, "predicted": 0.0}
    for number, (prompt, expected, most) in enumerate(cases):
        messages = [{"role": "user", "content": prompt}]
        first = ask(messages=messages, max_tokens=1 if expected else most)  # Caches the prompt.
        prediction = {"type": "content", "content": expected or first.choices[0].message.content}
        texts = set()
        for name in sorted(totals, reverse=bool(number % 2)):
            more = {"prediction": prediction} if name == "predicted" else {}
            started = time.perf_counter()
            reply = ask(
                messages=messages, max_tokens=most, stop="\n```" if expected else [], **more
            )
            totals[name] += (seconds := time.perf_counter() - started)
            texts.add(reply.choices[0].message.content)
            counts = reply.usage.completion_tokens_details
            print(
                f"{number + 1:>2} {name:<9} {seconds:5.1f} s, {reply.usage.completion_tokens} "
                f"tokens, {counts.accepted_prediction_tokens} accepted, "
                f"{counts.rejected_prediction_tokens} rejected"
            )
        print(f"   The replies are {'the same' if len(texts) == 1 else 'different'}.")
    print(", ".join(f"{name}: {seconds:.1f} s" for name, seconds in totals.items()))


def edit_of(task: Task) -> tuple[str, str, int]:
    code = f"```python\n{task.code}```"
    prompt = f"{code}\n\n{task.instruction} Reply with the whole function, in one code block."
    return prompt, code, 600


if __name__ == "__main__":
    main()
