"""The sites that an import may write to, found by the names that files give them."""

from collections.abc import Iterable
from datetime import date
from unicodedata import normalize

from django.core.exceptions import ValidationError
from django.utils import timezone

from exchange.importing.cells.patients import NoSiteError
from exchange.importing.findings import listed, quoted
from registry.models import Site

MAX_NEW_SITES = 500


class Sites:
    """`by_code` also holds the sites that would be created, unsaved. `is_everything` is for the command line."""

    def __init__(self, allowed: Iterable[Site], *, is_everything: bool = False, may_create: bool = False) -> None:
        self.by_code = {site.code: site for site in allowed}
        self._only = next(iter(self.by_code)) if len(self.by_code) == 1 and not is_everything else None
        self._is_everything = is_everything
        self._may_create = may_create

    def today(self) -> date:
        return max((site.today() for site in self.by_code.values()), default=timezone.localdate())

    def resolve(self, name: str) -> str:
        if not name:
            if self._only:
                return self._only
            advice = "Give one with --site" if self._is_everything else "Choose one for the rows that name none"
            raise NoSiteError(f"No site is named. {advice}.", {code: site.name for code, site in self.by_code.items()})
        sites = self.by_code.values()
        # REDCap writes St Mary's as st_marys. Numbers stay as they are, since site 01 need not be site 1.
        for matches in (
            [site for site in sites if site.code.casefold() == name.casefold()],
            [site for site in sites if site.name.casefold() == name.casefold()],
            [site for site in sites if _letters(name) and _letters(name) in (_letters(site.code), _letters(site.name))],
        ):
            if len(matches) > 1:
                raise LookupError(f"{quoted(name)} could be {listed([site.code for site in matches])}. Use the code.")
            if matches:
                return matches[0].code
        return self._create(name)

    def _create(self, name: str) -> str:
        if not self._is_everything:
            # The same words whether or not such a site exists.
            raise LookupError(f"{quoted(name)} is not a site that you can import into: {listed(list(self.by_code))}.")
        if not self._may_create:
            known = f" The sites are {listed(list(self.by_code))}." if self.by_code else ""
            raise LookupError(f"There is no site {quoted(name)}.{known} --create-sites creates it.")
        if sum(site.pk is None for site in self.by_code.values()) >= MAX_NEW_SITES:
            raise LookupError(f"One import creates at most {MAX_NEW_SITES} sites.")
        site = Site(code=name.upper().replace("'", "").replace("’", ""), name=name)
        try:
            site.clean_fields()
        except ValidationError as error:
            raise LookupError(f"{quoted(name)} cannot be a site’s code. {error.messages[0]}") from error
        self.by_code[site.code] = site
        return site.code


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, normalize("NFKC", name).casefold()))
