"""What comes back from the provider, what it costs, and how the provider is reached."""

import gzip
import http.client
import json
import queue
import ssl
import threading
import time

import pytest
from harness import settled, wait_until
from llm_rig import Gateway, question, refused
from origin import make_certificates
from provider import USAGE, Provider, event_bytes, events_of

START = {"type": "message_start", "message": {"usage": USAGE | {"output_tokens": 1}}}
TEXT = {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "word" * 500}}
STOP = {"type": "message_stop"}


def read_event(response):
    lines = [response.readline() for _ in range(3)]
    return json.loads(lines[1].removeprefix(b"data: "))


def feed(gateway):
    """Makes the provider stream what is put in the returned queue, until None."""
    events = queue.Queue()

    def respond(_request, wire):
        wire.start_stream({"anthropic-ratelimit-tokens-remaining": "7"})
        for event in iter(events.get, None):
            wire.event(event)
        wire.chunk(b"")

    gateway.provider.respond = respond
    return events


@pytest.mark.parametrize("silence", [0, pytest.param(130, marks=[pytest.mark.slow, pytest.mark.timeout(200)])])
def test_each_event_arrives_before_the_next_is_sent(machine, silence):
    gateway = Gateway(machine)
    events = feed(gateway)
    response = gateway.open(question(stream=True)).getresponse()
    assert (response.status, response.headers["anthropic-ratelimit-tokens-remaining"]) == (200, "7")
    for event in (START, TEXT, STOP):
        time.sleep(silence if event is TEXT else 0)
        events.put(event)
        assert read_event(response) == event
    events.put(None)
    assert response.read() == b""


@pytest.mark.parametrize("ending", ["dropped", "closed", "ended early", "half a body"])
def test_a_cut_reply_is_never_a_clean_end(machine, ending):
    gateway = Gateway(machine)

    def respond(_request, wire):
        if ending in ("dropped", "ended early"):
            wire.start_stream()
            wire.event(START)
        else:
            wire.head(200, {"Content-Type": "text/event-stream" if ending == "closed" else "application/json"})
            wire.wfile.write(event_bytes(START) if ending == "closed" else b'{"content": [')
        wire.chunk(b"") if ending == "ended early" else wire.drop()

    gateway.provider.respond = respond
    with pytest.raises(http.client.IncompleteRead):
        gateway.post(question(stream=True))
    assert gateway.logged()[0]["failure"]
    gateway.provider.respond = gateway.provider.answer
    assert b"message_stop" in gateway.post(question(stream=True)).body


@pytest.mark.parametrize("status", [200, 400, 429, 529])
def test_a_compressed_reply_is_readable(machine, status):
    gateway, body = Gateway(machine), json.dumps({"usage": USAGE, "text": "a" * 1000}).encode()
    headers = {"Content-Encoding": "gzip", "retry-after": "17"}
    gateway.provider.respond = lambda _, wire: wire.whole(status, gzip.compress(body), headers)
    reply = gateway.post(question(), headers={"Accept-Encoding": "gzip"})
    assert (reply.status, reply.body, reply.headers["retry-after"]) == (status, body, "17")
    assert "Content-Encoding" not in reply.headers and "x-should-retry" not in reply.headers
    assert gateway.logged()[0]["tokens"] == (100 if status == 200 else 0)


def test_an_error_that_quotes_the_key_does_not_give_it_to_the_app(machine):
    gateway = Gateway(machine)
    error = {"error": {"message": f"bad key {gateway.key}"}}
    gateway.provider.respond = lambda _, wire: wire.whole(401, error, {"x-got": gateway.key})
    reply = gateway.post(question())
    assert (reply.status, reply.message) == (401, "bad key " + reply.headers["x-got"])
    assert reply.headers["x-got"].startswith("[filtered:model-key:")


def test_a_redirect_is_not_followed(machine):
    gateway = Gateway(machine)
    gateway.provider.respond = lambda _, wire: wire.whole(307, b"", {"Location": gateway.provider.url + "/elsewhere"})
    assert gateway.post(question()).status == 307
    assert len(gateway.provider.requests) == 1


def test_connections_are_reused_and_replaced_when_closed(machine):
    gateway = Gateway(machine)
    for stream in (False, True, False):
        gateway.forwarded(question(stream=stream))
    assert len({request.connection for request in gateway.provider.requests}) == 1
    closed = threading.Event()
    gateway.provider.respond = lambda request, wire: (gateway.provider.answer(request, wire), wire.drop(), closed.set())
    for _ in range(2):
        gateway.forwarded(question())
        assert closed.wait(20)
        closed.clear()


