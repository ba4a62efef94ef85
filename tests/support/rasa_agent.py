"""Trains the Rasa project in the working directory, and holds one conversation with it twice.

`python rasa_agent.py OUTPUT MESSAGE...` runs in Rasa's own environment, on Python 3.10.
"""

import asyncio
import json
import sys
from pathlib import Path


async def converse(model, endpoints, messages):
    """Return what the agent parsed, did and said for each of `messages`."""
    from rasa.core.agent import load_agent

    agent = await load_agent(model, endpoints=endpoints)
    turns = []
    for message in messages:
        replies = await agent.handle_text(message, sender_id="user")
        tracker = await agent.tracker_store.retrieve_full_tracker("user")
        events = [event.as_dict() for event in tracker.events]
        start = max(index for index, event in enumerate(events) if event["event"] == "user")
        parse, events = events[start]["parse_data"], events[start:]
        turns.append(
            {
                "message": message,
                "actions": [event["name"] for event in events if event["event"] == "action"],
                "replies": [reply["text"] for reply in replies],
                "parse": parse,
            }
        )
    return turns


def main(output, *messages):
    import rasa
    from rasa.core.utils import AvailableEndpoints

    model = rasa.train("domain.yml", "config.yml", ["data"]).model
    endpoints = {"srtop": AvailableEndpoints.read_endpoints("endpoints.yml"), "rasa": None}
    turns = {name: asyncio.run(converse(model, endpoints[name], messages)) for name in endpoints}
    Path(output).write_text(json.dumps(turns, ensure_ascii=False), "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
