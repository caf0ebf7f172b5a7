import numpy as np
import onnx
import onnx.parser
import pytest

from duplex_sdk.export.mlagents.contract import Contract, read_contract

# Two sensors, two sticks, one branch of three choices and a memory of four.
SOUND = """
<ir_version: 8, opset_import: ["" : 15]>
agent (float[N,2] obs_0, float[N,5,3] obs_1, float[N,3] action_masks, float[N,1,4] recurrent_in) => (
    version_number, memory_size, recurrent_out,
    continuous_actions, deterministic_continuous_actions, continuous_action_output_shape,
    discrete_actions, deterministic_discrete_actions, discrete_action_output_shape
) {
    version_number = Constant<value = float[1] {3}>()
    memory_size = Constant<value = float[1] {4}>()
    continuous_action_output_shape = Constant<value = float[1] {2}>()
    discrete_action_output_shape = Constant<value = float[1,1] {3}>()
    continuous_actions = Tanh(obs_0)
    deterministic_continuous_actions = Identity(continuous_actions)
    discrete_actions = ArgMax<axis = 1>(action_masks)
    deterministic_discrete_actions = Identity(discrete_actions)
    recurrent_out = Identity(recurrent_in)
}
"""
ACTIONS = SOUND[SOUND.index(",\n    continuous_actions") : SOUND.index("\n) {")]
CHOOSE = "discrete_actions = ArgMax<axis = 1>(action_masks)"


def model(text=SOUND):
    return onnx.parser.parse_model(text)


def test_a_sound_model_is_read_rightly():
    assert read_contract(model().SerializeToString()) == (Contract(((2,), (5, 3)), 2, (3,), 4), [])


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ('"" : 15', '"" : 17', "opset 17"),
        ('"" : 15', '"" : 15, "com.microsoft" : 9', "opset com.microsoft"),
        ("ir_version: 8", "ir_version: 9", "IR version 9"),
        ("Tanh", "Sin", "uses Sin"),
        ("obs_1", "obs_2", "count up from obs_0"),
        ("obs_1", "personality", "nothing to feed the input personality"),
        ("float[N,5,3]", "int64[N,5,3]", "obs_1 should be float32"),
        ("[N,5,3]", "[1,5,3]", "obs_1 should have a dynamic first dimension"),
        ("[N,5,3]", "[N,M,3]", "obs_1 should have a dynamic first dimension, and no other"),
        ("[N,5,3]", "[N]", "obs_1 should have 1 to 3 dimensions"),
        ("Tanh(obs_0)", "Add(obs_0, action_masks)", "does not run on zeros"),
        ("Tanh(obs_0)", "Div(obs_0, obs_0)", "continuous_actions is not finite"),
        ("version_number, ", "", "lacks the output version_number"),
        ("float[1] {3}", "float[1] {2}", "version_number is 2, not 3"),
        ("float[1] {3}", "int64[1] {3}", "version_number is int64, not float32"),
        ("float[1,1] {3}", "float[1] {3}", "discrete_action_output_shape has shape [1]"),
        ("float[1] {2}", "float[1] {5}", "continuous_actions has shape [3, 2] for 3 agents, not [3, 5]"),
        (" deterministic_continuous_actions,", "", "lacks the output deterministic_continuous_actions"),
        (", discrete_action_output_shape", "", "lacks the output discrete_action_output_shape"),
        (CHOOSE, "discrete_actions = ReduceMax<axes = [1]>(action_masks)", "discrete_actions is float32"),
        (CHOOSE, "discrete_actions = Constant<value = int64[3,1] {0,3,0}>()", "each branch's index"),
        (ACTIONS, "", "declares no actions"),
        ("recurrent_out", "old_discrete_actions", "old_discrete_actions would be taken for an action"),
        (" recurrent_out,", "", "lacks the output recurrent_out"),
        ("float[1] {4}", "float[1] {0}", "recurrent_in is [1, 4], but by the model's constants should be absent"),
        ("[N,3] action_masks", "[N,2] action_masks", "action_masks is [2], but by the model's constants should be [3]"),
        ("action_masks", "epsilon", "action_masks is absent"),
    ],
)
def test_each_rule_can_fail(old, new, problem):
    _, problems = read_contract(model(SOUND.replace(old, new)).SerializeToString())
    assert problem in "; ".join(problems)


def test_weights_must_be_in_the_file():
    broken = model()
    weights = onnx.numpy_helper.from_array(np.zeros(2, np.float32), "weights")
    onnx.external_data_helper.set_external_data(weights, "weights.bin")
    broken.graph.initializer.append(weights)
    assert read_contract(broken.SerializeToString())[1] == ["its weights are in another file"]
