import asyncio

from tdr.workspace import maintenance
from tdr.workspace.mirror import Mirror


def test_of_two_that_mend_a_mirror_at_once_one_does_it_and_the_work_is_kept(tmp_path):
    path = tmp_path / "mirror.git"

    async def damage_and_mend():
        mirror = await Mirror.open(path)
        commit = await mirror.amend(await mirror.empty_commit(), {"a.txt": "work"}, "Work")
        mirror.keep("task", commit)
        (path / "refs/tdr/empty").touch()
        outcomes = await asyncio.gather(maintenance.mend(path), maintenance.mend(path))
        return outcomes, await maintenance.examine(path), await Mirror(path).read(commit, "a.txt")

    outcomes, fault, content = asyncio.run(damage_and_mend())
    [mended] = filter(None, outcomes)
    assert mended.fault == "had an empty or broken ref (refs/tdr/empty)"
    assert (mended.kept / "refs/tdr/empty").exists()
    assert (fault, content) == ("", b"work")
