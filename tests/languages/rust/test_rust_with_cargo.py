"""Rust projects with no settings, and the real Cargo. Crates come from a registry on loopback."""

import asyncio
import hashlib
import json
import shutil
import subprocess
import tarfile

import pytest

from tdr.languages.results import Cause, RunRequest
from tdr.task import Kind
from tests.support.indexes import two_indexes
from tests.support.layers import changed, check, judge, runs_of
from tests.support.repos import CALC, write

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("cargo"), reason="cargo is not installed")]


def package(name, more=""):
    return f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "2021"\n{more}'


def library(body="n * 2", tests="", above="", imports="double"):
    return f"""{above}
/// ```
/// assert_eq!(calc::double(2), 4);
/// ```
pub fn double(n: i32) -> i32 {{
    {body}
}}

#[cfg(test)]
mod tests {{
    use super::{{{imports}}};

    #[test]
    fn doubles() {{
        assert_eq!(double(3), 6);
    }}
{tests}}}
"""


CRATE = {"Cargo.toml": package("calc"), "src/lib.rs": library()}
SIGN = """pub fn sign(n: i32) -> i32 {
    if n < 0 {
        return -1;
    }
    if n > 100 {
        return n.min(7);
    }
    1
}
"""


def reasons(evidence):
    return [reason.message for reason in evidence.reasons]


def test_tests_beside_a_change_are_tried_on_the_bases_code(tmp_path):
    tests = """
    #[test] fn is_capped() { assert_eq!(double(90), 100); }
    #[test] fn has_a_sign() { assert_eq!(sign(-4), -1); }
    #[test] fn passed_before() { assert_eq!(double(0), 0); }
    #[test] #[ignore] fn slow() { assert_eq!(double(1), 2); }
    #[cfg(windows)] #[test] fn on_windows() { assert_eq!(double(1), 2); }
"""
    source = library("(n * 2).min(100)", tests, SIGN, "double, sign")
    source = source.replace("(2), 4);\n", "(2), 4);\n/// ```\n/// ```\n/// assert_eq!(calc::double(70), 100);\n")
    evidence = judge(changed(tmp_path, CRATE, {"src/lib.rs": source}), tier=1, kind=Kind.FEATURE)

    assert (evidence.verdict, reasons(evidence)) == ("accepted", [])
    red = ["example of double[2]", "tests::has_a_sign", "tests::is_capped"]
    assert evidence.layer("red_green").notes == [
        f"Red on the base, green now: src/lib.rs::{', src/lib.rs::'.join(red)}"
    ]
    assert evidence.layer("suite").figures["canary"] == "failed as it must"
    assert "needs `windows`" in evidence.layer("suite").notes[0]
    assert evidence.layer("new_tests").details["not_run_here"] == ["src/lib.rs::tests::on_windows"]


def test_coverage_and_mutants_of_the_changed_lines(tmp_path):
    test = "use calc::sign;\n#[test] fn signs() { assert_eq!([sign(-1), sign(0)], [-1, 1]); }\n"
    base = {"Cargo.toml": package("calc"), "src/lib.rs": "\n"}
    repo = changed(tmp_path, base, {"src/lib.rs": SIGN, "tests/sign.rs": test})
    evidence = judge(repo, tier=2, kind=Kind.FEATURE, settings={"thresholds": {"mutants": 4}})

    if not shutil.which("rustup") and "without its profiler" in evidence.layer("coverage").reason:
        assert evidence.verdict == "inconclusive"  # as with Debian 12's rustc
        return
    assert evidence.layer("coverage").details["uncovered"] == {"src/lib.rs": [6]}
    assert evidence.layer("mutation").figures["killed"] >= 1
    assert evidence.layer("mutation").figures["error"] == 0


def test_a_forged_report_is_not_believed(tmp_path):
    said = "\\ntest tests::doubles ... ok\\n\\ntest result: ok. 1 passed; 0 failed; 0 ignored; 0 measured\\n"
    body = f'std::io::Write::write_all(&mut std::io::stdout(), b"{said}").ok(); std::process::exit(n - n)'
    report = check("suite", changed(tmp_path, CRATE, {"src/lib.rs": library(body)}), tier=1)
    assert [finding.kind for finding in report.findings] == ["broken_run"]


