"""Bounded loads for a server on loopback."""

import asyncio
import http.client
import selectors
import socket
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import aiohttp


def open_connection(client):
    return socket.create_connection((client.base_url.host, client.base_url.port), timeout=240)


def start_request(client, content, content_length=None, is_chunked=False):
    """Send the headers of `POST /parse` and `content`, and return the open connection."""
    framing = f"Content-Length: {content_length or len(content)}"
    if is_chunked:
        framing = "Transfer-Encoding: chunked"
    connection = open_connection(client)
    headers = f"POST /parse HTTP/1.1\r\nHost: localhost\r\n{framing}\r\n\r\n"
    connection.sendall(headers.encode() + content)
    return connection


def has_response(connection):
    with selectors.DefaultSelector() as selector:
        selector.register(connection, selectors.EVENT_READ)
        return bool(selector.select(0))


def read_response(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    response.read()
    return response


@contextmanager
def send_steady_load(client, body, client_count=2, interval=0.05):
    """Repeat a request for the duration of the block, and count the statuses."""
    statuses = Counter()
    stopped = Event()

    def send_repeatedly():
        while not stopped.wait(interval):
            statuses.update([client.post("/parse", json=body).status_code])

    with ThreadPoolExecutor(client_count) as pool:
        futures = [pool.submit(send_repeatedly) for _ in range(client_count)]
        try:
            yield statuses
        finally:
            stopped.set()
    for future in futures:
        future.result()


def send_burst(client, body, request_count, on_response=lambda responses: None):
    """Send concurrent requests, and count the pairs of status and `Retry-After`.

    `on_response` is called with the counts so far.
    """
    responses = Counter()

    async def send_request(session):
        async with session.post(str(client.base_url.join("/parse")), json=body) as response:
            await response.read()
        responses[response.status, response.headers.get("Retry-After")] += 1
        on_response(responses)

    async def send_requests():
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
            await asyncio.gather(*(send_request(session) for _ in range(request_count)))

    asyncio.run(send_requests())
    return responses