@pytest.mark.parametrize("has_begun", [False, True])
def test_leaving_cancels_the_request_and_still_costs(machine, has_begun):
    gateway, cancelled = Gateway(machine, token_budget=400), threading.Event()

    def respond(_request, wire):
        if has_begun:
            wire.start_stream()
            wire.event(START)
            wire.event(TEXT)
        if wire.rfile.read(1) == b"":
            cancelled.set()

    gateway.provider.respond = respond
    connection = gateway.open(question("word" * 500))
    wait_until(lambda: gateway.provider.requests)
    if has_begun:
        with connection.getresponse() as response:
            assert [read_event(response), read_event(response)] == [START, TEXT]
    connection.close()
    assert cancelled.wait(20)
    assert gateway.logged()[0]["estimated"] and 500 <= gateway.logged()[0]["tokens"] < 600
    assert refused(gateway.post(question()), "llm.token_budget", 429)


def test_a_reader_that_waits_holds_the_provider_back(machine):
    gateway, sent = Gateway(machine), []
    piece = event_bytes(TEXT) * 500

    def respond(_request, wire):
        wire.start_stream()
        for _ in range(48):
            wire.chunk(piece)
            sent.append(len(piece))
        wire.event(STOP)
        wire.chunk(b"")

    gateway.provider.respond = respond
    response = gateway.open(question(stream=True)).getresponse()
    settled(lambda: len(sent))
    assert len(sent) < 24
    assert response.read() == piece * 48 + event_bytes(STOP)


@pytest.mark.parametrize("stream", [False, True])
def test_the_budget_counts_cache_tokens(machine, stream):
    gateway = Gateway(machine, token_budget=201)
    replies = [gateway.post(question(stream=stream)) for _ in range(4)]
    assert [reply.status for reply in replies[:3]] == [200] * 3
    assert refused(replies[3], "llm.token_budget", 429) and "300 tokens of its budget of 201" in replies[3].message
    assert len(gateway.provider.requests) == 3
    assert [(line["tokens"], line["output_tokens"]) for line in gateway.logged(4)[:3]] == [(100, 40)] * 3
    assert gateway.post(question(), path="/v1/messages/count_tokens").status == 200


def test_open_streams_count_against_the_budget(machine):
    gateway, finish = Gateway(machine, token_budget=150), threading.Event()

    def respond(request, wire):
        wire.start_stream()
        for event in events_of(gateway.provider.message(request)):
            wire.event(event)
            finish.wait(60)
        wire.chunk(b"")

    gateway.provider.respond = respond
    responses = []
    for _ in range(3):
        responses.append(gateway.open(question(stream=True)).getresponse())
        assert read_event(responses[-1])["type"] == "message_start"
    assert refused(gateway.post(question()), "llm.token_budget", 429)
    finish.set()
    assert all(b"message_stop" in response.read() for response in responses)


def tls_provider(machine, names):
    folder = machine.folder / "certificates"
    make_certificates(folder, names)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "host.pem", folder / "host.key")
    return machine.enter_context(Provider(key=machine.model_key, tls=context)), str(folder / "ca.pem")


def test_the_certificate_is_verified(machine):
    provider, authority = tls_provider(machine, ["localhost"])
    wrong_name = {"ca_file": authority, "upstream": f"https://127.0.0.1:{provider.port}"}
    for name, section in (("unknown", {}), ("misnamed", wrong_name)):
        reply = Gateway(machine, provider, name=name, **section).post(question())
        assert reply.status == 502 and "certificate" in reply.message
    assert provider.requests == []
    assert Gateway(machine, provider, ca_file=authority).forwarded(question())


def test_a_company_proxy_carries_the_request(machine):
    provider, authority = tls_provider(machine, ["model.test"])
    proxy = machine.enter_context(Provider())
    proxy.respond = lambda _, wire: wire.tunnel_to(provider.port)
    env = {"https_proxy": proxy.url.replace("//", "//me:word@")}
    assert Gateway(machine, provider, upstream="https://model.test", ca_file=authority, env=env).forwarded(question())
    (seen,) = proxy.requests
    assert (seen.target, seen.headers["Proxy-Authorization"]) == ("model.test:443", "Basic bWU6d29yZA==")
    assert "x-api-key" not in seen.headers and "Proxy-Authorization" not in provider.requests[0].headers
