"""What is logged of a task whose failure nobody has asked for."""

import asyncio
import contextlib
import gc
import logging

import kopf
from kopf._cogs.clients import scanning

from goalkeeper.runtime.support.background import report_loop_error


def errors_logged_by(work, caplog):
    async def main():
        asyncio.get_running_loop().set_exception_handler(report_loop_error)
        with contextlib.suppress(ConnectionError):
            await work()
        await asyncio.sleep(0)
        gc.collect()

    asyncio.run(main())
    return [each.getMessage() for each in caplog.records if each.levelno >= logging.ERROR]


async def refuse(*_, **__):
    raise ConnectionError


def test_the_requests_that_a_failed_discovery_abandons_are_no_errors(monkeypatch, caplog):
    monkeypatch.setattr(scanning.api, "get", refuse)
    caplog.set_level(logging.DEBUG)

    def discover():
        return scanning.scan_resources(settings=kopf.OperatorSettings(), logger=logging.getLogger())

    assert errors_logged_by(discover, caplog) == []
    assert "Another discovery request has failed" in caplog.text


def test_any_other_abandoned_failure_is_an_error(caplog):
    async def abandon():
        await asyncio.wait([asyncio.create_task(refuse())])

    (error,) = errors_logged_by(abandon, caplog)

    assert "never retrieved" in error
