"""The manual's examples work.

Each page's fenced blocks run in order, in one empty folder:

- `sh` and `python` must succeed, and `console` must also print what it shows;
- `toml` must load, and is saved if its first line is a comment that names it.

A command that needs a radio, a host or a data set stands in an indented block or a sentence, and is only parsed.
"""

import ipaddress
import pkgutil
import re
import socket
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import typer
from manual import PAGES, anchors_of, commands_in, is_shown_by, parse, run_shell, subcommands, tokens_of
from support import ROOT

import skysift

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
FLAGS = {flag for one in subcommands() for option in one.params for flag in (*option.opts, *option.secondary_opts)}


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    """A new user's folder, from which no other machine can be reached."""
    for name in ("XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.setenv("COLUMNS", "100")

    def on_loopback_only(function, host_of):
        def guarded(*arguments, **options):
            host = host_of(arguments)
            assert host in ("localhost", None) or host[0] in "/\0" or ipaddress.ip_address(host).is_loopback
            return function(*arguments, **options)

        return guarded

    monkeypatch.setattr(socket, "getaddrinfo", on_loopback_only(socket.getaddrinfo, lambda given: given[0]))
    for name in ("connect", "connect_ex", "sendto"):
        monkeypatch.setattr(socket.socket, name, on_loopback_only(getattr(socket.socket, name), lambda one: one[-1][0]))
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


def load_toml(text):
    named = re.match(r"# (\S+\.toml)", text)
    (path := Path(named[1] if named else "example.toml")).write_text(text)
    is_links, is_makers = re.search(r"\[\[(ofdm|hopper)]]", text), "[[device]]" in text
    (skysift.load_links if is_links else skysift.load_makers if is_makers else skysift.load_site)(path)


@each_page
def test_its_examples_run(page, empty_folder, tmp_path):
    names = {}
    for block in (token for token in tokens_of(page) if token.type == "fence"):
        match block.info:
            case "sh":
                run_shell(block.content, tmp_path)
            case "console":
                for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block.content, re.MULTILINE):
                    printed = run_shell(command, tmp_path)
                    assert is_shown_by(shown, printed), f"$ {command}\n{printed}"
            case "python":
                exec(compile("\n" * (block.map[0] + 1) + block.content, page, "exec"), names)
            case "toml":
                load_toml(block.content)
            case other:
                assert other in ("text", "json")


@each_page
def test_its_commands_flags_and_names_exist(page):
    for token in (one for one in tokens_of(page) if one.type in ("code_block", "code_inline")):
        is_mention = token.type == "code_inline"
        for arguments in commands_in(token.content, "skysift"):
            try:
                parse(arguments)
            except typer.TyperException as error:  # a sentence may leave out what is not its point
                assert is_mention and re.search("Missing|requires an argument", error.format_message()), arguments
        if is_mention and (flag := re.match(r"--[a-z-]+(?= |$)", token.content)) and page.stem != "benchmarks":
            assert flag[0] in {*FLAGS, "--help"}
        if is_mention and (name := re.match(r"skysift(\.[A-Za-z_]+)+(?=\(|$)", token.content)):
            assert name[0] == "skysift.service" or pkgutil.resolve_name(name[0])
    for script, flags in re.findall(r"python (benchmarks/\w+\.py)([^`|#\n]*)", page.read_text()):
        source = (ROOT / script).read_text()
        assert all(f'"{flag}"' in source for flag in re.findall(r"--[a-z-]+", flags)), script


@each_page
def test_its_links_lead_somewhere(page):
    addresses = (urlsplit(token.attrs.get("href") or token.attrs.get("src") or "") for token in tokens_of(page))
    for address in (one for one in addresses if not one.scheme):
        target = (page.parent / address.path).resolve() if address.path else page
        assert target.exists()
        assert not address.fragment or address.fragment in anchors_of(target), address.geturl()


def test_the_readme_lists_every_page():
    listed = {token.attrs.get("href") for token in tokens_of(PAGES[0])}
    assert {f"docs/{page.name}" for page in PAGES[1:]} <= listed


def test_a_wrong_example_would_be_noticed(empty_folder, tmp_path):
    assert is_shown_by("T1 ... 9.21 MHz\n3 bursts", " T1 ocusync  9.22 MHz 3 bursts")
    assert not any(is_shown_by("T1 9.21 MHz", other) for other in ("T2 9.21 MHz", "T1 9.31 MHz", "T1 9.21 MHz, more"))
    for script in ("skysift scan absent.cs8", "skysift scan absent.cs8 | cat", "ls"):
        with pytest.raises(AssertionError):
            run_shell(script, tmp_path)
    with pytest.raises(typer.TyperException):
        parse(next(commands_in("cat x | skysift watch - [--speed 2]", "skysift")))
