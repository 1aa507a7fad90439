"""No Docker engine is needed here: each service's own command is run directly, against PostgreSQL and Redis."""

import shutil
import subprocess

import pytest
import requests
import yaml

from tests.processes import Home, answers, wait_until
from tests.support import ROOT, require

SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]


def test_compose_accepts_the_file():
    compose = shutil.which("docker-compose") or "docker compose"
    require(subprocess.getstatusoutput(f"{compose} version")[0] == 0, "Docker Compose")
    subprocess.run([*compose.split(), "config", "--quiet"], cwd=ROOT, check=True)


def test_only_the_proxy_is_published_and_every_lasting_service_is_checked():
    assert [name for name, service in SERVICES.items() if "ports" in service] == ["proxy"]
    assert {name for name, service in SERVICES.items() if "healthcheck" not in service} == {"init", "password"}


@pytest.fixture(scope="module")
def deployed(tmp_path_factory):
    with Home(tmp_path_factory.mktemp("deployed"), MOODBASE_URL="https://registry.example.org") as home:
        home.run(*SERVICES["init"]["command"])
        on_loopback = {"0.0.0.0": "127.0.0.1", "8000": home.port}
        for name in ("web", "worker", "urgent-worker", "beat"):
            home.start(*(on_loopback.get(word, word) for word in SERVICES[name]["command"]))
        wait_until(lambda: answers(f"{home.url}/healthz"))
        yield home


@pytest.mark.postgresql
@pytest.mark.parametrize("service", ["worker", "urgent-worker", "beat"])
def test_a_services_health_check_passes(deployed, service):
    command = SERVICES[service]["healthcheck"]["test"][2:]
    assert wait_until(lambda: deployed.run(*command, check=False).returncode == 0)


@pytest.mark.postgresql
def test_behind_the_proxy_only_https_is_served_with_secure_cookies(deployed):
    def get(**headers):
        headers = {"Host": "registry.example.org"} | headers
        return requests.get(f"{deployed.url}/accounts/login/", headers=headers, allow_redirects=False)

    assert get().headers["Location"] == "https://registry.example.org/accounts/login/"
    assert get(Host="other.example.org").status_code == 400
    secure = get(**{"X-Forwarded-Proto": "https"})
    assert secure.status_code == 200
    assert "Secure" in secure.headers["Set-Cookie"] and "max-age" in secure.headers["Strict-Transport-Security"]
