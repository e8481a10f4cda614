"""The graph kernels on every form of graph. `kernel_cases` takes them through the machines and the back ends."""

import subprocess
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kernel_cases import counted, labelled_graph, naive, paths, samples, subtrees
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import cross_val_score

import mercer
from mercer.backends.cpu import paths as searches
from mercer.features import ExactFeatures
from mercer.graphs import one_a_row
from mercer.kernels import Gaussian, ShortestPath, WeisfeilerLehman
from mercer.machines.copies import row_keys
from mercer.samples import as_samples

KINDS = [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph]
both_kernels = pytest.mark.parametrize("kind", [WeisfeilerLehman, ShortestPath])


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.sampled_from(KINDS), st.sampled_from([None, "bond"]), st.integers(0, 3))
def test_values_are_those_of_the_definitions(seed, kind, edge_label, n_iter):
    rng = np.random.default_rng(seed)
    X, Z = ([labelled_graph(rng, kind) for _ in range(4)] for _ in range(2))
    by_subtrees = counted(lambda graph: subtrees(graph, n_iter, edge_label))
    assert_array_equal(WeisfeilerLehman(n_iter, "label", edge_label)(X, Z), naive(by_subtrees, X, Z))
    by_paths = counted(lambda graph: paths(graph, edge_label))
    assert_array_equal(ShortestPath("label", edge_label)(X, Z), naive(by_paths, X, Z))


@both_kernels
def test_the_order_and_the_names_of_the_nodes_do_not_matter(kind):
    graphs, shuffled = samples("graphs", 8), []
    for graph in graphs:
        twin = nx.Graph()
        twin.add_nodes_from(list(graph.nodes(data=True))[::-1])
        twin.add_edges_from(list(graph.edges(data=True))[::-1])
        shuffled.append(nx.convert_node_labels_to_integers(twin))
    assert_array_equal(kind(edge_label="bond")(graphs, shuffled), kind(edge_label="bond")(graphs))


@both_kernels
@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, sparse.csr_array, sparse.coo_matrix])
@pytest.mark.parametrize("sizes", [(2, 2, 2), (3, 3), (4, 2, 1, 5)])
def test_matrices_are_graphs_too(kind, form, sizes):
    graphs = [nx.gnp_random_graph(size, 0.7, seed) for seed, size in enumerate(sizes)]
    for graph in graphs:
        nx.set_node_attributes(graph, {node: "CO"[node % 2] for node in graph}, "label")
        nx.set_edge_attributes(graph, {edge: 1 + sum(edge) % 2 for edge in graph.edges}, "weight")
    matrices = [form(nx.to_numpy_array(graph)) for graph in graphs]
    pairs = [(matrix, ["CO"[node % 2] for node in graph]) for matrix, graph in zip(matrices, graphs, strict=True)]
    assert_array_equal(kind()(matrices), kind(node_label=None)(graphs))
    assert_array_equal(kind()(pairs), kind()(graphs))
    assert_array_equal(kind()([(matrix, dict(enumerate(labels))) for matrix, labels in pairs]), kind()(graphs))
    assert_array_equal(kind(edge_label="weight")(graphs, pairs), kind(edge_label="weight")(graphs))


@both_kernels
def test_empty_graphs_are_like_nothing(kind):
    assert_array_equal(kind()([nx.Graph(), nx.Graph()]), np.zeros((2, 2)))
    values = kind().normalized()([nx.Graph(), np.zeros((0, 0)), nx.path_graph(3)])
    assert_allclose(values, np.diag([0, 0, 1]))


def test_equal_labels_match_whatever_their_type():
    def atom(label):
        graph = nx.Graph()
        graph.add_node(0, label=label)
        return graph

    groups = [[1, 1.0, np.int8(1), True], ["1", np.str_("1")], [(1, 0), [1, 0], np.array([1.0, 0.0])], [-1], [-2], [""]]
    numbers = np.repeat(range(len(groups)), list(map(len, groups)))
    atoms = [atom(label) for group in groups for label in group]
    assert_array_equal(WeisfeilerLehman(0)(atoms), numbers[:, None] == numbers)


def test_paths_are_found_a_part_at_a_time(monkeypatch):
    graphs = [nx.cycle_graph(30), nx.path_graph(2), nx.star_graph(20)]
    expected = ShortestPath()(graphs)
    monkeypatch.setattr(searches, "_PAIRS_AT_ONCE", 40)
    assert_array_equal(ShortestPath()(graphs), expected)


@both_kernels
@pytest.mark.parametrize(
    ("parameters", "X", "cause"),
    [
        ({"node_label": "atom"}, samples("graphs", 3), "row 0 lacks the node label 'atom'.*only 'label'"),
        ({"edge_label": "order"}, samples("graphs", 3), "row 0 lacks the edge label 'order'.*only 'bond'"),
        ({}, [samples("graphs", 3)[0], nx.path_graph(2)], "row 1 lacks the node label 'label'.*no attributes"),
        ({"node_label": "atom"}, [np.eye(2)], "row 0 lacks the node label 'atom': it is a bare matrix"),
        ({}, [(np.eye(3), ["C"])], "3 nodes, but 1 labels"),
        ({}, [(np.eye(1), [{}])], "labels must be strings, numbers"),
        ({}, [np.ones((3, 4))], r"square adjacency matrices.*shape \(3, 4\)"),
        ({}, np.eye(3), "takes a list of NetworkX graphs"),
        ({}, sparse.eye_array(3), "Put it in a list"),
        ({}, ["CCO"], "row 0 holds 'CCO'"),
        ({}, [np.full((3, 3), np.nan)], "NaN or infinity"),
        ({"node_label": 3}, [np.eye(2)], "node_label"),
    ],
)
def test_bad_input_is_explained(kind, parameters, X, cause):
    with pytest.raises(ValueError, match=cause):
        kind(**parameters)(X)


