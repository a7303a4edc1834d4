import argparse

import pytest

from zshrink.cli.columns import add_column_options, read_file


@pytest.mark.parametrize(
    ("text", "options", "z"),
    [
        ("OR,SE\n2,0.25", "--se-scale log", 2.77259),
        ("OR,SE\n2,0.5", "--se-scale ratio", 2.77259),
        ("p\n0.0312", "--tails 1", 1.86344),
        ("p,how\n0.0312,1", "--tails-column how", 1.86344),
        ("rho,k\n0.3,103", "--correlation-column rho --n-column k", 3.09520),
        ("estimate,se,z\n1,5,2", "--no-se-column", 2),
        ("ai,n1i,ci,n2i,z\n10,100,20,100,2", "--no-arm-columns", 2),
        ("ai,n1i,ci,n2i\n10,100,20,100", "--measure RR", -1.92245),
    ],
)
def test_options_reach_the_reader(saved, text, options, z):
    parser = argparse.ArgumentParser()
    parser.add_argument("file")
    add_column_options(parser)
    studies = read_file(parser.parse_args([str(saved(text)), *options.split()]))
    assert studies.table["z"][0] == pytest.approx(z, abs=1e-5)