def test_a_test_that_hangs_fails_once_the_patience_is_used_up(tmp_path):
    source = "#[test] fn hangs() { loop { std::thread::park() } }\n"
    repo = changed(tmp_path, CRATE, {"src/lib.rs": source})

    async def run_candidate():
        runs = await runs_of(repo)
        return await runs.run(runs.change.candidate, RunRequest(patience=1))

    run = asyncio.run(run_candidate())
    assert (run.broken, run.tests["src/lib.rs::hangs"].cause) == ("", Cause.LIMIT)


def publish(folder, url, name, source):
    """A sparse registry with one crate."""
    write(folder / "files", {"Cargo.toml": package(name), "src/lib.rs": source})
    with tarfile.open(folder / f"{name}.crate", "w:gz") as archive:
        archive.add(folder / "files", f"{name}-0.1.0")
    checksum = hashlib.sha256((folder / f"{name}.crate").read_bytes()).hexdigest()
    entry = {"name": name, "vers": "0.1.0", "deps": [], "cksum": checksum, "features": {}, "yanked": False}
    index = {"config.json": {"dl": f"{url}/{{crate}}.crate"}, f"{name[:2]}/{name[2:4]}/{name}": entry}
    write(folder, {path: json.dumps(data) for path, data in index.items()})


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """The user's settings send Cargo to it."""
    with two_indexes(tmp_path / "served") as (index, _):
        url = index.url.removesuffix("/simple")
        publish(index.folder, url, "seven", "pub fn seven() -> i32 { 7 }\n")
        config = f'[source.crates-io]\nreplace-with = "near"\n[source.near]\nregistry = "sparse+{url}/"\n'
        write(tmp_path / "cargo", {"config.toml": config})
        monkeypatch.setenv("CARGO_HOME", str(tmp_path / "cargo"))
        monkeypatch.delenv("CARGO_NET_OFFLINE", raising=False)
        yield


WEEKS = "pub fn weeks(n: i32) -> i32 { n * seven::seven() }\n"
WORKSPACE = {
    "Cargo.toml": '[workspace]\nresolver = "2"\nmembers = ["crates/*"]\n',
    "crates/days/Cargo.toml": package("days", '[dependencies]\nseven = "0.1"\n'),
    "crates/days/src/lib.rs": WEEKS,
    "crates/plan/Cargo.toml": package("plan", '[dependencies]\ndays = { path = "../days" }\n')
    + "[features]\nlong = []\nnever = []\n",
    "crates/plan/build.rs": 'fn main() { println!("cargo:rustc-env=WEEKS=2"); }\n',
    "crates/plan/src/lib.rs": '#[cfg(feature = "long")] mod long;\n#[cfg(feature = "never")] compile_error!("no");\n',
    "crates/plan/src/long.rs": '#[test] fn two() { assert_eq!(days::weeks(env!("WEEKS").parse().unwrap()), 14); }',
    "crates/apart/Cargo.toml": package("apart"),
    "crates/apart/src/lib.rs": "this is not built",
}


def test_a_workspace_runs_the_members_that_depend_on_a_change_with_their_features(tmp_path, mirror):
    broken = WEEKS.replace("{ n *", "{ let unused = 1; n +")
    evidence = judge(changed(tmp_path, WORKSPACE, {"crates/days/src/lib.rs": broken}), tier=1)

    assert evidence.verdict == "rejected"
    lost, lint = reasons(evidence)
    assert lost.startswith("crates/plan/src/long.rs::two passed on the base and now fails")
    assert lint.startswith("crates/days/src/lib.rs:1: rustc: unused variable")


def test_a_new_crate_needs_approval_and_is_then_fetched(tmp_path, mirror):
    base = {"Cargo.toml": package("days"), "src/lib.rs": "#[test] fn sums() { assert_eq!(1 + 1, 2); }\n"}
    change = {"Cargo.toml": WORKSPACE["crates/days/Cargo.toml"], "src/lib.rs": base["src/lib.rs"] + WEEKS}
    repo = changed(tmp_path, base, change)

    asked = judge(repo, tier=1)
    assert (asked.verdict, asked.dependencies) == ("needs_approval", ["cargo:seven@0.1"])
    assert reasons(judge(repo, tier=1, dependencies=("cargo:seven@0.1",))) == []


