import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import unquote

import pytest

import ahtenv

FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
HOSTILE_NAMES = [
    "</script><script>document.body.remove()</script>",
    "<img src=x onerror=alert(1)> & <!--",
    "שלום 'a' \"b\"",
]


@pytest.fixture(scope="session")
def run_in_browser(tmp_path_factory):
    """Load documents into frames of a phone's width, and return `function(frame's document, argument)` for each."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")

    def run_function(function, documents, arguments):
        directory = tmp_path_factory.mktemp("browser")
        frames = "".join(f'<iframe width="320" srcdoc="{html.escape(text)}"></iframe>' for text in documents)
        script = f"""onload = () => {{
            const argumentList = {json.dumps(arguments).replace("<", "\\u003c")};
            const results = argumentList.map((argument, index) => ({function})(frames[index].document, argument));
            document.body.replaceChildren(encodeURIComponent(JSON.stringify(results)));
        }}"""
        page = directory / "index.html"
        page.write_text(f'<meta charset="utf-8"><script>{script}</script>{frames}', encoding="utf-8")
        command = [chromium, *FLAGS.split(), "--disable-component-update", f"--user-data-dir={directory}"]
        command += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
        command += ["--enable-logging=stderr", "--dump-dom", page.as_uri()]
        process = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
        assert not re.findall(r".*:CONSOLE\b.*", process.stderr)  # script errors and blocked requests
        return json.loads(unquote(re.search("<body>(.*)</body>", process.stdout)[1]))

    return run_function


@pytest.fixture(scope="session")
def network_path():
    return Path(__file__).parents[3] / "examples" / "network.toml"


@pytest.fixture(scope="session")
def hostile_problem():
    """A problem whose names are markup, right-to-left text, or too long for one line."""
    return ahtenv.make_problem(
        "AHTStopping-v0",
        likelihoods=[[[0.8, 0.1, 0.1], [0.2, 0.7, 0.1], [0.1, 0.1, 0.8]]] * 3,
        hypotheses=[f"{name} {{{{ h }}}}" for name in HOSTILE_NAMES],
        experiments=[HOSTILE_NAMES[0], "W" * 70, "温度を測ってから圧力を測る ]]>"],
        outcomes=HOSTILE_NAMES,
        once=True,
    )
