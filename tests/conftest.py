import os

import pytest
from hypothesis import settings

import skysift

# SoapySDR then finds no installed module, some of which search the network.
os.environ["SOAPY_SDR_ROOT"] = os.environ["SOAPY_SDR_PLUGIN_PATH"] = os.devnull
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_sessionstart(session):
    """Compile once, before the workers start, so that they neither repeat the work nor race for the cache."""
    if getattr(session.config.option, "numprocesses", None) and not hasattr(session.config, "workerinput"):
        skysift.scan(skysift.AIRPORT.recording(), bursts=True)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"nothing may skip in CI: {report.longrepr}"
    return report
