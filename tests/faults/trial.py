"""One seed's history: disturbed tries or two overlapping runs, a person's edits in between, and a clean rerun."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import unquote

from tests.faults.line import ENDS_THE_TRY, FAULTS, Fault
from tests.faults.person import NotThereError
from tests.faults.snapshot import differences, snapshot, with_names
from tests.faults.windows import is_last_moment

OUTAGE = 7
"""Requests in a row: more than a task repeats one."""
_DEFINITION = "/schemaDefinition: None"
"""At any edit the server erases a table's definition, which only a later run can put back."""
_NOTES_BEFORE_A_WRITE = (" (tests)/", "/omgov/organization/")
"""A run that fails may leave these after the run beside it has ended."""


class Trial:
    def __init__(self, play, seed):
        self._play, self._world, self._dice = play, play.stage.world, random.Random(seed)
        self._edits = self._dice.sample(play.edits, len(play.edits))
        self._rate = self._dice.choice([0, 0.03, 0.1, 0.2])
        self._switching = self._dice.choice([0.05, 0.2, 0.5])
        self._lasting, self._previous, self._endings = {}, {}, {}
        self._turn, self._running, self._turns = None, [], threading.Condition()
        self._has_new_work = False
        self._visible = set()
        self.story, self.problems, self.faults = [], [], set()

    def with_retries(self):
        self._begin()
        line = self._play.stage.lines[0]
        for _ in range(self._dice.randint(1, 3)):
            if self._try(line):
                self._check_green()
                break
        return self._end()

    def with_overlap(self):
        self._begin()
        self._running = list(self._play.stage.lines)
        self._turn = self._running[0]
        with ThreadPoolExecutor(2) as pool:
            if any(list(pool.map(self._in_turns, list(self._running)))):
                self._check_green(*_NOTES_BEFORE_A_WRITE)
        return self._end()

    def before(self, line, method, url, body):
        dice, is_write = self._dice, method != "GET"
        subject = with_names(self._world.store, unquote(url) + body.decode()).replace('"', "")
        if not (line.is_drawing or is_last_moment(self._previous.get(line), method, subject)):
            if line in self._running and dice.random() < self._switching:
                self.give_way(line)
            if dice.random() < (0.6 if is_write or self._previous.get(line) is None else 0.1):
                self._edit_one(subject)
        self._previous[line] = method, subject
        return self._fault(line, is_write)

    def after(self, line, method, url, fault, status):
        named = with_names(self._world.store, unquote(url).partition("?")[0])
        self.story.append(f"{line.conn_id}: {method} {named} {status or ''} {f'<< {fault}' if fault else ''}")
        if fault:
            self._previous[line] = None
            self.faults.add(fault.kind)
        if method != "GET":
            visible = self._play.stage.visible()
            if exposed := visible - self._visible - self._play.stage.public:
                self._complain("a blocked user can read", sorted(exposed))
            self._visible = visible

    def give_way(self, line):
        self._pass_turn(line)
        self._await_turn(line)

    def _begin(self):
        self._play.rewind()
        self._visible = self._play.stage.visible()
        if self._dice.random() < 0.5:
            self._edits = [edit for edit in self._edits if not (edit.makes_work and self._make(edit))]
            self._has_new_work = False

    def _try(self, line):
        self._lasting[line] = self._previous[line] = None
        ending = self._dice.choice([None, None, None, "kill", "kill", "expired token"])
        self._endings[line] = [ending, self._dice.randrange(self._play.writes)]
        line.open(self)
        outcome = self._play.run(line)
        self.story.append(f"{line.conn_id} ends: {outcome.error or 'green'}")
        has_expired = self._lasting[line] and self._lasting[line][0].kind == "expired token"
        if "please report it" in outcome.error or not (outcome.is_retried or has_expired):
            self._complain("a passing fault ended the task for good", [outcome.error])
        return not outcome.error

    def _fault(self, line, is_write):
        dice, ending = self._dice, self._endings[line]
        ending[1] -= is_write
        if not self._lasting[line]:
            if ending[0] and ending[1] < 0:
                self._lasting[line] = [Fault.of(ending[0], dice), -1]
            elif dice.random() < self._rate * (2 if is_write else 0.3):
                kind = dice.choice([it for it in FAULTS if it not in ENDS_THE_TRY])
                self._lasting[line] = [Fault.of(kind, dice), dice.choice([1, 1, 1, 1, 2, OUTAGE])]
            else:
                return None
        fault, left = self._lasting[line]
        self._lasting[line] = [fault, left - 1] if left != 1 else None
        return fault

    def _in_turns(self, line):
        self._await_turn(line)
        try:
            return self._try(line)
        finally:
            self._running.remove(line)
            self._pass_turn(line)

    def _pass_turn(self, line):
        time.sleep(0.002)  # or the two runs might stamp their points with one millisecond
        with self._turns:
            self._turn = next((it for it in self._running if it is not line), line)
            self._turns.notify_all()

    def _await_turn(self, line):
        with self._turns:
            assert self._turns.wait_for(lambda: self._turn is line, 120), "the other run is stuck"

    def _edit_one(self, subject):
        near = [edit for edit in self._edits if any(name in subject for name in edit.about.split("|"))]
        for edit in near or self._edits[: self._dice.random() < 0.3]:
            if self._make(edit):
                self._edits.remove(edit)
                return

    def _make(self, edit):
        time.sleep(0.002)  # an edge's time of change is its only guard
        try:
            edit.make()
        except NotThereError:
            return False
        self.story.append(f"person: {edit.leaves} on {edit.about}")
        self._has_new_work |= edit.makes_work
        return True

    def _make_the_rest(self):
        self._edits = [edit for edit in self._edits if not self._make(edit)]

    def _check_green(self, *excused):
        self._make_the_rest()
        if not self._has_new_work:
            self._compare("green, but", [_DEFINITION, *excused])

    def _end(self):
        line = self._play.stage.lines[0]
        self._make_the_rest()
        waiting, self._edits = self._edits, []
        self._rate, self._endings[line], self._lasting[line] = 0, [None, 0], None
        self.story.append("the clean rerun")
        line.open(self)
        if error := self._play.run(line).error:
            self._complain("the clean rerun failed", [error])
        self._edits = waiting
        self._make_the_rest()
        self._compare("after the clean rerun", [_DEFINITION] if waiting else [])
        return self

    def _compare(self, when, excused):
        found = differences(self._play.expected, snapshot(self._world.store))
        self._complain(when, [it for it in found if not any(part in it for part in excused)])

    def _complain(self, what, details):
        self.problems += [f"{what}: {detail}" for detail in details]