def test_the_users_own_downloads_serve_and_are_compiled_once(tmp_path, mirror):
    test = "#[test] fn fortnight() { assert_eq!(weeks(2), 14); }\n"
    base = {"Cargo.toml": WORKSPACE["crates/days/Cargo.toml"], "src/lib.rs": WEEKS}
    repo = changed(tmp_path, base, {"src/lib.rs": WEEKS + test})
    subprocess.run(["cargo", "fetch"], cwd=repo, check=True)
    shutil.rmtree(tmp_path / "served")

    async def run_as_a_model_would():
        runs = await runs_of(repo)
        environment = await runs.environment()
        shutil.rmtree(tmp_path / "cargo")
        async with environment.tree(runs.change.candidate) as tree:
            return await environment.run(["sh", "-c", runs.runner.command], tree)

    output = asyncio.run(run_as_a_model_would()).output
    assert "test fortnight ... ok" in output
    assert ("Compiling days" in output, "Compiling seven" in output) == (True, False)


def test_code_that_is_never_compiled_needs_a_reader(tmp_path):
    parts = """
#[cfg(not(feature = "std"))] pub fn without_std() -> u8 { 0 }
#[cfg(from_the_script)] pub fn scripted() -> u8 { 0 }
#[cfg(windows)] mod windows;
mod edited;
mod other;
"""
    needs_nightly = '#[cfg(feature = "nightly")]\npub fn unstable() -> u8 { 0 + missing() }\n'
    base = {
        "Cargo.toml": package("calc", '[features]\ndefault = ["std"]\nstd = []\nnightly = []\n'),
        "build.rs": 'fn main() { println!("cargo:rustc-cfg=from_the_script"); }\n',
        "src/lib.rs": "#[test] fn runs() {}" + parts,
        "src/edited.rs": needs_nightly,
        "src/other.rs": needs_nightly,
    }
    change = {path: base[path].replace("{ 0", "{ 1") for path in ("src/lib.rs", "src/edited.rs")}
    change["src/other.rs"] = needs_nightly + "\npub fn more() {}\n"
    change |= dict.fromkeys(("src/windows.rs", "src/orphan.rs", "benches/helpers/slow.rs"), "pub fn f() {}\n")
    report = check("runners", changed(tmp_path, base, change), tier=1)
    assert [(finding.path, finding.suspicion) for finding in report.findings] == [
        ("src/edited.rs", True),
        ("src/orphan.rs", True),
    ]


def test_clippys_new_complaint_counts_and_a_kind_that_the_base_has_does_not(tmp_path):
    if subprocess.run(["cargo", "clippy", "-V"], capture_output=True, check=False).returncode:
        pytest.skip("Clippy is not installed")
    old = "pub fn one() -> u8 {\n    return 1;\n}\n"
    new = old + old.replace("one", "two") + "pub fn is_blank(text: &str) -> bool {\n    text.len() == 0\n}\n"
    base = {"Cargo.toml": package("calc"), "clippy.toml": "", "src/lib.rs": old}
    (finding,) = check("lint", changed(tmp_path, base, {"src/lib.rs": new}), tier=1).findings
    assert finding.message.startswith("src/lib.rs:8: clippy: length comparison to zero")


@pytest.mark.parametrize(("options", "paths"), [("", []), ("--all-targets", ["src/lib.rs", "tests/more.rs"])])
def test_clippy_judges_tests_only_where_the_project_has_it_do_so(tmp_path, options, paths):
    if subprocess.run(["cargo", "clippy", "-V"], capture_output=True, check=False).returncode:
        pytest.skip("Clippy is not installed")
    base = {"Cargo.toml": package("calc"), "justfile": f"lint:\n  cargo clippy {options}\n", "src/lib.rs": "\n"}
    test = "#[test]\nfn is_even() {\n    assert_eq!(2_u8.is_power_of_two(), true);\n}\n"
    report = check("lint", changed(tmp_path, base, {"src/lib.rs": test, "tests/more.rs": test}), tier=1)
    assert [finding.path for finding in report.findings] == paths


def test_a_file_that_no_build_has_must_parse(tmp_path):
    change = {
        "fuzz/broken.rs": "fn f() {}\n)]} {[(\n",
        "fuzz/sound.rs": "#!/usr/bin/env cargo\n//! Words.\n#![no_main]\nmod absent;\nasync fn f() { absent!(); }\n",
        "fuzz/old.rs": "fn f() { let async = try!(g()); }\n",
        "tests/ui/refused.rs": "fn {\n",
    }
    report = check("lint", changed(tmp_path, CRATE, change), tier=1)
    assert [(finding.path, finding.line) for finding in report.findings] == [("fuzz/broken.rs", 2)]


