"""mercer export"""

import onnx

import mercer


def test_it_tells_how_many_training_rows_the_graph_holds(run):
    run("train plants.csv -o model -C 1 --gamma 0.1")
    count = len(mercer.load("model").machine_.support_)
    assert f"{count} training rows" in run("export model -o m.onnx")
    run("compress model -o small --centres 10")
    assert "no training row" in run("export small -o m.onnx")


def test_a_level_adds_the_bounds(run, plants):
    target = plants.select_dtypes("float").columns[0]
    mercer.save(mercer.train(plants.dropna(), target, model="ridge", gamma=0.1), "model")
    assert "prediction, lower, upper" in run("export model -o m.onnx --level 0.8")
    assert "--level is a share" in run.error("export model -o m.onnx --level 80")
    assert len(onnx.load("m.onnx").graph.output) == 3
