"""Serves the metrics from threads of their own. Nothing that happens here may stop the controller."""

import io
import logging
import socket
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from socketserver import TCPServer, ThreadingMixIn
from threading import BoundedSemaphore, Event, Thread
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer

from prometheus_client import CollectorRegistry, make_wsgi_app
from prometheus_client.registry import Collector

from passgate.control.config import ControllerConfig, MetricsConfig
from passgate.control.metrics.collector import RouterCollector
from passgate.control.status import read_status
from passgate.dataplane.interface import Meter

log = logging.getLogger(__name__)

DEFAULT_PORT = 9253
MAX_CLIENTS = 16  # so that they cannot use up the controller's descriptors
CLIENT_SECONDS = 5.0
MAX_REQUEST_BYTES = 65536
STATUS_SECONDS = 5.0
RETRY_SECONDS = 5.0
_STOP_SECONDS = 0.1


def serving_metrics(config: ControllerConfig, meter: Meter) -> AbstractContextManager[None]:
    status = partial(read_status, config.status_socket, STATUS_SECONDS, peers=False)
    return serving(config.metrics, RouterCollector(config.asn, status, meter, config.metrics.ases))


@contextmanager
def serving(settings: MetricsConfig, collector: Collector) -> Iterator[None]:
    if not settings.enabled:
        yield
        return
    registry = CollectorRegistry(auto_describe=False)
    registry.register(collector)
    stop = Event()
    thread = Thread(target=_serve, args=(settings, registry, stop), name="metrics", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _serve(settings: MetricsConfig, registry: CollectorRegistry, stop: Event) -> None:
    if server := _listen(settings, stop):
        with server:
            server.set_app(make_wsgi_app(registry))
            while not stop.is_set():
                server.handle_request()


def _listen(settings: MetricsConfig, stop: Event) -> "_Server | None":
    """A chosen port is waited for. The default one is not: a second controller on this host would take it
    when the first restarts, and be scraped in its place.
    """
    address, port = settings.address, settings.port or DEFAULT_PORT
    place = f"{address}:{port}" if address.version == 4 else f"[{address}]:{port}"
    warned = False
    while True:
        try:
            server = (_Server if address.version == 4 else _Server6)((str(address), port), _Handler)
        except OSError as error:
            if not warned:
                outlook = "trying again" if settings.port else "choose a port under [metrics]"
                log.warning("no metrics on %s: %s; %s", place, error.strerror, outlook)
            warned = True
            if not settings.port or stop.wait(RETRY_SECONDS):
                return None
        else:
            log.info("metrics at http://%s/metrics", place)
            return server


class _Request(io.RawIOBase):
    """A timeout for each read would let a client keep its place by sending a byte now and then."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._deadline = time.monotonic() + CLIENT_SECONDS
        self._size = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if (left := self._deadline - time.monotonic()) <= 0 or self._size > MAX_REQUEST_BYTES:
            raise TimeoutError
        self._connection.settimeout(left)
        size = self._connection.recv_into(buffer)
        self._connection.settimeout(CLIENT_SECONDS)  # for the answer
        self._size += size
        return size


class _Handler(WSGIRequestHandler):
    def setup(self) -> None:
        super().setup()
        self.rfile.close()
        self.rfile = io.BufferedReader(_Request(self.request))

    def log_message(self, *_: object) -> None:
        """A scrape is no news, and a stranger's request line does not belong in the log."""


class _Server(ThreadingMixIn, WSGIServer):
    """The library's own server has no limit on its clients, and waits for each for ever."""

    daemon_threads = True
    request_queue_size = MAX_CLIENTS
    timeout = _STOP_SECONDS

    def server_bind(self) -> None:
        # HTTPServer would look its name up, which takes long on a router that has no routes yet.
        TCPServer.server_bind(self)
        self.server_name, self.server_port = self.socket.getsockname()[:2]
        self.setup_environ()
        self._places = BoundedSemaphore(MAX_CLIENTS)

    def verify_request(self, *_: object) -> bool:
        return self._places.acquire(blocking=False)

    def process_request_thread(self, request: Any, client_address: Any) -> None:
        try:
            super().process_request_thread(request, client_address)
        finally:
            self._places.release()

    def handle_error(self, *_: object) -> None:
        log.debug("a metrics client has failed", exc_info=True)


class _Server6(_Server):
    address_family = socket.AF_INET6
