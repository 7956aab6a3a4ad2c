"""A proxy on loopback in front of the sandbox's API server, which misbehaves on request.

    with FaultProxy(cluster) as proxy:
        operator(kubeconfig=proxy.kubeconfig)
        with proxy.fail(429, method="PATCH", path="configmaps") as fault:
            eventually(lambda: fault.hits >= 3)

A fault starts when it is made. It ends after `times` requests, with its `with` block, or at `heal()`.
"""

import asyncio
import json
import re
import ssl
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import aiohttp
from aiohttp import web
from yarl import URL

HOP_HEADERS = {"host", "connection", "content-length", "transfer-encoding", "keep-alive"}
REASONS = {401: "Unauthorized", 403: "Forbidden", 409: "Conflict", 410: "Expired", 429: "TooManyRequests"}


@dataclass(eq=False)
class Fault:
    effect: str
    value: float = 0
    method: str = ""  # a regular expression, like path
    path: str = ""  # searched for in the path and query
    watch: bool | None = None  # only watches, or only other requests
    times: int | None = None
    hits: int = 0
    answers: int = 0  # that it has held back
    ended: bool = False

    def strikes(self, request):
        if self.ended or self.hits == self.times or self.watch not in (None, _is_watch(request)):
            return False
        if not (re.match(self.method, request.method) and re.search(self.path, request.path_qs)):
            return False
        self.hits += 1
        return True

    def end(self):
        self.ended = True

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.end()


def _is_watch(request):
    return request.query.get("watch", "").lower() in ("true", "1")


