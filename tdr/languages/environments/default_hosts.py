"""The hosts that installers use when nothing names one. The tools themselves are asked, and their answers are kept."""

import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from tdr.documents import Json
from tdr.errors import EnvironmentFault
from tdr.languages.environments import named_hosts, probes
from tdr.languages.environments.probes import Probe
from tdr.languages.environments.store import cached
from tdr.sandbox import Network, Sandbox

_CONDA = '"$0" config list --all channel_alias default_channels || "$0" config --show channel_alias default_channels'
# For each tool, a script that prints its addresses when it has no settings. The tool is $0.
_PRINTING = {
    "npm": '"$0" config get registry',
    "yarn": 'echo {} >package.json; "$0" config get registry; "$0" config get npmRegistryServer',
    "go": '"$0" env GOPROXY; echo "https://$("$0" env GOSUMDB)"',
    "gem": '"$0" sources',
    "conda": _CONDA,
    "mamba": _CONDA,
    "micromamba": _CONDA,
}
# These print none, so they fetch something small, which shows where they go.
_FETCHING = {
    "cargo": """"$0" init -q --vcs=none --name=probe; echo 'cfg-if = "1"' >>Cargo.toml; CARGO_NET_RETRY=0 "$0" fetch""",
    "mvn": '"$0" -B -q -Dmaven.repo.local=. org.apache.maven.plugins:maven-clean-plugin:help',
}
_MANIFESTS = {"cargo": "Cargo.toml", "mvn": "pom.xml"}
_ALSO_NEEDS = {
    "npm": ["nodejs.org:443"],  # Node's headers, to compile an add-on
    "go": ["storage.googleapis.com:443"],  # large modules
}


async def of_python(sandbox: Sandbox, uv: Path) -> Network:
    index = await python_index(sandbox, uv)
    pages = Network(tuple(named_hosts.in_text(index)))
    return pages | await probes.of_python_index(uv, index, ["pytest"]).follow(sandbox, pages, trusted=True)


async def python_index(sandbox: Sandbox, uv: Path) -> str:
    async def ask(folder: Path) -> Json:
        result = await Probe(uv, f"{probes.UV_COMPILE} --emit-index-url -").run(sandbox)
        if not result.ok:
            raise EnvironmentFault(f"Asking uv for its default index failed:\n{result.errors}\nInstall TDR again.")
        return {"index": result.output.partition("--index-url")[2].split()[0]}

    return str((await cached("probe", ("default index", uv), ask)).facts["index"])


async def that_tools_print(sandbox: Sandbox, running: Path, read: Sequence[Path]) -> Network:
    """`running` is the program at work, which may be TDR's copy of a tool; `read` is what that needs."""
    found = []
    for name, script in _PRINTING.items():
        program = running if running.name == name else shutil.which(name)
        if program:
            with suppress(EnvironmentFault):
                found += await _printed(sandbox, Probe(Path(program), script, read=read))
                found += _ALSO_NEEDS.get(name, [])
    return Network(tuple(found))


async def that_tools_fetch_from(sandbox: Sandbox, files: Sequence[str]) -> Network:
    """Of the tools whose manifests are among the project's files."""
    found, names = Network(), {Path(path).name for path in files}
    for name, script in _FETCHING.items():
        program = shutil.which(name)
        if program and _MANIFESTS[name] in names:
            found |= await Probe(Path(program), script).follow(sandbox, Network(), trusted=True)
    return found


async def _printed(sandbox: Sandbox, probe: Probe) -> list[str]:
    async def ask(folder: Path) -> Json:
        addresses = re.findall(r"(?m)^(?:[ -]*|channel_alias: )(https://\S+)", (await probe.run(sandbox)).output)
        if not addresses:
            raise EnvironmentFault(f"{probe.program} named no address.")  # and so it is asked again the next time
        return {"hosts": named_hosts.in_text("\n".join(addresses))}

    key = ("default hosts", probe.program, probe.program.stat().st_mtime)
    return list((await cached("probe", key, ask)).facts["hosts"])