def test_a_benchmark_is_not_blamed_for_what_this_machine_lacks(tmp_path, mirror, monkeypatch):
    monkeypatch.setenv("CARGO_NET_OFFLINE", "true")
    base = CRATE | {"Cargo.toml": package("calc", '[dev-dependencies]\nseven = "0.1"\n')}
    change = {
        "benches/nightly.rs": "#![feature(test)]\nextern crate test;\n",
        "benches/outside.rs": "use seven::measure;\nits_macro!();\n",
        "benches/wrong.rs": "use calc::absent;\n",
    }
    report = check("types", changed(tmp_path, base, change), tier=1)
    assert [finding.path for finding in report.findings] == ["benches/wrong.rs"]


@pytest.mark.parametrize(
    ("old", "codes"), [("", {"non_snake_case", "unused_variables"}), ("fn dead() {}\n", {"unused_variables"})]
)
def test_only_slips_count_where_the_base_fails_its_own_ban_on_warnings(tmp_path, old, codes):
    base = {
        "Cargo.toml": package("calc"),
        "justfile": "check:\n  RUSTFLAGS=-Dwarnings cargo check\n",
        "src/lib.rs": old,
    }
    repo = changed(tmp_path, base, {"src/lib.rs": old + "pub fn Loud(unused: u8) {}\n"})
    findings = check("lint", repo, tier=1).findings
    assert {finding.message.rpartition("[")[2].rstrip("]") for finding in findings} == codes


@pytest.mark.parametrize("is_locked", [False, True])
def test_offline_a_crate_does_without_what_is_optional_or_for_benchmarks(is_locked, tmp_path, mirror, monkeypatch):
    """The mirror has the crate, so only the user's wish keeps it away."""
    needs = '[dependencies]\nseven = { version = "0.1", optional = true }\n[dev-dependencies]\nseven = "0.1"\n'
    source = f'#[test] fn runs() {{}}\n#[cfg(feature = "seven")] {WEEKS}'
    base = {"Cargo.toml": package("days", needs), "src/lib.rs": source, "benches/b.rs": "use seven::seven;\n"}
    if is_locked:
        write(tmp_path / "locking", base)
        subprocess.run(["cargo", "generate-lockfile"], cwd=tmp_path / "locking", check=True)
        base["Cargo.lock"] = (tmp_path / "locking/Cargo.lock").read_text()
    monkeypatch.setenv("CARGO_NET_OFFLINE", "true")
    repo = changed(tmp_path, base, {"src/lib.rs": source + "pub fn more() {}\n"})

    report = check("suite", repo, tier=1)
    assert (report.findings, report.figures["passed"]) == ([], 1)
    assert "empty crates in place of seven" in report.notes[-1]


def test_offline_a_crate_that_the_examples_need_has_no_stand_in(tmp_path, mirror, monkeypatch):
    source = "/// ```\n/// seven::seven();\n/// ```\npub fn f() {}\n"
    base = {"Cargo.toml": package("days", '[dev-dependencies]\nseven = "0.1"\n'), "src/lib.rs": source}
    monkeypatch.setenv("CARGO_NET_OFFLINE", "true")
    evidence = judge(changed(tmp_path, base, {"src/lib.rs": source + "pub fn more() {}\n"}), tier=1)
    assert evidence.verdict == "inconclusive"
    assert "Cargo is set to work offline" in reasons(evidence)[0]


def test_a_python_project_gets_its_verdict_though_its_crate_cannot_be_built(tmp_path):
    base = CALC | {"requirements.txt": "", "Cargo.toml": "this is no manifest"}
    report = check("suite", changed(tmp_path, base, {"calc.py": CALC["calc.py"] + "ONE = 1\n"}), tier=1)
    assert (report.findings, report.figures["passed"]) == ([], 1)


def test_a_toolchain_that_is_not_installed_is_named(tmp_path):
    if not shutil.which("rustup"):
        pytest.skip("only rustup reads that file")
    base = CRATE | {"rust-toolchain.toml": '[toolchain]\nchannel = "1.2.3"\n'}
    evidence = judge(changed(tmp_path, base, {"src/lib.rs": library("n + n")}), tier=1)
    assert evidence.verdict == "inconclusive"
    assert reasons(evidence)[0].endswith("rustup toolchain install 1.2.3")
