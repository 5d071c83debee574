"""Drives librdkafka or kafka-python, by the commands of lab/clients.py."""

import importlib
import json
import sys
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from job import Job


def main(library: str) -> None:
    driver = importlib.import_module("with_librdkafka" if library == "librdkafka" else "with_kafka_python")
    threads = ThreadPoolExecutor(max_workers=32)
    background: dict[str, tuple[Job, Future[object]]] = {}

    def obey(command: dict[str, Any]) -> object:
        if command["op"] == "progress":
            job, outcome = background[command["name"]]
            if outcome.done():
                outcome.result()
            return job.progress()
        if command["op"] == "positions":
            return dict(background[command["name"]][0].positions)
        if command["op"] == "finish":
            job, outcome = background.pop(command["name"])
            job.finishing = True
            return outcome.result()
        job = Job(command)
        work: Callable[[Job], object] = getattr(driver, command["op"])
        if "background" not in command:
            return work(job)
        background[command["background"]] = job, threads.submit(work, job)
        return None

    for line in sys.stdin:
        try:
            reply = {"result": obey(json.loads(line))}
        except Exception as error:
            traceback.print_exc()
            reply = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(reply), flush=True)


main(sys.argv[1])
