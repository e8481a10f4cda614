"""Which files are FASTA or FASTQ, and which label each record gets."""

import gzip

import pytest

from mercer.io import DataError, read_table

NUMBERED = "".join(f">{n}\nACGT\n" for n in range(1, 7))
SHUFFLED = [4, 2, 6, 1, 5, 3]


@pytest.mark.parametrize(
    ("content", "sequences"),
    [
        ("Sequences of 2024, checked\n\n>a\nACGT\n>b\nmkv\n", ["ACGT", "mkv"]),
        ("Run 7\n@a\nACGT\n+\nIIII\n", ["ACGT"]),
        (">a\nAC?T\n>b\nAC\n", ["AC?T", "AC"]),
        ("@a\nAC?T\n+\nIIII\n", ["AC?T"]),
        (">a\n>b\nAC\n>c\n", ["", "AC", ""]),
        ("@a\n\n+\n\n@b\nAC\n+\nII\n@c\n\n+\n\n", ["", "AC", ""]),
        ("@a\nAC\n+\nII\n@c\n\n+\n", ["AC", ""]),
    ],
)
def test_records_as_biopython_reads_them(read, content, sequences):
    assert read(content).sequence.fillna("").tolist() == sequences
    assert ("above the first record is skipped" in read.notices) == (content[0] not in ">@")


@pytest.mark.parametrize("form", [">a\n{0}\n>b\nAC\n", "@a\n{0}\n+\n{0}\n@b\nAC\n+\nII\n"])
def test_a_first_read_longer_than_what_tells_the_format(read, form):
    assert read(form.format("ACGT" * 300_000)).sequence.map(len).tolist() == [1_200_000, 2]


def test_a_slip_in_the_first_record_is_named(read):
    with pytest.raises(DataError, match="record 1: the sequence of 'a' holds '1'"):
        read(">a\nACGTACGTACGT1\n>b\nAC\n")


@pytest.mark.parametrize("cells", [[">50K", "low", "high"], [">50K", "<=50K", "NONE"], ["@ann", "bob", "@cy"]])
def test_a_column_with_such_signs_stays_a_table(read, cells):
    assert read("\n".join(["income", *cells])).income.tolist() == cells


@pytest.fixture
def joined(read, tmp_path):
    def run(labels, records=NUMBERED):
        (tmp_path / "labels.csv").write_text(labels)
        return read(records, labels=tmp_path / "labels.csv").drop(columns=["id", "description", "sequence"])

    return run


@pytest.mark.parametrize("names", ["row,id", ",id", ",strain", "rank,seq_id", "row_id,gene"])
@pytest.mark.parametrize("first", [0, 1])
def test_labels_join_by_the_identifier_and_not_by_row_numbers(joined, names, first):
    rows = "".join(f"{row},{n},k{n}\n" for row, n in enumerate(SHUFFLED, first))
    assert joined(f"{names},kind\n{rows}").to_dict("list") == {"kind": [f"k{n}" for n in range(1, 7)]}


def test_the_name_counts_for_more_than_a_few_absent_records(joined):
    rows = "".join(f"{row},{n},k{n}\n" for row, n in enumerate([4, 2, 9, 1, 5, 3], 1))
    assert joined(f"row,id,kind\n{rows}").kind.fillna("").tolist() == ["k1", "k2", "k3", "k4", "k5", ""]


def test_two_columns_that_fit_equally_are_an_error_unless_they_agree(joined):
    with pytest.raises(DataError, match="the columns 'a', 'b' could each hold the records' identifiers"):
        joined("a,b,kind\n" + "".join(f"{row},{n},k\n" for row, n in enumerate(SHUFFLED, 1)))
    assert joined("a,b,kind\n" + "".join(f"{n},{n},k{n}\n" for n in SHUFFLED)).kind[0] == "k1"


def test_a_record_named_like_a_missing_value(joined):
    kinds = joined("id,kind\nNA,a\nnull,b\ng3,NA\n", ">NA\nAC\n>null\nAC\n>g3\nAC\n").kind
    assert kinds.fillna("").tolist() == ["a", "b", ""]


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (["S.aureus", "S.enterica"], ["S.aureus", "S.enterica"]),
        (["S.aureus.fna.gz", "S.enterica", "S.pyogenes.FASTA"], ["S.aureus", "S.enterica", "S.pyogenes"]),
        (["a.dna", "b.dna"], ["a", "b"]),
    ],
)
def test_a_class_keeps_the_dots_in_its_name(tmp_path, names, labels):
    for name in names:
        (tmp_path / name).write_bytes(gzip.compress(b">a\nAC\n") if name.endswith(".gz") else b">a\nAC\n")
    assert read_table(tmp_path).label.tolist() == labels
