"""The signed-in users and token holders who call a served registry."""

import re
from typing import Any

import requests

from tests.isolation.routes import ANONYMOUS, CLINICIAN


class Users:
    """A kept-alive connection for each. A name in braces in an address is one of `objects`."""

    def __init__(self, url: str, keys: dict[str, Any]) -> None:
        self.url, self.objects = url, keys["objects"]
        self.http = {name: requests.Session() for name in [ANONYMOUS, *keys["sessions"], *keys["tokens"]]}
        for http in self.http.values():
            http.trust_env = False
        for name, token in keys["tokens"].items():
            self.http[name].headers["Authorization"] = f"Bearer {token}"
        for name, session in keys["sessions"].items():
            self.http[name].cookies["sessionid"] = session
            page = self.call(name, "/accounts/password/").text
            self.http[name].headers["X-CSRFToken"] = re.findall(r'name="csrfmiddlewaretoken" value="(\w+)"', page)[0]

    def send(self, who: str, address: str, **options: Any) -> requests.Response:
        method = "POST" if options.keys() & {"data", "json"} else "GET"
        url = self.url + address.format(**self.objects)
        return self.http[who].request(method, url, allow_redirects=False, timeout=900, **options)

    def call(self, who: str, address: str, expect: int = 200, **options: Any) -> requests.Response:
        answer = self.send(who, address, **options)
        if answer.status_code != expect:
            raise requests.HTTPError(f"{answer.status_code} from {address}: {answer.text[-1500:]}")
        return answer

    def download(self, who: str, address: str) -> None:
        """Keeping none of it, since a process that this one starts inherits its peak of memory."""
        for _ in self.call(who, address, stream=True).iter_content(2**20):
            pass

    def save(self, address: str, who: str = CLINICIAN, **fields: Any) -> str:
        """Submit a form that must be accepted, and return where it leads."""
        return self.call(who, address, 302, data=fields).headers["Location"]
