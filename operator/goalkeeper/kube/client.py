"""The one API client: the official client's asynchronous half, speaking raw JSON. Nothing here retries."""

import asyncio
import contextlib
import math
import time
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any, NamedTuple, cast
from urllib.parse import quote, urlencode

import aiohttp
import orjson
from aiohttp.abc import AbstractResolver
from yarl import URL

from goalkeeper.core.model.inputs import ServiceAccount
from goalkeeper.kube import nesting
from goalkeeper.kube.config import ClusterConfig
from goalkeeper.kube.errors import CONNECT_TIMEOUT, ApiError, NotJsonError, ResponseTooLargeError, no_answer, refusal
from goalkeeper.kube.throttling import ThrottledRequests
from goalkeeper.objects.identity import Json

JSON = "application/json"
JSON_PATCH = "application/json-patch+json"
MERGE_PATCH = "application/merge-patch+json"
METADATA = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
METADATA_LIST = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
FIELD_MANAGER = {"fieldManager": "goalkeeper"}

_KEEP_ALIVE = 75.0  # the API server closes an idle connection after 90 s
_WARM_EVERY = 30.0
_IMPERSONATION_CHECK_LASTS = 10.0
_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"


class ApiResponse(NamedTuple):
    """A 2xx response. `size` is its length in bytes."""

    status: int
    body: Json
    size: int


def path_of(api_version: str, resource: str = "", namespace: str = "", name: str | None = None) -> str:
    """The path of an API version, a collection or an object. No part can reach another path."""
    group, slash, version = api_version.partition("/")
    parts = ["apis", group, version] if slash else ["api", group]
    if namespace:
        parts += ["namespaces", namespace]
    if resource:
        parts.append(resource)
    if name is not None:
        parts.append(name)
    for part in parts:
        # The server decodes a path before it splits it, so escaping alone would not do for these.
        if part in ("", ".", "..") or "/" in part or "%" in part:
            raise ApiError(400, f"{part!r} is not a valid name")
    return "/" + quote("/".join(parts), safe=":/")


def _with_current_certificates(config: ClusterConfig) -> type[aiohttp.ClientRequest]:
    """Gives each request the latest TLS context. aiohttp pools by context, so none reuses an old certificate."""

    class CurrentTlsRequest(aiohttp.ClientRequest):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            options["ssl"] = config.tls_context
            super().__init__(*arguments, **options)

    return CurrentTlsRequest


