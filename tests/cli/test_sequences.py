"""FASTA and FASTQ, from reading to a model."""

import gzip
from pathlib import Path

import numpy as np
import pytest

from mercer.io import DataError, read_table

rng = np.random.default_rng(0)
GENES = {
    f"{n:03}": "".join(rng.choice(list("ACGT"), 12)) + ("TATAATTATA" if n % 2 else "GGCCGGCGCC") for n in range(40)
}
LABELS = {name: "promoter" if int(name) % 2 else "other" for name in GENES}


def fasta(names):
    return "".join(f">{name} a {LABELS[name]}, from E. coli\n{GENES[name][:9]}\n{GENES[name][9:]}\n" for name in names)


@pytest.fixture(autouse=True)
def files(run):
    Path("genes.fa").write_text(fasta(GENES))
    Path("labels.csv").write_text("kind,gene\n" + "".join(f"{LABELS[name]},{name}\n" for name in sorted(GENES)[::-1]))


@pytest.mark.parametrize(
    "content",
    [
        b">7 first, gene\nAC\nGT\n\n>NA\nacgtn\n",
        b"\xef\xbb\xbf; old comment\r\n>7\tfirst, gene\r\nAC GT \r\n>NA\r\nacgtn",
        gzip.compress(b">7 first, gene\nACGT\n>NA\nacgtn\n", mtime=0),
        b"@7 first, gene\nAC\nGT\n+\n@I\n+I\n@NA\nacgtn\n+NA\nIIIII\n\n",
    ],
)
def test_a_row_for_each_record(content):
    Path("file.txt").write_bytes(content)
    table = read_table("file.txt").fillna("")
    assert table[["id", "description", "sequence"]].to_numpy().tolist() == [
        ["7", "first, gene", "ACGT"],
        ["NA", "", "acgtn"],
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("@a\nACGT\n+\nII\n", "record 1: near line 4, Lengths"),
        (">a\nAC\n>b\nAC,1\n", "record 2: the sequence of 'b' holds ','"),
    ],
)
def test_a_broken_record_is_named(content, cause):
    Path("bad").write_text(content)
    with pytest.raises(DataError, match=cause):
        read_table("bad")


def test_a_table_whose_first_name_begins_with_a_sign_stays_a_table():
    for first in ">50K", "@user":
        Path("t.csv").write_text(f"{first},age\nyes,31\nno,40\n")
        assert list(read_table("t.csv")) == [first, "age"]


def test_labels_from_a_table(run):
    facts = run.json("train genes.fa --labels labels.csv -o model")
    assert facts["columns"] == {"id": "ignore", "description": "ignore", "sequence": "sequence"}
    assert run.json("evaluate model genes.fa --labels labels.csv")["accuracy"] == 1
    assert run.table("predict model genes.fa --keep id").prediction.tolist() == list(LABELS.values())
    assert len(run.table("cluster genes.fa -k 2")) == len(run.table("embed genes.fa")) == 40
    Path("bare.tsv").write_text("".join(f"g{name}\t{label}\n" for name, label in LABELS.items()))
    Path("named.fa").write_text(fasta(GENES).replace(">", ">g"))
    assert read_table("named.fa", labels="bare.tsv").iloc[:, -1].tolist() == list(LABELS.values())


def test_labels_from_a_file_for_each_class(run):
    Path("classes").mkdir()
    for label in "promoter", "other":
        Path(f"classes/{label}.fa.gz").write_bytes(
            gzip.compress(fasta(n for n in GENES if LABELS[n] == label).encode())
        )
    assert run.json("train classes -o model")["classes"] == ["other", "promoter"]
    assert run.json("evaluate model classes")["accuracy"] == 1


def test_what_is_wrong_with_labels_is_named(run):
    assert "--labels" in run.error("train genes.fa -o model")
    assert "is for FASTA" in run.error("train plants.csv --labels labels.csv -o model")
    assert "would be overwritten" in run.error("train genes.fa --labels labels.csv -o labels.csv")
    for content, cause in ("gene,kind\nx,a\ny,b\n", "no column holds"), ("gene,kind\n001,a\n001,b\n", "here twice"):
        Path("wrong.csv").write_text(content)
        assert cause in run.error("train genes.fa --labels wrong.csv -o model")


def test_export_writes_a_graph_or_nothing(run):
    run("train genes.fa --labels labels.csv -o genes.model")
    assert "The sequence in column 'sequence' cannot be exported" in run.error("export genes.model -o m.onnx")
    assert not Path("m.onnx").exists()
    run("train plants.csv -o model -C 1 --gamma 0.1")
    assert "label, probabilities" in run("export model -o m.onnx") and Path("m.onnx").exists()


def test_splice_as_fasta(run, data):
    table = read_table(data / "text/splice.arff.gz")
    letters = table.drop(columns=table.columns[-1]).loc[:, lambda own: own.iloc[0].astype(str).str.len() == 1]
    rows = letters.astype(str).sum(axis=1)
    Path("splice.fa").write_text("".join(f">s{n}\n{row[:40]}\n{row[40:]}\n" for n, row in enumerate(rows)))
    table.iloc[:, -1:].rename(index="s{}".format).to_csv("splice.csv", index_label="id")
    # One hold-out of 638 rows has a standard error of 0.7%, which is more than the margin.
    # Calibrating probabilities would take three quarters of the time, and the accuracy does not rest on it.
    runs = [run.json(f"train splice.fa --labels splice.csv --no-proba --seed {n} -o model-{n}") for n in range(4)]
    assert sum(each["held_out"]["accuracy"] for each in runs) / len(runs) >= 0.96
