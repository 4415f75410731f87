"""The way from one run of a DAG to the server: a proxy, and what goes wrong on it."""

import threading
from dataclasses import dataclass

import urllib3

from tests.addons.sdk_workflows.forked import TIME_OUT
from tests.faults.windows import is_about_to_draw
from tests.support.proxy import HANG_UP, Proxy, Reply

FAULTS = ("429", "500", "503", "time-out", "cut reply", "lost reply", "expired token", "kill")
ENDS_THE_TRY = ("expired token", "kill")


class Killed(BaseException):
    """Unwinds a task whose line is dead, sooner than its retries would."""


@dataclass(frozen=True)
class Fault:
    kind: str
    lands: bool
    """Whether the server does what was asked all the same."""

    @classmethod
    def of(cls, kind, dice):
        sure = {"429": False, "expired token": False, "cut reply": True, "lost reply": True}
        return cls(kind, sure.get(kind, dice.random() < 0.5))

    def __str__(self):
        return self.kind + " after it landed" * self.lands


class Line(Proxy):
    """`director` is asked before each request what is to go wrong with it, and is told once that is over."""

    def __init__(self, world, conn_id):
        super().__init__(None)
        self.world, self.conn_id = world, conn_id
        self.port = int(self.url.rpartition(":")[2])
        self._one_at_a_time = threading.Lock()
        self._handled, self._given_up = threading.Event(), threading.Event()
        self.open(None)

    def open(self, director):
        """For a new try, which has a new token."""
        self._director, self._fault, self._status = director, None, None
        self.is_dead = self.is_lent = self.is_drawing = False
        self.reset()
        self.on("*", "", self._serve, times=-1)

    def carry(self, send, method, url, body, options):
        """Runs in the task's thread, around its real request. Only one that is to stall gets a short time-out."""
        with self._one_at_a_time:
            self.check_alive()
            if not self._director:
                return send(**options)
            self._fault = self._director.before(self, method, url, body or b"")
            if self._fault and self._fault.kind == "time-out":
                options["timeout"] = urllib3.Timeout(connect=60, read=0.001)
            self._handled, self._given_up = threading.Event(), threading.Event()
            try:
                return send(**options)
            finally:
                self._given_up.set()
                self._handled.wait(60)
                self._director.after(self, method, url, self._fault, self._status)
                self.check_alive()

    def give_way(self):
        """Lets the other run go on, while this one waits for it."""
        self._director.give_way(self)

    def check_alive(self):
        if self.is_dead:
            raise Killed

    def _serve(self, request):
        if self.is_lent:
            return self._serve_child(request)
        fault, handled, given_up = self._fault, self._handled, self._given_up
        reply = self._disturbed(request, fault)
        handled.set()
        if reply is not TIME_OUT:
            return reply
        given_up.wait(60)
        return HANG_UP

    def _serve_child(self, request):
        """The process of a stock workflow, whose requests are first seen here."""
        with self._one_at_a_time:
            if self.is_dead or not self._director:
                return self._disturbed(request, None)
            fault = self._director.before(self, request.method, request.target, request.body)
            reply = self._disturbed(request, fault)
            self._director.after(self, request.method, request.target, fault, self._status)
            if request.path.startswith("/lineage"):
                self.is_drawing = is_about_to_draw(request.method, fault, self._status)
            return reply

    def _disturbed(self, request, fault):
        kind = fault and fault.kind
        if kind == "expired token":
            request.headers["Authorization"] = f"Bearer {self.world.expired_token}"
        reply = HANG_UP
        if not self.is_dead and (not fault or fault.lands or kind == "expired token"):
            reply = self.world.answer(request.method, request.target, request.headers, request.body)
        self._status, self.is_dead = reply.status, self.is_dead or kind == "kill"
        if kind == "time-out":
            return TIME_OUT
        if kind in ("429", "500", "503"):
            return Reply(int(kind), f'{{"code": {kind}, "message": "injected"}}'.encode(), {"Retry-After": "1"})
        if kind == "cut reply":
            half = reply.body[: len(reply.body) // 2]
            return Reply(reply.status, half, reply.headers | {"Content-Length": str(len(reply.body) + 1)})
        return HANG_UP if kind in ("lost reply", "kill") else reply
