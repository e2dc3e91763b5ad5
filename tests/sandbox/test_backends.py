"""A backend is one class and one line in the registry."""

import asyncio
from contextlib import contextmanager

import pytest

from tdr.errors import EnvironmentFault, InputError
from tdr.sandbox import ProcessLimits, Sandbox
from tdr.sandbox.backends.backend import Capabilities, Mount, SandboxProcess, probe_with_a_shell
from tdr.sandbox.backends.registry import BACKENDS, backends_for


class Toy:
    level = "toy"
    description = "toy: confines nothing"
    capabilities = Capabilities()
    shell = "/bin/sh"

    async def probe(self, run):
        return await probe_with_a_shell(self.level, run)

    @contextmanager
    def prepare(self, layout):
        self.layout = layout
        script = 'cd "$0" && GREETING=$1 && export GREETING && shift && exec "$@"'
        yield SandboxProcess(
            [self.shell, "-c", script, layout.folder, layout.env.get("GREETING", ""), *layout.argv], []
        )


@pytest.fixture
def toy():
    backend = Toy()
    BACKENDS.append(backend)
    yield backend
    BACKENDS.remove(backend)


def test_a_registered_backend_is_probed_chosen_and_given_the_layout(toy, tmp_path):
    sandbox = asyncio.run(Sandbox.open("toy"))
    run = sandbox.run(["/bin/sh", "-c", "echo $GREETING >out"], tmp_path, ProcessLimits(), env={"GREETING": "hi"})
    assert asyncio.run(run).ok
    assert (tmp_path / "out").read_text() == "hi\n"
    assert Mount(str(tmp_path), str(tmp_path), True) in toy.layout.mounts
    assert (sandbox.description, sandbox.confines_files, sandbox.isolates) == (toy.description, False, False)
    with pytest.raises(InputError, match='Choose "auto", "bubblewrap", "landlock", "none" or "toy"'):
        asyncio.run(Sandbox.open("other"))


@pytest.mark.parametrize(("typed", "level"), [("None", "none"), (" Landlock", "landlock"), ("bwrap", "bubblewrap")])
def test_a_level_is_read_as_it_is_typed(typed, level):
    assert {backend.level for backend in backends_for(typed)} == {level}


def test_the_settings_take_a_registered_level_and_no_other(toy, rig):
    rig.settings(sandbox="toy")
    assert rig.project().settings.sandbox == "toy"
    rig.settings(sandbox="tyo")
    with pytest.raises(InputError, match=r'tdr\.json: "sandbox" is wrong.* or "toy"'):
        rig.project()


def test_a_backend_that_fails_its_probe_is_not_used(toy):
    toy.shell = "/no/such/program"
    with pytest.raises(EnvironmentFault, match=r"The sandbox \(toy\) did not start"):
        asyncio.run(Sandbox.open("toy"))


@pytest.mark.parametrize("lacking", ["confined_files", "private_network", "hidden_processes"])
def test_isolation_needs_files_network_and_processes_but_no_mounts(lacking):
    backend = Toy()
    needed = {"confined_files": True, "private_network": True, "hidden_processes": True}
    backend.capabilities = Capabilities(**needed)
    assert Sandbox(backend).isolates
    backend.capabilities = Capabilities(**needed | {lacking: False}, mounts=True)
    assert not Sandbox(backend).isolates