def test_a_model_keeps_to_the_labels_of_its_training_set():
    graphs = samples("graphs", 10)
    model = mercer.SVC(kernel=WeisfeilerLehman()).fit(graphs, np.arange(10) % 2)
    assert model.kernel_.node_label == "label"
    with pytest.raises(ValueError, match="lacks the node label"):
        model.predict([nx.path_graph(3)])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("machine", [mercer.GaussianProcessRegressor, mercer.LearnedKernelRegressor])
def test_graphs_of_one_size_are_no_copies_and_no_table(machine, few_steps):
    graphs = [nx.gnm_random_graph(7, 9, seed) for seed in range(30)]
    y = np.array([max(dict(graph.degree).values()) for graph in graphs], float)
    matrices = list(map(nx.to_numpy_array, graphs))
    forms = graphs, matrices, [(matrix, "C" * 7) for matrix in matrices], list(map(sparse.csr_array, matrices))
    first, *others = (machine(kernel=WeisfeilerLehman(1).normalized()).fit(X, y).predict(X) for X in forms)
    assert np.corrcoef(first, y)[0, 1] > 0.8
    assert_allclose(others, [first] * 3, rtol=1e-3)  # a learned kernel orders the rows by their hashes
    assert all(len(set(row_keys(one_a_row(as_samples(X))))) == 30 for X in forms)


def test_a_search_on_a_column_of_graphs():
    rng = np.random.default_rng(0)
    y = np.arange(40) % 2
    graphs = [(nx.cycle_graph if label else nx.path_graph)(int(rng.integers(5, 9))) for label in y]
    table = pd.DataFrame({"graph": pd.Series(graphs, dtype=object), "size": rng.normal(size=40)})
    kernel = WeisfeilerLehman().normalized().on("graph") + 0.1 * Gaussian().on("size")
    grid = {"kernel__weisfeilerlehman__n_iter": [0, 2], "C": [10.0]}
    search = mercer.KernelSearchCV(mercer.SVC(kernel=kernel), grid).fit(table, y)
    assert search.best_params_["kernel__weisfeilerlehman__n_iter"] == 2
    assert search.best_score_ == 1


def test_features_say_what_they_count():
    pair = ([[0, 1], [1, 0]], ["C", "O"])
    assert ExactFeatures(ShortestPath()).fit([pair]).get_feature_names_out().tolist() == ["'C' -1- 'O'", "'O' -1- 'C'"]
    names = ExactFeatures(WeisfeilerLehman(1)).fit([pair]).get_feature_names_out().tolist()
    assert names == ["'C'", "'C'+1 at node 0 of graph 0", "'O'", "'O'+1 at node 1 of graph 0"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_file_keeps_all_that_could_be_a_label(kind, tmp_path):
    rng = np.random.default_rng(1)
    graphs = [labelled_graph(rng, kind) for _ in range(10)]
    nx.set_node_attributes(graphs[0], object(), "molecule")
    model = mercer.KernelRidge(kernel=WeisfeilerLehman(edge_label="bond")).fit(graphs, np.arange(10.0))
    mercer.save(model, tmp_path / "model")
    loaded = mercer.load(tmp_path / "model")
    assert_array_equal(loaded.predict(graphs), model.predict(graphs))
    for kept, graph in zip(loaded.X_fit_[1:], graphs[1:], strict=True):
        assert type(kept) is kind
        assert nx.utils.graphs_equal(kept, graph)


def test_networkx_is_needed_only_for_its_own_graphs(tmp_path):
    mercer.save(mercer.SVC(kernel=ShortestPath()).fit(samples("graphs", 4), [0, 1, 0, 1]), tmp_path / "model")
    code = (
        "import sys; sys.modules['networkx'] = None; import mercer;"
        "print(mercer.kernels.WeisfeilerLehman(0)([[[0]]])); mercer.load(sys.argv[1])"
    )
    run = subprocess.run([sys.executable, "-c", code, tmp_path / "model"], capture_output=True, text=True)
    assert run.stdout.strip() == "[[1.]]"
    assert "Install networkx to open it" in run.stderr


@pytest.mark.parametrize(
    ("kernel", "total"), [(WeisfeilerLehman(5), 10_152_522), (ShortestPath(), 202_174_524)], ids=repr
)
def test_mutag(kernel, total, data):
    """The totals are those of GraKeL 0.1.11's matrices."""
    parts = "graph_indicator", "node_labels", "A", "graph_labels"
    owners, atoms, edges, y = (np.loadtxt(data / f"graphs/MUTAG_{part}.txt", int, delimiter=",") for part in parts)
    whole = sparse.csr_array((np.ones(len(edges)), tuple(edges.T - 1)))
    graphs = [(whole[owners == graph][:, owners == graph], atoms[owners == graph]) for graph in np.unique(owners)]
    assert kernel(graphs).sum() == total
    assert cross_val_score(mercer.SVC(kernel=kernel.normalized(), C=100), graphs, y).mean() > 0.75
