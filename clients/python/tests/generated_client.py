"""Calls the service through a client made by openapi-python-client. .ci/python generates it and runs this file."""

from collections.abc import Callable, Iterator

import pytest
from generated import Client, models
from generated.api.decisions import check_url, check_urls, read_page
from generated.api.history import list_fetches
from generated.api.overrides import create_override, end_override
from generated.api.pacing import release_permits, take_permits

from fixtures import Service, Site, robots


@pytest.fixture
def client(service: Service) -> Iterator[Client]:
    with Client(service.url, raise_on_unexpected_status=True, httpx_args={"trust_env": False}) as client:
        yield client


@pytest.fixture
def host(site: Callable[..., Site]) -> Site:
    return site({"/robots.txt": robots()})


def test_checks_name_their_rule_and_record(client: Client, host: Site) -> None:
    one = check_url.sync(client=client, url_query=host.url + "/private", agent="TestBot")
    assert (one.verdict, one.rule.line) == (models.Verdict.DENY, 2)
    batch = check_urls.sync(client=client, body=models.CheckRequest("TestBot", host.urls(["/", "/private"])))
    assert [result.allowed for result in batch.results] == [True, False]
    assert [record.id for record in list_fetches.sync(client=client).items] == [one.fetch_id]


def test_a_permit_is_taken_and_released(client: Client, host: Site) -> None:
    [grant] = take_permits.sync(client=client, body=models.PermitRequest("TestBot", [host.url])).results
    [end] = release_permits.sync(client=client, body=models.ReleaseRequest([models.Release(grant.permit)])).results
    assert end.outcome == "released"


def test_a_page_is_read(client: Client, host: Site) -> None:
    page = read_page.sync(
        client=client, body=models.PageRequest("TestBot", host.url, html="<meta name=robots content=nofollow>")
    )
    assert (page.index, page.follow) == (True, False)


def test_an_override_is_made_and_ended(client: Client) -> None:
    draft = models.OverrideRequest("site.localhost", models.OverrideRequestAction.DENY, note="The owner asked")
    made = create_override.sync(client=client, body=draft)
    assert check_url.sync(client=client, url_query="http://site.localhost/", agent="TestBot").override_id == made.id
    assert end_override.sync(made.id, client=client).id == made.id


def test_an_error_is_a_problem(client: Client) -> None:
    problem = check_url.sync(client=client, url_query="no URL", agent="TestBot")
    assert isinstance(problem, models.Problem)
    assert (problem.status, problem.detail.split(":")[0]) == (400, "url")
