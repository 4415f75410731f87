import re
from dataclasses import dataclass

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.openmetadata.access import check_deniable
from airflow_provider_omgov.spec.selector import Selector


@dataclass(frozen=True, kw_only=True)
class Restriction:
    select: Selector
    tag: str
    users: tuple[str, ...]
    teams: tuple[str, ...]
    owner: str
    policy: str | None
    role: str | None
    only: tuple[str, ...]
    prune: bool
    enable_search_access_control: bool
    search_access_control_is_on: bool

    @property
    def rule_name(self) -> str:
        """Letters, digits and underscores. The digest keeps `A.b_c` and `A_b.c` apart."""
        return f"{re.sub(r'[^A-Za-z0-9]+', '_', self.tag)[:100]}_deny_{digest(self.tag, length=4)}"

    @property
    def policy_name(self) -> str:
        return self.policy or self.rule_name

    @property
    def role_name(self) -> str:
        return self.role or self.rule_name

    def check(self) -> None:
        check_deniable(self.tag)
        if self.select.column:
            raise ConfigurationError(
                "A restriction cannot select columns, because policies do not see column tags; "
                "select their tables, or mask the columns with PII.Sensitive."
            )
