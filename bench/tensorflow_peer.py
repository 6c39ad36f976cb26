"""TensorFlow's parameter server: graph mode, asynchronous workers, gRPC."""

import functools
import math
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

import click_logs
import idx
from peer_process import Member, PeerSetup, Train
from workloads import (
    Adam,
    Clicks,
    Conv,
    Dense,
    Dropout,
    Flatten,
    Layer,
    MaxPool,
    Optimizer,
    Relu,
    Sgd,
    Towers,
    Trial,
    Workload,
)

v1 = tf.compat.v1

FIRST_PORT = 2222  # Always free: the set-up has a network to itself.


def cluster(setup: PeerSetup) -> tf.train.ClusterSpec:
    addresses = [f"127.0.0.1:{FIRST_PORT + rank}" for rank in range(setup.workers + setup.servers)]
    workers, servers = addresses[: setup.workers], addresses[setup.workers :]
    return tf.train.ClusterSpec({"worker": workers, "ps": servers})


@functools.cache
def server(setup: PeerSetup, rank: int, threads: int) -> tf.distribute.Server:
    job, task = ("worker", rank) if rank < setup.workers else ("ps", rank - setup.workers)
    config = v1.ConfigProto(intra_op_parallelism_threads=threads)
    return tf.distribute.Server(cluster(setup), job, task, config=config)


def start(member: Member) -> None:
    v1.disable_eager_execution()
    server(member.setup, member.rank, member.threads)


def add_bias(values: tf.Tensor) -> tf.Tensor:
    bias = v1.get_variable("bias", values.shape[-1:], initializer=v1.zeros_initializer())
    return tf.nn.bias_add(values, bias)


def apply_layer(layer: Layer, values: tf.Tensor) -> tf.Tensor:
    inputs = values.shape[-1]
    match layer:
        case Conv(filters, kernel, padding):
            weights = v1.get_variable("weights", (kernel, kernel, inputs, filters))
            return add_bias(tf.nn.conv2d(values, weights, 1, padding.upper()))
        case Relu():
            return tf.nn.relu(values)
        case MaxPool(size):
            return tf.nn.max_pool2d(values, size, size, "VALID")
        case Flatten():
            return tf.reshape(values, (-1, math.prod(values.shape[1:])))
        case Dense(units):
            return add_bias(values @ v1.get_variable("weights", (inputs, units)))
        case Dropout(rate):
            return tf.nn.dropout(values, rate)


def apply_layers(layers: tuple[Layer, ...], values: tf.Tensor, name: str) -> tf.Tensor:
    for index, layer in enumerate(layers):
        with v1.variable_scope(f"{name}{index}"):
            values = apply_layer(layer, values)
    return values


def make_optimizer(optimizer: Optimizer) -> tf.compat.v1.train.Optimizer:
    match optimizer:
        case Sgd(lr, momentum):
            return v1.train.MomentumOptimizer(lr, momentum)
        case Adam(lr):
            return v1.train.AdamOptimizer(lr)


def batch_loss(workload: Workload, images: tf.Variable, labels: tf.Variable) -> tf.Tensor:
    chosen = tf.random.uniform((workload.batch_size,), maxval=labels.shape[0], dtype=tf.int32)
    values = apply_layers(workload.layers, tf.gather(images, chosen), "layer")
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(tf.gather(labels, chosen), values)
    return tf.reduce_mean(losses)


def tower_loss(workload: Towers) -> tf.Tensor:
    def rows_of(side: str) -> tf.Tensor:
        table = v1.get_variable(side, (workload.rows, workload.width))
        ids = tf.random.uniform((workload.batch_size,), maxval=workload.rows, dtype=tf.int32)
        return tf.nn.embedding_lookup(table, ids)

    scores = tf.matmul(rows_of("users"), rows_of("items"), transpose_b=True)
    targets = tf.range(workload.batch_size)
    return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(targets, scores))


def click_loss(
    workload: Clicks, labels: tf.Variable, numbers: tf.Variable, ids: tf.Variable
) -> tf.Tensor:
    chosen = tf.random.uniform((workload.batch_size,), maxval=labels.shape[0], dtype=tf.int32)
    table = v1.get_variable("table", (click_logs.table_sizes(workload).sum(), workload.width))
    # Each row travels once.
    distinct, places = tf.unique(tf.reshape(tf.gather(ids, chosen), (-1,)))
    rows = tf.gather(tf.convert_to_tensor(tf.nn.embedding_lookup(table, distinct)), places)
    vectors = tf.reduce_mean(tf.reshape(rows, (-1, *ids.shape[1:], workload.width)), 2)
    flat = tf.reshape(vectors, (-1, workload.tables * workload.width))
    inputs = tf.concat([flat, tf.gather(numbers, chosen)], 1)
    hidden = tuple(layer for units in workload.layers for layer in (Dense(units), Relu()))
    logits = apply_layers((Dense(1),), inputs, "linear")
    logits += apply_layers((*hidden, Dense(1)), inputs, "deep")
    pairs = tf.reduce_sum(tf.reduce_sum(vectors, 1) ** 2, 1) - tf.reduce_sum(flat**2, 1)
    losses = tf.nn.sigmoid_cross_entropy_with_logits(
        tf.gather(labels, chosen), logits[:, 0] + pairs / 2
    )
    return tf.reduce_mean(losses)


def data_for(member: Member, trial: Trial) -> tuple[NDArray[Any], ...]:
    if not isinstance(trial.workload, Clicks):
        return idx.load(member.data)
    logs = click_logs.make(trial.workload)
    return logs.labels, np.log1p(logs.numbers, dtype=np.float32), logs.ids


def loss_and_update(trial: Trial, data: list[tf.Variable]) -> tuple[tf.Tensor, tf.Operation]:
    if isinstance(workload := trial.workload, Towers):
        loss = tower_loss(workload)
        return loss, v1.train.AdagradOptimizer(workload.lr).minimize(loss)
    if isinstance(workload, Clicks):
        loss = click_loss(workload, *data)
        of_rows = v1.train.AdagradOptimizer(workload.lr)
        table, *layers = of_rows.compute_gradients(loss)
        of_layers = make_optimizer(workload.optimizer)
        return loss, tf.group(of_rows.apply_gradients([table]), of_layers.apply_gradients(layers))
    assert isinstance(workload, Workload)
    loss = batch_loss(workload, *data)
    return loss, make_optimizer(workload.optimizer).minimize(loss)


def parameter_server(member: Member, trial: Trial) -> Train:
    worker = f"/job:worker/task:{member.rank}"
    arrays = data_for(member, trial)
    # Sessions share variables by name, so the scope keeps one net's apart from another's.
    with tf.Graph().as_default() as graph, v1.variable_scope(trial.net):
        with tf.device(worker):
            feeds = [v1.placeholder(array.dtype, array.shape) for array in arrays]
            data = [v1.Variable(feed, trainable=False, collections=[]) for feed in feeds]
        placer = v1.train.replica_device_setter(cluster=cluster(member.setup), worker_device=worker)
        with v1.device(placer):
            loss, update = loss_and_update(trial, data)
        initialize = v1.global_variables_initializer()

    target = server(member.setup, member.rank, member.threads).target
    session = v1.Session(target, graph, v1.ConfigProto(device_filters=["/job:ps", worker]))
    session.run([variable.initializer for variable in data], dict(zip(feeds, arrays, strict=True)))
    member.from_first(lambda: session.run(initialize), member.setup.workers)
    step = session.make_callable([loss, update])

    def train(batches: int) -> float:
        for _ in range(batches - 1):
            step()
        return float(step()[0])

    return train
