import pytest

from tdr.models.agents.user_settings import option_values


@pytest.mark.parametrize(
    ("arguments", "values"),
    [
        (["-c", "model=a", "--config=model=b"], ["model=a", "model=b"]),
        (["--configure", "a", "-c"], []),
        (["-c", "", "--config="], []),
    ],
)
def test_an_option_is_read_in_both_spellings(arguments, values):
    assert option_values(arguments, "-c", "--config") == values
