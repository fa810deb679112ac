"""Each recorder's files, read with no flags."""

import bz2
import gzip
import json
import lzma
import os
import struct
import threading
import zipfile
import zlib
from datetime import UTC, datetime

import h5py
import numpy as np
import pytest
import scipy.io
import sigmf
import soundfile
from recorders import COUNT, SAMPLES, auxi, chunk, meta, put, raw, read, saved, sdriq, tar, values, wav, write_v73, zstd
from support import capture, noise, run_cli

import skysift
from skysift import SkysiftError
from skysift.sources import archives as packing
from skysift.training.data.examples import Given, sample_blocks
from skysift.training.data.finding import find_data


def utc(text):
    return text and datetime.fromisoformat(text).replace(tzinfo=UTC)


def assert_reads(path, rate_hz, center_hz=None, time=None, expected=SAMPLES, **options):
    recording, samples = read(path, **options)
    first = recording.segments[0]
    assert (recording.sample_rate_hz, first.center_hz, first.start_time) == (rate_hz, center_hz, utc(time))
    np.testing.assert_array_equal(samples, expected)
    return recording


NAMES = [
    ("gqrx_20181123_033424_939788000_2048000_fc.raw", "cf32", 2.048e6, 939.788e6, "2018-11-23 03:34:24"),
    ("Aéroport 2 20181123 033424 939788000 2048000 FC (1).RAW", "cf32", 2.048e6, 939.788e6, "2018-11-23 03:34:24"),
    ("sigdigger_20220308_165547Z_2560000_433500000_float32_iq.raw", "cf32", 2.56e6, 433.5e6, "2022-03-08 16:55:47"),
    ("g001_433.92M_1024k.cu8", "cu8", 1.024e6, 433.92e6, None),
    ("Recorded-HackRF-20250411_183354-433_92MHz-2MSps-2MHz.complex16s", "cs8", 2e6, 433.92e6, None),
    ("HackRF-Left forward-2_475GHz-2_5MSps-2MHz.complex32u", "cu16", 2.5e6, 2.475e9, None),
    ("USRP-868MHz-1MSps.complex32s", "cs16", 1e6, 868e6, None),
    ("gamutrf_recording1643863029_100000000Hz_20000000sps.s16", "cs16", 20e6, 100e6, "2022-02-03 04:37:09"),
    ("gamutrf_ettus_1643863029_2440000000Hz_20000000sps.raw", "cf32", 20e6, 2440e6, "2022-02-03 04:37:09"),
    ("f2360_s19.2_bw20_0.08s_hackrf.bin", "cs8", 19.2e6, 2360e6, None),
    ("f1815.3_s1.92_g0_1s_rtlsdr.bin", "cu8", 1.92e6, 1815.3e6, None),
    ("signal_sidelink_qc9150_f5.92e9_s15.36e6_50prb_20offset.dat", "cf32", 15.36e6, 5.92e9, None),
    ("signal_sidelink_huawei_s11.52e6_50prb_10prb_offset_with_retx.dat", "cf32", 11.52e6, None, None),
    ("mavic 2440MHz 61.44Msps SC16.bin", "cs16", 61.44e6, 2440e6, None),
    ("mavic_2437M_20Msps.cs8", "cs8", 20e6, 2437e6, None),
    ("wifi_20MHz_40Msps.cs8", "cs8", 40e6, None, None),
    ("BLUE/MP1_FY/MA1_0110_00.dat", "cf32", 60e6, 2437.5e6, None),
    ("pack1_0-1s.iq", "cf32", 100e6, None, None),
]


@pytest.mark.parametrize(("name", "format", "rate_hz", "center_hz", "time"), NAMES)
def test_a_recorders_name_is_enough(tmp_path, name, format, rate_hz, center_hz, time):
    assert_reads(put(tmp_path, name, raw(format)), rate_hz, center_hz, time)


@pytest.mark.parametrize(
    "name",
    [
        "ntsc_remy_10MHz_5925Hz_500ksamples_cf32.iq",
        "dot11n_6.5mbps.dat",
        "BLE_BLE_2424MHz_2426MHz.dat",
        "singtel-n1-20MHz.fc32",
        "n78.fo35028.fs4608M.data",
        "rf-929611400.sc16q11",
        "drone_61_44Msps.cf32",
        "drone 61,44Msps.cf32",
        "a_10Msps_to_20Msps.cf32",
        "at_100m_2.4G.cf32",
    ],
)
def test_names_that_mislead_are_not_believed(tmp_path, name):
    found = skysift.info(put(tmp_path, name, raw("cs16" if "q11" in name else "cf32")))
    assert (found.sample_rate_hz, found.center_hz, "--rate" in found.refusal) == (None, None, True)


