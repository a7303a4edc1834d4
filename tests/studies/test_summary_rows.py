import pytest


@pytest.mark.parametrize("label", ["Total", "Subtotal (95% CI)", "Overall", "RE Model"])
def test_a_pooled_row_is_not_a_study(problems, label):
    assert "pooled" in problems(f"study,estimate,se\nTOTAL-2,1,1\nb,2,1\n{label},1.5,0.7\n")[2]


def test_an_outcome_may_be_called_total_unless_it_is_the_sum(read, problems):
    assert read("scale,estimate,se\nsleep,1,1\nmood,2,1\nTotal,2.5,1\n").usable.all()
    assert "total" in problems("scale,estimate,se\nsleep,1,1\nmood,2,1\nTotal,3,2\n")[2]


def test_a_second_table_is_not_read_under_the_first_ones_header(problems):
    first = "study,estimate,se\na,1,1\n"
    assert [
        "second table" in cause for cause in problems(f"{first}\nstudy,OR,p\nb,1.4,0.03\n")
    ] == [False, True, True]
    assert problems(first * 2) == ["", "estimate is not a number", ""]
