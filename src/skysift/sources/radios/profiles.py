"""The table of what differs between radios. Each value comes from the source of the radio's SoapySDR module."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from skysift.core.bands import Band
from skysift.sources.radios.radio import Gains


@dataclass(frozen=True, kw_only=True)
class Profile:
    """What one kind of radio needs, beyond what its driver says of itself."""

    name: str = "radio"
    aliases: tuple[str, ...] = ()
    """Its names as a source, beside its driver's."""
    rate_hz: float = 20e6
    """The default: enough for an 18 MHz channel, or else what its link carries."""
    arguments: Mapping[str, str] = field(default_factory=dict)
    """Defaults for the device and its stream."""
    ports: tuple[tuple[float, str], ...] = ()
    """The antenna port to use from each frequency up, highest first."""
    gains: Gains | None = None
    gain_stages: Callable[[float], Mapping[str, float]] | None = None
    """Divides a gain among its amplifiers, where the driver does that badly."""
    stock_reach: Band | None = None
    """Where a unit as sold can be tuned, if its driver claims more."""
    sends_full_buffers: bool = False
    """It starts to send a buffer only once that is full, so every sample comes up to a buffer late."""
    has_true_timestamps: bool = True
    needs_timed_start: bool = False
    """Its channels line up only if the stream starts at a stated time."""
    wakes_transmitter: bool = False
    """Opening it, or giving it power, leaves its transmitter on."""
    usb_ids: tuple[str, ...] = ()
    needs_usb_3: bool = False
    module_advice: str = "install it"
    image_advice: str = "install the images that its maker gives"


def _hackrf_stages(gain_db: float) -> dict[str, float]:
    """Its overall gain would switch on the first amplifier, which a strong signal destroys."""
    lna_db = min(32, gain_db * 2 / 3 // 8 * 8)  # it moves in steps of 8 dB
    return {"AMP": 0, "LNA": lna_db, "VGA": gain_db - lna_db}


PROFILES = {
    "hackrf": Profile(
        name="HackRF",
        gains=Gains(0, 54, 72),
        gain_stages=_hackrf_stages,
        usb_ids=("1d50:6089", "1d50:604b"),
        module_advice="run: sudo apt install soapysdr-module-hackrf",
    ),
    "uhd": Profile(
        name="USRP",
        aliases=("usrp",),
        # Frames of 8 kB, for 78 ms. Two radios then fit the 16 MB that Linux allows for USB transfers.
        arguments={"num_recv_frames": "768"},
        ports=((0, "RX2"),),
        needs_timed_start=True,
        usb_ids=("2500:0020", "2500:0021", "2500:0022", "3923:7813", "3923:7814"),
        needs_usb_3=True,
        module_advice="run: sudo apt install soapysdr-module-uhd uhd-host",
        image_advice="run: sudo apt install uhd-host && sudo uhd_images_downloader",
    ),
    "bladerf": Profile(
        name="bladeRF",
        arguments={"buffers": "256", "buflen": "16384", "transfers": "32"},  # 0.21 s, with 2 MB in USB transfers
        usb_ids=("2cf0:5250", "2cf0:5246", "1d50:6066"),
        needs_usb_3=True,
        module_advice="run: sudo apt install soapysdr-module-bladerf",
        image_advice="install its size's package, such as bladerf-fpga-hostedxa4, from Debian's contrib",
    ),
    "plutosdr": Profile(
        name="Pluto",
        aliases=("pluto",),
        rate_hz=5e6,  # its USB carries 6 to 7 MS/s, and needs room to catch up after a pause
        stock_reach=(325e6, 3800e6),
        sends_full_buffers=True,
        wakes_transmitter=True,
        usb_ids=("0456:b673",),
        module_advice="install soapysdr-module-plutosdr, or build SoapyPlutoSDR as docs/sensor.md shows",
    ),
    "lime": Profile(
        name="LimeSDR",
        aliases=("limesdr",),
        ports=((1.7e9, "LNAH"), (0, "LNAW")),  # it starts on LNAL, which is matched for 700 to 900 MHz
        wakes_transmitter=True,
        usb_ids=("1d50:6108", "0403:601f"),
        needs_usb_3=True,
        module_advice="run: sudo apt install soapysdr-module-lms7",
    ),
    "rtlsdr": Profile(
        name="RTL-SDR",
        rate_hz=2.4e6,  # it offers 3.2, at which it drops samples and does not say so
        has_true_timestamps=False,  # they count bytes, not samples
        usb_ids=("0bda:2832", "0bda:2838"),
        module_advice="run: sudo apt install soapysdr-module-rtlsdr",
    ),
    "airspy": Profile(name="Airspy", module_advice="run: sudo apt install soapysdr-module-airspy"),
    "sdrplay": Profile(name="SDRplay"),
}
"""By the name of the driver."""

REMOTE = Profile(
    name="SoapyRemote server",
    # A lost datagram is a gap, which TCP mends. The window bounds the samples that can be on their way.
    arguments={"remote:prot": "tcp", "remote:window": str(8 << 20)},
    module_advice="run: sudo apt install soapysdr-module-remote",
)
"""What is added to a radio's own profile when it is reached through SoapyRemote."""