CONSOLE = '<?xml version="1.0"?><SDR-XML-Root><Definition RadioCenterFreq="500512500" UTCSeconds="1672862587"/>'


@pytest.mark.parametrize(
    ("name", "before", "center_hz", "time"),
    [
        ("SDRSharp_20180224_215814Z_869700000Hz_IQ_autogain.wav", b"", 869.7e6, "2018-02-24 21:58:14"),
        ("sdrsharp_20140728_132746z_227360khz_iq.WAV", b"", 227.36e6, "2014-07-28 13:27:46"),
        ("SDRSharp_20180224_215814Z_0Hz_IQ.wav", b"", None, "2018-02-24 21:58:14"),
        ("HDSDR_20241114_113512Z_8500kHz_RF.wav", auxi(8_499_899), 8_499_899, "2024-11-14 11:35:12.758"),
        ("SDRuno_20241114_113512Z_5800000kHz.wav", auxi(5_800_000_250), 5_800_000_250, "2024-11-14 11:35:12.758"),
        ("SDRuno_20241114_113512Z_5800000kHz.wav", auxi(2**32 - 1), 5.8e9, "2024-11-14 11:35:12.758"),
        ("SDRconnect_IQ_20250214_122829_105700000HZ.wav", b"", 105.7e6, None),
        ("baseband_433123259Hz_12-22-59_30-07-2025.wav", b"", 433_123_259, None),
        ("04-Févr.-2023 210307.838 500.512MHz 000.wav", b"", 500.512e6, None),
        (
            "04-Jan-2023 210307.838 500.512MHz 000.wav",
            chunk(b"auxi", CONSOLE.encode()),
            500_512_500,
            "2023-01-04 20:03:07",
        ),
        ("renamed.wav", chunk(b"auxi", CONSOLE.encode("utf-16")), 500_512_500, "2023-01-04 20:03:07"),
        ("out_2024-11-14T10_35_12_758.wav", auxi(2_440_000_000, has_stop=False), 2.44e9, "2024-11-14 10:35:12.758"),
        ("local time.wav", auxi(2_440_000_000, has_stop=False), 2.44e9, None),
        ("no suffix", auxi(2_440_000_000), 2.44e9, "2024-11-14 11:35:12.758"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wav_takes_its_centre_and_time_from_auxi_or_its_name(tmp_path, name, before, center_hz, time):
    assert_reads(put(tmp_path, name, wav(before=before)), 2e6, center_hz, time)


def test_a_centre_that_may_have_wrapped_is_not_believed_alone(tmp_path):
    path = put(tmp_path, "a.wav", wav(before=auxi(5_800_000_000, has_stop=False)))
    assert "1505.032704 or 5800 MHz" in assert_reads(path, 2e6).skipped[0]
    assert not read(path, center_hz="5.8G")[0].skipped


@pytest.mark.parametrize("form", ["WAV", "WAVEX", "RF64"])
@pytest.mark.parametrize(
    ("subtype", "scale"), [("PCM_U8", 1), ("PCM_16", 2**8), ("PCM_24", 2**24), ("PCM_32", 2**24), ("FLOAT", 2**-7)]
)
def test_wav_as_libsndfile_writes_it(tmp_path, form, subtype, scale):
    soundfile.write(tmp_path / "a.wav", values("cf64").reshape(-1, 2) / 128, 2_000_000, subtype, format=form)
    assert not assert_reads(tmp_path / "a.wav", 2e6, expected=SAMPLES * scale).skipped


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    "options",
    [
        *({"length": length} for length in (0, 4000, 0x7FFFFFFF, 0xFFFFFFFF)),
        {"after": chunk(b"LIST", b"INFO" * 99)},
        {"after": chunk(b"xtra", b"abc")},
        {"content": raw("cs16")[:2048], "after": chunk(b"kiwi", bytes(10)) + chunk(b"data", raw("cs16")[2048:])},
    ],
)
def test_a_wavs_samples_end_where_they_really_do(tmp_path, options, pack):
    assert not assert_reads(put(tmp_path, "a.wav", pack(wav(**options))), 2e6).skipped


def test_a_wav_over_4_gb_is_read_whole(tmp_path):
    with put(tmp_path, "a.wav", wav()).open("r+b") as file:  # sparse
        file.seek(44 + 2**32 + 4 * COUNT)
        file.write(chunk(b"LIST", bytes(100)))
    assert skysift.open_recording(tmp_path / "a.wav").sample_count == 2**30 + COUNT


@pytest.mark.parametrize(("bits", "start"), [(16, 1731584112), (24, 1731584112000)])
def test_sdriq(tmp_path, bits, start):
    path = put(tmp_path, "a.sdriq", content := sdriq(bits, start))
    assert_reads(path, 7.68e6, 5.8e9, "2024-11-14 11:35:12")
    assert skysift.info(path).level_dbfs == pytest.approx(20 * np.log10(20 / 2 ** (bits - 1)), abs=0.2)
    path.write_bytes(b"x" + content[1:])
    with pytest.raises(SkysiftError, match="checksum; give --rate"):
        read(path)


def test_lte_cell_scanners_header_wins_over_its_name(tmp_path):
    header = struct.pack("<" + "dQ" * 4, 73492.215, 806_000_000, 0, 806_000_058, 0, 1_920_000, 0, 0) + bytes(64)
    assert_reads(put(tmp_path, "f806_s19.2_bw20_0.08s_hackrf.bin", header + raw("cu8")), 1.92e6, 806_000_058)


@pytest.mark.parametrize("encoding", ["ascii", "utf-8-sig", "utf-16"])
def test_sidecars_in_any_case_and_encoding(tmp_path, encoding):
    put(tmp_path, "cafe 1.txt", "center_frequency=433920000\r\nlatitude=1\r\nsample_rate = 500000\r\n".encode(encoding))
    assert_reads(put(tmp_path, "Café_1.C8", raw("cs8")), 0.5e6, 433.92e6)
    settings = "<SampleRate>2e7</SampleRate><CenterFrequency>5765000000.000</CenterFrequency>"
    put(tmp_path, "Pack2.XML", f"<SignalHoundIQFile>{settings}</SignalHoundIQFile>".encode(encoding))
    assert_reads(put(tmp_path, "pack2_3-4s.iq", raw("cf32")), 20e6, 5765e6)


def test_a_flag_always_wins(tmp_path):
    put(tmp_path, "a.txt", b"sample_rate=fast\ncenter_frequency=1")
    put(tmp_path, "b.sigmf-data", raw("cs8"))
    for path in (
        put(tmp_path, NAMES[0][0], raw("cs8")),
        put(tmp_path, "a.c16", raw("cs8")),
        put(tmp_path, "b.sigmf-meta", meta([{"core:frequency": 512}], "nonsense", sample_rate="fast")),
        put(tmp_path, "c.wav", wav(raw("cs8"), rate_hz=8000, bits=8, before=auxi(1_000_000))),
    ):
        found = skysift.info(path, sample_rate_hz="3M", center_hz="1G", format="cs8")
        assert (found.sample_rate_hz, found.center_hz, found.format, found.refusal) == (3e6, 1e9, "cs8", None)
        np.testing.assert_array_equal(read(path, sample_rate_hz="3M", center_hz="1G", format="cs8")[1], SAMPLES)


@pytest.mark.parametrize(
    ("captures", "header"),
    [
        ({"core:frequency": 2.44e9, "core:datetime": "2026-05-01 12:00:00"}, {"version": "v1.0.0"}),
        ([{"core:datetime": 1777636800}], {"frequency": "2440000000", "dataset": "its old name.sigmf-data"}),
        (
            [{"core:center_frequency": 2.44e9, "core:datetime": 1777636800000, "core:sample_rate": 2e6}],
            {"sample_rate": None},
        ),
    ],
)
def test_sigmf_as_really_written(tmp_path, captures, header):
    paths = (
        put(tmp_path, "A.SIGMF-META", meta(captures, **header)),
        put(tmp_path, "a.sigmf-data.zst", zstd(raw("cs16"))),
    )
    for path in (*paths, tmp_path / "a"):
        assert_reads(path, 2e6, 2.44e9, "2026-05-01 12:00:00")


def test_sigmf_captures_with_headers_between_them_and_lengths_for_starts(tmp_path):
    content = raw("cs16")
    put(tmp_path, "a.dat", b"HEAD" + content[:4000] + b"HEADER" + content[4000:] + b"END")
    captures = [
        {"core:length": 1000, "core:header_bytes": 4, "core:frequency": 1e9},
        {"core:header_bytes": 6, "core:frequency": 2e9},
    ]
    for path in (put(tmp_path, "a.sigmf-meta", meta(captures, dataset="a.dat", trailing_bytes=3)), tmp_path / "a.dat"):
        assert [(one.first_sample, one.center_hz) for one in assert_reads(path, 2e6, 1e9).segments][1] == (1000, 2e9)


@pytest.mark.parametrize("suffix", [".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip"])
def test_an_archive_of_two_channels_as_the_sigmf_library_writes_it(tmp_path, suffix):
    both = np.stack([SAMPLES, SAMPLES[::-1]], axis=1)
    header = {"core:datatype": "cf32_le", "core:sample_rate": 2e6, "core:num_channels": 2}
    made = sigmf.SigMFFile(data_file=put(tmp_path, "data", both.tobytes()), global_info=header)
    made.add_capture(0, {"core:frequency": 1e9})
    made.tofile(path := tmp_path / f"a{suffix}")
    assert "--channel" in assert_reads(path, 2e6, 1e9).skipped[0]
    assert not assert_reads(path, 2e6, 1e9, expected=SAMPLES[::-1], channel=1).skipped
    with pytest.raises(SkysiftError, match="--channel 0 to 1"):
        read(path, channel=2)


def test_each_recording_in_an_archive_has_a_path(tmp_path):
    pairs = {
        f"{name}/{name}.sigmf-{half}": one for name in "xy" for half, one in (("data", raw("cs16")), ("meta", meta()))
    }
    with pytest.raises(SkysiftError, match=r"2 recordings; name one like .*a.sigmf/x/x.sigmf-meta"):
        read(path := put(tmp_path, "a.sigmf", tar(pairs)))
    assert [assert_reads(one, 2e6).path.name for one in skysift.find_recordings(path)] == [
        "x.sigmf-meta",
        "y.sigmf-meta",
    ]


def test_urhs_coco_and_bladerfs_two_channels(tmp_path):
    assert_reads(put(tmp_path, "HackRF-433_92MHz-2MSps.coco", tar({"tmp/tmpx1": raw("cf32")}, "w:bz2")), 2e6, 433.92e6)
    both = np.stack([SAMPLES[::-1], SAMPLES], axis=1).ravel()
    text = "".join("{:.0f}, {:.0f}, {:.0f}, {:.0f}\n".format(*row) for row in values("cf32", both).reshape(-1, 4))
    for path in (put(tmp_path, "a.sc16q11", raw("cs16", both)), put(tmp_path, "a.csv", text.encode())):
        assert_reads(path, 2e6, sample_rate_hz=2e6, channels=2, channel=1)


SAVERS = {
    "a.mat": scipy.io.savemat,
    "packed.MAT": lambda path, variables: scipy.io.savemat(path, variables, False, do_compression=True),
    "v73.mat": write_v73,
    "a.npz": lambda path, variables: np.savez_compressed(path, **variables),
}
LONG = np.rint(20 * noise(150_001))  # over two blocks
ARRAYS = [
    LONG,
    LONG.astype(complex)[:, None],
    np.stack([LONG, 2 * LONG]),
    np.stack([LONG, 2 * LONG], axis=1),
    values("cs16", LONG).reshape(-1, 2),
    values("cs8", LONG).reshape(-1, 2).T,
]


@pytest.mark.parametrize("name", SAVERS)
def test_arrays_of_any_shape_with_their_settings(tmp_path, name):
    for variables in [*({"rx": array} for array in ARRAYS), {"RF0_I": LONG.real, "RF0_Q": LONG.imag}]:
        SAVERS[name](tmp_path / name, {"Fs": 2e6, "taps": SAMPLES[:9], "center_freq": np.uint32(1e9), **variables})
        if assert_reads(tmp_path / name, 2e6, 1e9, expected=LONG).channels == 2:
            assert_reads(tmp_path / name, 2e6, 1e9, expected=2 * LONG, channel=1)


@pytest.mark.parametrize("name", SAVERS)
def test_the_variable_must_be_named_if_several_could_be_it(tmp_path, name):
    SAVERS[name](path := tmp_path / name, {"tx": 2 * SAMPLES, "rx": SAMPLES, "frames": SAMPLES.reshape(10, 6, 100)})
    assert_reads(path, 2e6, sample_rate_hz=2e6, variable="RX")
    for variable, cause in ((None, "--variable one of"), ("frames", "stack of frames"), ("y", "no array 'y'")):
        with pytest.raises(SkysiftError, match=cause):
            read(path, sample_rate_hz=2e6, variable=variable)


def test_a_matlab_struct(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"note": "x", "rec": {"iq": SAMPLES, "sampleRate": 2e6}}, do_compression=True)
    assert_reads(tmp_path / "a.mat", 2e6)


def test_npy(tmp_path):
    for array in (*ARRAYS, np.asfortranarray(ARRAYS[2]), LONG.astype(">c8"), values("cs16", LONG).view("i2,i2")):
        assert_reads(put(tmp_path, "a_2Msps.npy", saved(np.save, array)), 2e6, expected=LONG)
    with pytest.raises(SkysiftError, match=r"real-valued.*--format"):
        read(path := put(tmp_path, "a_2Msps.npy", saved(np.save, values("cs16"))))
    assert_reads(path, 2e6, format="cs16")


def test_a_pickle_is_never_loaded(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    for name, save in (("a.npy", np.save), ("a.npz", np.savez)):
        with pytest.raises(SkysiftError, match=r"no (array of )?numbers"):
            read(put(tmp_path, name, saved(save, np.array([Trap()]))), sample_rate_hz=2e6)
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("heading", "row"),
    [
        ("I,Q\n", "{i:.1f},{q:.1f}\n"),
        ("Capture of 1 May\n\n# Q; I\r\n", "{q:.0f},0;{i:.0f},0\r\n"),
        ('"time (s)","real","imag"\r', '"{n}","{i}","{q}",\r'),
        ("when,I,Q,remark\n", '2026-05-01T12:00:{n}Z,{i},{q},"seen, café"\n'),
        (",0,1\n", "{n},{i},{q}\n,,\n"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_csv_as_people_save_it(tmp_path, heading, row, encoding):
    text = heading + "".join(row.format(n=n, i=one.real, q=one.imag) for n, one in enumerate(SAMPLES.tolist()))
    assert_reads(put(tmp_path, "a.CSV", text.encode(encoding)), 2e6, sample_rate_hz=2e6)


@pytest.mark.parametrize(
    ("suffix", "pack"), [("gz", gzip.compress), ("zst", zstd), ("bz2", bz2.compress), ("xz", lzma.compress)]
)
def test_compressed_files_in_several_parts_and_damaged(tmp_path, suffix, pack):
    content = pack(raw("cs16")[:1001]) + pack(raw("cs16")[1001:])
    assert_reads(path := put(tmp_path, f"a_2Msps.s16.{suffix}", content), 2e6)
    path.write_bytes(content[:4] + content[4:10] + bytes(range(99)) + content[109:])
    with pytest.raises(SkysiftError):
        read(path)


CUT = {
    "a.cs16.gz": lambda: gzip.compress(raw("cs16", LONG), 1),
    "a.cs16.zst": lambda: zstd(raw("cs16", LONG)),
    "a.wav": lambda: wav(raw("cs16", LONG)),
    "a.npy": lambda: saved(np.save, LONG),
    "a.mat": lambda: saved(scipy.io.savemat, {"x": LONG}, do_compression=True),
    "a.sigmf": lambda: tar({"a.sigmf-meta": meta(), "a.sigmf-data": raw("cs16", LONG)}),
}


@pytest.mark.parametrize("name", CUT)
def test_a_cut_tail_costs_only_the_tail_and_the_summary_says_so(tmp_path, name):
    path = put(tmp_path, name, CUT[name]()[:-15_001])
    samples, summary = read(path, sample_rate_hz=2e6)[1], skysift.scan(path, sample_rate_hz=2e6).summary
    np.testing.assert_array_equal(samples, LONG[: len(samples)])
    assert 0.8 * len(LONG) < summary.sample_count == len(samples) < len(LONG)
    assert any("cut off" in words for words in summary.skipped)


def test_a_cut_gzip_gives_all_that_zlib_can_save_even_across_parts(tmp_path):
    quiet = raw("cs16", np.rint(0.3 * noise(1_000_000)))  # one block of it unpacks to several
    whole, cut = gzip.compress(quiet, 1) + bytes(5), gzip.compress(quiet, 1)[:-999]
    saved_bytes = quiet + zlib.decompressobj(31).decompress(cut)
    samples = read(put(tmp_path, "a_2Msps.cs16.gz", whole + cut))[1]
    assert raw("cs16", samples) == saved_bytes[: len(saved_bytes) // 4 * 4]


def test_a_bomb_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(packing, "_FREE_BYTES", 1 << 20)
    endless = np.concatenate([SAMPLES[:999], np.zeros(1 << 20, np.complex64)])
    write_v73(tmp_path / "v73.mat", {"x": endless})
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.cf32", endless.tobytes())
    put(tmp_path, "a.cf32.zst", zstd(endless.tobytes()))
    put(tmp_path, "a.mat", saved(scipy.io.savemat, {"x": endless}, do_compression=True))
    for path in tmp_path.iterdir():
        with pytest.raises(SkysiftError, match="over 200 times"):
            read(path, sample_rate_hz=2e6)


def test_a_pipe_is_read_once(tmp_path):
    os.mkfifo(path := tmp_path / "a.cs16")
    threading.Thread(target=path.write_bytes, args=(raw("cs16"),)).start()
    assert_reads(path, 2e6, sample_rate_hz=2e6)


REFUSED = {
    "20171127T104156Z_77500_F1JEK_iq.wav": "too low a rate",
    "HDSDR_20230515_072359Z_15047kHz_AF.wav": "it is audio;",
    "Q5.TXT": "settings of a recording",
    "dfmIQ.wav": "too low",
    **dict.fromkeys(("ntia_scos.sigmf-meta", "sigmf_logo.sigmf-meta", "sigmf_logo.sigmf-data"), "real-valued"),
    **dict.fromkeys(("sdrangel_pluto_763450KHz.sigmf-meta", "sdrangel_resaved_annotated.sigmf-meta"), "are missing"),
    **dict.fromkeys(("Q5.C16", "sigmf_test.sigmf-meta", "sigmf_test.sigmf-data"), None),
}


def by_another_reader(path):
    def pairs(stored):
        return np.fromfile(path, stored).astype(np.float32).view(np.complex64)

    if "F1JEK" in path.name:  # libsndfile refuses it, but its chunks are all of one size
        chunks = np.frombuffer(path.read_bytes(), "26u1,1024<i2", offset=36)["f1"].astype(np.float32)
        return chunks.ravel().view(np.complex64)
    return {
        ".wav": lambda: (128 * soundfile.read(path, dtype="float32")[0]).view(np.complex64).ravel(),
        ".mat": lambda: scipy.io.loadmat(path)["RX"][0] if "RX" in path.name else in_time_series(path),
        ".C16": lambda: pairs("<i2"),
        ".complex": lambda: pairs("<f4"),
        ".complex16s": lambda: pairs("i1"),
        ".complex32s": lambda: pairs("<i2"),
    }.get(path.suffix, lambda: sigmf.fromfile(str(path), skip_checksum=True).read_samples())()


def in_time_series(path):
    with h5py.File(path) as file:
        return file["#refs#/y"]["real"][0] + 1j * file["#refs#/y"]["imag"][0]


@pytest.mark.filterwarnings("ignore")
def test_every_real_file_reads_rightly_or_is_refused_for_its_true_reason():
    for path in capture("formats").iterdir():
        cause, refusal = REFUSED.get(path.name, "rate is unknown"), skysift.info(path).refusal
        if cause:
            with pytest.raises(SkysiftError, match=cause) as refused:
                skysift.scan(path)
            assert str(refused.value).endswith(refusal)
        else:
            assert not (refusal or skysift.scan(path).alerts)
        if not cause or "rate" in cause or "low" in cause:
            np.testing.assert_array_equal(read(path, sample_rate_hz=2e6, center_hz=1e9)[1], by_another_reader(path))


def test_info_tells_each_value_its_origin_and_the_levels(tmp_path):
    tone = (0.5 * np.exp(0.1j * np.arange(COUNT)) + 0.1).astype(np.complex64)
    put(tmp_path, "a.TXT", b"sample_rate=1000000")
    put(
        tmp_path,
        "b.cs16",
        np.rint(30_000 * noise(COUNT).view(np.float32) * 2**0.5).clip(-30_000, 30_000).astype("<i2").tobytes(),
    )
    path = put(tmp_path, "a.sc16q11", raw("cs16", np.rint(2048 * tone)))
    done = run_cli("info", tmp_path, capture("packets/remote-id-beacon.pcap"), "--center", "2.44G", "--json")
    clean, clipped, packets = map(json.loads, done.stdout.splitlines())
    assert clean == json.loads(skysift.info(path, center_hz="2.44G").to_json())
    assert clean["origins"] == {"center_hz": "--center", "format": "its suffix .sc16q11", "sample_rate_hz": "a.TXT"}
    assert [clean[key] for key in ("level_dbfs", "dc_dbfs", "duration_s")] == pytest.approx([-6, -20, 0.006], abs=0.2)
    assert (clipped["clipped_share"], "--rate" in clipped["refusal"]) == (pytest.approx(0.317, abs=0.02), True)
    assert (packets["packet_count"], done.returncode) == (21, 0)
    assert "1 MS/s, from a.TXT" in run_cli("info", path).stdout


@pytest.fixture
def mixed(tmp_path):
    contents = {
        "Q.C16": raw("cs16"),
        "Q.TXT": b"sample_rate=2000000",
        "a.sigmf-data": raw("cs16"),
        "a.sigmf-meta": meta(),
        "b.sigmf-meta": meta(dataset="other.bin"),
        "other.bin": raw("cs16"),
        "day 2/c.wav.gz": gzip.compress(wav()),
        "day 2/d.mat": saved(scipy.io.savemat, {"x": SAMPLES, "fs": 2e6}),
        "notes.md": b"x",
        "._Q.C16": b"x",
    }
    for name, content in contents.items():
        put(tmp_path / "drone", name, content)
    return tmp_path / "drone"


def test_a_folder_is_scanned_once_for_each_recording(mixed):
    done = run_cli("scan", mixed, *mixed.glob("Q.*"), "--json")
    sources = [os.path.relpath(json.loads(line)["source"], mixed) for line in done.stdout.splitlines()]
    assert (done.returncode, sources) == (0, ["Q.C16", "a.sigmf-data", "other.bin", "day 2/c.wav.gz", "day 2/d.mat"])
    (mixed / "empty").mkdir()
    with pytest.raises(SkysiftError, match="no recordings"):
        skysift.find_recordings(mixed / "empty")


def test_train_and_watch_read_what_scan_reads(mixed):
    with zipfile.ZipFile(mixed / "more.zip", "w") as archive:
        for name in ("Q.C16", "Q.TXT"):
            archive.write(mixed / name, name)
    examples = find_data(mixed.parent, Given(), pytest.fail).examples
    assert len(examples) == 6
    for example in examples:
        np.testing.assert_array_equal(next(sample_blocks(example.open()[0])), SAMPLES)
    *_, summary = skysift.watch(mixed / "day 2" / "d.mat", state_folder=mixed.parent / ".state")
    assert (summary.sample_rate_hz, summary.sample_count) == (2e6, COUNT)


def test_a_scan_takes_every_channel_and_passes_over_a_dead_one(tmp_path):
    wifi, drone = (skysift.Scene([skysift.Signal(link)], 20e6, 0.01, seed=1).samples() for link in ("wifi", "ocusync"))
    path = put(tmp_path, "a.cf32", np.stack([wifi, np.zeros_like(wifi), drone], axis=1).tobytes())
    result = skysift.scan(path, sample_rate_hz=20e6, channels=3, report=tmp_path / "a.html")
    assert [(track.link, track.id) for track in result.drones] == [("ocusync", "T1-ch2")]
    assert [event for event in result.events if event.event == "summary"] == [result.summary]
    assert (result.summary.sample_count, result.summary.alert_count) == (2 * len(wifi), 1)
    assert result.summary.bursts_by_link.keys() >= {"wifi", "ocusync"}
    (skipped,) = result.summary.skipped
    assert skipped.startswith("channel 1 of ") and "all zero" in skipped
    assert "T1-ch2" in (tmp_path / "a.html").read_text()
    assert not skysift.scan(path, sample_rate_hz=20e6, channels=3, channel=0).alerts
