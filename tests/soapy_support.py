"""Builds the test driver, which the real SoapySDR library then loads."""

import subprocess
from pathlib import Path


def build_driver(folder):
    """Returns an environment in which SoapySDR finds only this driver, so that nothing searches the network."""
    source, module = Path(__file__).with_name("soapy_driver.cpp"), Path(folder, "libskytest.so")
    subprocess.run(
        ["g++", "-shared", "-fPIC", "-O2", "-ftree-vectorize", source, "-o", module, "-lSoapySDR"], check=True
    )
    return {"SOAPY_SDR_ROOT": str(folder), "SOAPY_SDR_PLUGIN_PATH": str(folder)}
