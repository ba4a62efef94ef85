"""Runs one library in a process of its own: `python -m benchmarks.engines.worker LIBRARY`.

Each line of stdin is a JSON call of an `EngineWorker` method. The result is a line of stdout.
"""

import importlib
import json
import os
import sys
import time
from typing import Any

from benchmarks.engines import Engine, FlatParse


class EngineWorker:
    engine: Engine

    def __init__(self, library: str) -> None:
        self.library = importlib.import_module(f"benchmarks.engines.{library}_engine")

    def __getattr__(self, name: str) -> Any:
        """Pass any other call, such as `train_model`, on to the library's module."""
        return getattr(self.library, name)

    def load_engine(self, **arguments: Any) -> None:
        self.engine = self.library.load_engine(**arguments)

    def get_cpu_seconds(self) -> float:
        """Return the CPU time since the interpreter started."""
        return time.process_time()

    def predict_trees(self, texts: list[str]) -> list[tuple[FlatParse, Any]]:
        results = self.engine.parse_batch(texts)
        return [
            (self.engine.flatten_result(result), self.engine.get_tree(result)) for result in results
        ]

    def time_calls(self, inputs: list[str] | list[list[str]], clock: str) -> list[float]:
        """Return the seconds of each call: one parse for a text, and one batch for a list."""
        now, seconds = getattr(time, clock), []
        for value in inputs:
            parse = self.engine.parse if isinstance(value, str) else self.engine.parse_batch
            argument = self.engine.prepare_input(value)
            start_time = now()
            parse(argument)
            seconds.append(now() - start_time)
        return seconds


def main(library: str) -> None:
    responses = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # The library's own output goes to stderr, which is the log.
    worker = EngineWorker(library)
    for line in sys.stdin:
        method, arguments = json.loads(line)
        print(json.dumps(getattr(worker, method)(**arguments)), file=responses, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
