"""The arguments that all jobs take."""

from typing import Annotated, ClassVar

from pydantic import AfterValidator

from airflow_provider_omgov.spec.arguments import Arguments, Flag, Text, Texts, declared
from airflow_provider_omgov.spec.selector import Selector

Selection = Annotated[Selector, declared(Selector, "a Selector"), AfterValidator(Selector.checked)]
Prune = Annotated[Flag, AfterValidator(lambda prune, info: prune and not info.data.get("only"))]
"""Always off with `only`: a narrowed run does not see all that is declared, so it must remove nothing."""


class TaskSpec(Arguments):
    """What any task is asked to do, whether or not its work is a plan."""

    claimant: Text
    """The name under which what is written is claimed. Operators call it `ownership_mark`."""
    only: Texts = ()
    """Globs on names, such as `["sales.*"]`, that narrow this run. Such a run prunes nothing."""
    allow_empty: Flag = False
    """Succeed even if nothing matches. Otherwise the task fails, and writes nothing."""


class JobSpec(TaskSpec):
    """The arguments of a job, which the runner plans and applies."""

    job: ClassVar[str]
    """The class that plans it, as `module:Class` within this package. It is imported only when the job runs."""
    fails_alone: ClassVar[bool] = False
    """Whether the other jobs of a run can go on if this one cannot be planned."""

    @property
    def subject(self) -> str:
        """What names the job in an error, among the others of its run."""
        return self.claimant