class ApiClient:
    """One pool of connections to an API server. Create it inside the event loop. Raises KubeconfigError.

    By default the pool has no size limit, so that no request queues behind another. `on_error` is told the status
    of each failed request.
    """

    def __init__(
        self,
        config: ClusterConfig,
        *,
        reuse_connections: bool = True,
        max_connections: int = 0,
        max_response_bytes: float = math.inf,
        user_agent: str = "goalkeeper",
        on_error: Callable[[int], None] = lambda status: None,
        resolver: AbstractResolver | None = None,
    ) -> None:
        self.server = config.server
        self._config = config
        self._reuse_connections = reuse_connections
        self._max_connections = max_connections
        self._max_response_bytes = max_response_bytes
        self._proxy = config.proxy()
        self._user_agent = user_agent
        self._on_error = on_error
        self._resolver = resolver
        # aiohttp counts the wait for a pooled connection as connecting.
        self._no_deadline = aiohttp.ClientTimeout(total=None, connect=None if max_connections else CONNECT_TIMEOUT)
        self._may_impersonate_until: dict[ServiceAccount, float] = {}
        self._throttled = ThrottledRequests()
        self._retired: list[aiohttp.ClientSession] = []
        self._request_class = _with_current_certificates(config)
        self._rest: Any = config.new_transport()
        self._rest.proxy = None  # the session has it
        self._rest.pool_manager = self.new_session()

    async def request(
        self,
        method: str,
        path: str,
        body: Json = None,
        *,
        query: Mapping[str, str] | None = None,
        content_type: str = JSON,
        accept: str = JSON,
        account: ServiceAccount | None = None,
        token: str = "",
        timeout: float = 15.0,
    ) -> ApiResponse:
        """Sends one request. Anything but a 2xx with JSON raises ApiError, and so does a repeat before `Retry-After`.

        It impersonates `account` if there is one. `token` is for a client whose config is `without_credentials`.
        """
        headers = {"Content-Type": content_type, "Accept": accept}
        if account is not None:
            headers["Impersonate-User"] = account.username
        if token:
            headers["Authorization"] = f"Bearer {token}"
        with self._throttled.guard((method, path, account, hash(token))):
            async with self.deadline(timeout):
                if account is not None and self._config.impersonation:
                    await self._require_right_to_impersonate(account)
                response = await self._send(method, path, query, headers, body)
                data = await self._read(response)
        try:
            return ApiResponse(response.status, nesting.decode(data), len(data))
        except orjson.JSONDecodeError:
            raise NotJsonError(502, f"the answer from {self.server} is not JSON") from None

    async def open(
        self, path: str, query: Mapping[str, str], *, accept: str = JSON, timeout: float
    ) -> aiohttp.ClientResponse:
        """Starts a stream. The timeout covers its headers only, and the caller closes it."""
        async with self.deadline(timeout):
            return await self._send("GET", path, query, {"Accept": accept}, None)

    @contextlib.asynccontextmanager
    async def deadline(self, timeout: float) -> AsyncIterator[None]:
        """Turns a network fault inside the block, or its taking too long, into an ApiError."""
        try:
            async with asyncio.timeout(timeout):
                yield
        except (aiohttp.ClientError, OSError) as error:
            raise self.connection_failed(error, timeout) from error

    async def review(self, attributes: Mapping[str, str], account: ServiceAccount | None = None) -> bool:
        """Asks whether the account, or else the client's own user, may do this."""
        body = {
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SelfSubjectAccessReview",
            "spec": {"resourceAttributes": attributes},
        }
        response = await self.request("POST", _REVIEWS, body, account=account, timeout=10)
        return bool(response.body["status"]["allowed"])

    def new_session(self, *middlewares: aiohttp.ClientMiddlewareType, **options: Any) -> aiohttp.ClientSession:
        """A session with this client's TLS settings and identity, which raises ApiError for anything but a 2xx."""
        reuse: dict[str, Any] = {"keepalive_timeout": _KEEP_ALIVE} if self._reuse_connections else {"force_close": True}
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=self._max_connections, resolver=self._resolver, **reuse),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"User-Agent": self._user_agent, "Accept-Encoding": "identity"},
            middlewares=(*middlewares, self._exchange),
            proxy=self._proxy,
            request_class=self._request_class,
            **options,
        )

    def connection_failed(self, error: BaseException, timeout: float) -> ApiError:
        """Counts a network fault, and puts it into words."""
        self._on_error(0)
        if isinstance(error, aiohttp.ClientSSLError):
            self._config.renew_soon()
        return no_answer(error, timeout)

    async def keep_warm(self, connections: int) -> None:
        """Keeps connections open, so that a request after a quiet hour does not begin with a TLS handshake."""
        while True:
            await asyncio.gather(*(self._touch() for _ in range(connections)))
            await asyncio.sleep(_WARM_EVERY)

    async def distrust_connections(self) -> None:
        """Uses new connections from now on: after a network fault each idle one could cost a write its timeout."""
        self._retired.append(self._rest.pool_manager)
        self._rest.pool_manager = self.new_session()
        if len(self._retired) > 8:  # the newer ones may still have requests in flight
            await self._retired.pop(0).close()

    async def close(self) -> None:
        """Closes every connection."""
        for session in self._retired:
            await session.close()
        await self._rest.close()

    async def _touch(self) -> None:
        with contextlib.suppress(ApiError):
            await self.request("GET", "/version")

    async def _require_right_to_impersonate(self, account: ServiceAccount) -> None:
        """Checks that the user in `as` may become `account`. The server asks that only of the real user."""
        now = time.monotonic()
        if now >= self._may_impersonate_until.get(account, now):
            if not await self.review({"verb": "impersonate", "resource": "serviceaccounts", **account._asdict()}):
                user = dict(self._config.impersonation)["Impersonate-User"]
                raise ApiError(403, f"the kubeconfig's user {user} may not impersonate {account.username}")
            self._may_impersonate_until[account] = now + _IMPERSONATION_CHECK_LASTS

    async def _send(
        self, method: str, path: str, query: Mapping[str, str] | None, headers: dict[str, str], body: Json
    ) -> aiohttp.ClientResponse:
        url = URL(f"{self.server}{path}?{urlencode(query)}" if query else self.server + path, encoded=True)
        await self._config.renew_if_stale()
        try:
            sent = await self._rest.request(method, url, headers, body, _request_timeout=self._no_deadline)
        except aiohttp.ClientError:
            raise
        except ValueError as error:  # such as a line break in the name of an account
            raise ApiError(400, f"the request cannot be sent: {error}") from None
        return cast(aiohttp.ClientResponse, sent.response)

    async def _exchange(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        """Adds the identity, and sends the request once. A redirect is an error, so the identity goes nowhere else."""
        if authorization := self._config.authorization:
            request.headers["Authorization"] = authorization
        if "Impersonate-User" not in request.headers:  # a service account must not gain the groups of `as-groups`
            request.headers.extend(self._config.impersonation)
        request.server_hostname = self._config.configuration.tls_server_name
        try:
            response = await send(request)
        except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
            if request.method not in ("PUT", "DELETE") or isinstance(error, aiohttp.ClientConnectorError):
                raise
            # aiohttp silently repeats a PUT or DELETE after these two errors, and after no other.
            raise aiohttp.ClientConnectionError(str(error)) from error
        if response.status >= 300:
            data = await self._read(response)
            self._on_error(response.status)
            if response.status == 401:
                self._config.renew_soon()
            raise refusal(response, self._config.without_token(data))
        return response

    async def _read(self, response: aiohttp.ClientResponse) -> bytes:
        data = bytearray()
        async with response:
            async for chunk in response.content.iter_any():
                data += chunk
                if len(data) > self._max_response_bytes:
                    raise ResponseTooLargeError(400, f"the answer is over {self._max_response_bytes} bytes")
        return bytes(data)