class FaultProxy:
    def __init__(self, cluster):
        self._cluster = cluster
        self._faults = []
        self._open = {}  # by id: requests being served
        self._silenced = set()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self.requests = []  # (method, path and query) of everything received

    def fail(self, status, **matching):
        """Answers with this status, and does not pass the request on."""
        return self._add(Fault("fail", status, **matching))

    def echo(self, status, **matching):
        """Answers with an error page that quotes the request's Authorization header."""
        return self._add(Fault("echo", status, **matching))

    def throttle(self, seconds, **matching):
        """Answers as API priority and fairness does: 429 in plain text, with `Retry-After`."""
        return self._add(Fault("throttle", seconds, **matching))

    def delay(self, seconds, **matching):
        """Holds the request before passing it on. `math.inf` holds it until the fault ends."""
        return self._add(Fault("delay", seconds, **matching))

    def delay_answers(self, seconds, **matching):
        return self._add(Fault("delay answer", seconds, **matching))

    def rewrite(self, change, **matching):
        """Passes the text of each answer through `change`, other than a watch's."""
        return self._add(Fault("rewrite", change, watch=False, **matching))

    def lose_answers(self, **matching):
        """The server carries the request out, and the connection breaks before the answer."""
        return self._add(Fault("lose answer", **matching))

    def expire_watches(self, **matching):
        """Breaks open watches, and answers new ones with the 410 event that demands a fresh list."""
        return self._break_open(self._add(Fault("expire", watch=True, **matching)))

    def outage(self, **matching):
        """Breaks open connections, and every new one."""
        return self._break_open(self._add(Fault("outage", **matching)))

    @contextmanager
    def refusing(self):
        """Breaks open connections and closes the port, as a server that has died does."""
        self._call(self._site.stop())
        try:
            with self.outage():
                yield
        finally:
            self._call(self._listen(URL(self.url).port))

    @contextmanager
    def hanging(self):
        """Takes connections and requests, and neither passes them on nor answers. Open watches go silent."""
        with self._add(Fault("swallow")):
            self.silence_watches()
            yield

    @contextmanager
    def one_way(self):
        """The server gets every request and carries it out, and nothing comes back."""
        with self._add(Fault("swallow answer")):
            self.silence_watches()
            yield

    def break_watches(self, path=""):
        self._break_open(Fault("outage", path=path, watch=True))

    def silence_watches(self, path=""):
        """The watches open now stay open but never deliver or end again. New ones work. Returns how many."""
        fault = Fault("silence", path=path, watch=True)
        self._silenced.update(key for key, request in self._open.copy().items() if fault.strikes(request))
        return fault.hits

    def heal(self):
        for fault in self._faults:
            fault.end()

    def __enter__(self):
        self._thread.start()
        self._call(self._start())
        self.url = f"https://127.0.0.1:{self._runner.addresses[0][1]}"
        self.kubeconfig = self._cluster.plane.write_kubeconfig(self._cluster.operator_token, server=self.url)
        return self

    def __exit__(self, *_):
        self.outage()
        self._call(self._runner.cleanup())
        self._call(self._session.close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def _add(self, fault):
        self._faults.append(fault)
        return fault

    def _break_open(self, fault):
        pattern = Fault(fault.effect, method=fault.method, path=fault.path, watch=fault.watch)

        async def abort():
            for request in filter(pattern.strikes, list(self._open.values())):
                _abort(request)

        self._call(abort())
        return fault

    async def _start(self):
        plane = self._cluster.plane
        self._serving = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self._serving.load_cert_chain(plane.ca_file, plane.key_file)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=plane.ca_file), limit=0),
            timeout=aiohttp.ClientTimeout(),
            auto_decompress=False,
            skip_auto_headers=("Accept-Encoding", "Content-Type"),
        )
        app = web.Application(client_max_size=2**24)
        app.router.add_route("*", "/{path:.*}", self._handle)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        await self._listen(0)

    async def _listen(self, port):
        self._site = web.TCPSite(self._runner, "127.0.0.1", port, ssl_context=self._serving)
        await self._site.start()

    async def _handle(self, request):
        self.requests.append((request.method, request.path_qs))
        self._open[id(request)] = request
        try:
            return await self._serve(request, {each.effect: each for each in self._faults if each.strikes(request)})
        except (aiohttp.ClientError, ConnectionError):
            return _abort(request)
        finally:
            del self._open[id(request)]
            self._silenced.discard(id(request))

    async def _serve(self, request, faults):
        if "outage" in faults:
            return _abort(request)
        body = await request.read()
        if "swallow" in faults:
            await asyncio.Event().wait()  # until the client hangs up
        await _pause(faults.get("delay"))
        if "fail" in faults:
            code = faults["fail"].value
            return web.json_response(_status(code), status=code, headers={"Retry-After": "1"} if code == 429 else {})
        if "echo" in faults:
            return web.Response(status=faults["echo"].value, text=f"refused: {request.headers['Authorization']}")
        if "throttle" in faults:
            headers = {"Retry-After": str(faults["throttle"].value)}
            return web.Response(status=429, text="Too many requests, please try again later.", headers=headers)
        if "expire" in faults:
            event = json.dumps({"type": "ERROR", "object": _status(410)}, separators=(",", ":"))  # as the server's is
            return web.json_response(text=event + "\n")
        url = URL(self._cluster.url + request.raw_path, encoded=True)
        async with self._session.request(request.method, url, headers=_passed(request), data=body or None) as upstream:
            if "delay answer" in faults:
                faults["delay answer"].answers += 1
                await _pause(faults["delay answer"])
            if "swallow answer" in faults:
                await asyncio.Event().wait()
            if "lose answer" in faults:
                return _abort(request)
            if "rewrite" in faults:
                return web.json_response(text=faults["rewrite"].value(await upstream.text()), status=upstream.status)
            response = web.StreamResponse(status=upstream.status, headers=_passed(upstream))
            await response.prepare(request)
            async for chunk in upstream.content.iter_any():
                if id(request) not in self._silenced:
                    await response.write(chunk)
            if id(request) in self._silenced:
                await asyncio.Event().wait()  # until the client hangs up
            return response


def _passed(message):
    return [(name, value) for name, value in message.headers.items() if name.lower() not in HOP_HEADERS]


def _status(code):
    details = {"status": "Failure", "code": code, "reason": REASONS.get(code, "InternalError"), "message": "injected"}
    return {"apiVersion": "v1", "kind": "Status", **details}


def _abort(request):
    if request.transport:
        request.transport.abort()
    return web.Response(status=502)  # never sent


async def _pause(fault):
    if fault:
        with suppress(TimeoutError):
            async with asyncio.timeout(min(fault.value, 86400)):
                while not fault.ended:
                    await asyncio.sleep(0.02)
