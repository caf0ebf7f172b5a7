// What a test needs done on the C# side, in Unity's place.
using System;
using System.Collections.Generic;
using System.Linq;
using Duplex;
using Newtonsoft.Json.Linq;
using Unity.InferenceEngine;
using Unity.MLAgents.Sensors;
using UnityEditor;
using UnityEngine;

static class Scene
{
    public static object Add(GameObject owner, string component) =>
        typeof(GameObject).GetMethod("AddComponent").MakeGenericMethod(Remote.Named(component)).Invoke(owner, null);

    public static Component Get(Component beside, string component) =>
        beside.gameObject.GetComponents<Component>().First(other => other.GetType().Name == component);

    /// <summary>A model with these inputs, which the test's callback runs.</summary>
    public static ModelAsset Import(string callback, Dictionary<string, int[]> shapes)
    {
        var model = new Model();
        foreach (var input in shapes)
        {
            var shape = new DynamicTensorShape { Lengths = input.Value };
            model.inputs.Add(new Model.Input { name = input.Key, shape = shape });
        }
        model.Run = inputs => ((JObject)Remote.Ask(callback, inputs.ToDictionary(i => i.Key, i => Describe(i.Value))))
            .Properties().ToDictionary(output => output.Name, output => ToTensor(output.Value));
        return new ModelAsset { Model = model };
    }

    public static float[] Vector(Controls controls)
    {
        var row = Enumerable.Repeat(9f, controls.Cast.Input("personality").Size).ToArray();
        controls.WritePersonality(row);
        return row;
    }

    public static List<float> Read(ISensor sensor)
    {
        var writer = new ObservationWriter();
        sensor.Update();
        return sensor.Write(writer) == writer.Written.Count ? writer.Written : null;
    }

    /// <summary>Draws the Inspector once, with the test's callback as the designer.</summary>
    public static void Inspect(Personality personality, string callback)
    {
        EditorGUILayout.Shown = (label, value) => ((JValue)Remote.Ask(callback, label, value)).Value;
        GUILayout.Pressed = label => EditorGUILayout.Shown(label, null) != null;
        new PersonalityEditor { target = personality }.OnInspectorGUI();
    }

    /// <summary>Starts a component, and gives the warnings that it logged.</summary>
    public static List<object> Start(PersonalitySensor component)
    {
        var warnings = new List<object>();
        Debug.Warned = warnings.Add;
        var start = typeof(PersonalitySensor).GetMethod(
            "Start", System.Reflection.BindingFlags.Instance | System.Reflection.BindingFlags.NonPublic);
        ((Action)start.CreateDelegate(typeof(Action), component))();
        return warnings;
    }

    /// <summary>The bytes allocated by frames in which a changing number of NPCs is steered and decides.</summary>
    public static long AllocatedInPlay(CastRunner runner, ModelAsset model)
    {
        var npcs = Enumerable.Range(0, 20).Select(_ => runner.Add()).ToArray();
        var cast = npcs[0].Controls.Cast;
        var parts = cast.Inputs.Where(port => port.Role == "observation").ToArray();
        var seen = parts.Select(port => cast.References[0].Inputs[port.Name]).ToArray();
        var allowed = Enumerable.Repeat(true, cast.Input("action_mask").Size).ToArray();
        Action<int> frame = count =>
        {
            for (var i = 0; i < count; i++)
            {
                npcs[i].Controls.JoinCrowd(i, count);
                npcs[i].Controls.Difficulty = 0.5f;
                npcs[i].Allow(allowed);
                for (var part = 0; part < parts.Length; part++)
                    npcs[i].Observe(parts[part].Name, seen[part]);
            }
            runner.Decide();
        };
        var run = model.Model.Run;
        Dictionary<string, Tensor> outputs = null;
        model.Model.Run = inputs => outputs = outputs ?? run(inputs); // asking the test allocates, so ask once
        frame(npcs.Length);
        var before = GC.GetAllocatedBytesForCurrentThread();
        for (var count = 0; count <= npcs.Length; count++)
            frame(count);
        return GC.GetAllocatedBytesForCurrentThread() - before;
    }

    static object Describe(Tensor tensor) => new
    {
        shape = tensor.shape.Lengths,
        numbers = Enumerable.Range(0, tensor.shape.length).Select(i => ((Tensor<float>)tensor)[i]),
    };

    static Tensor ToTensor(JToken numbers)
    {
        var shape = new TensorShape(numbers.Count());
        if (numbers[0].Type == JTokenType.Integer)
            return new Tensor<int>(shape, numbers.ToObject<int[]>());
        return new Tensor<float>(shape, numbers.ToObject<float[]>());
    }
}

/// <summary>One of the game's own sensors.</summary>
class GameSensor : SensorComponent, ISensor
{
    public int[] shape = null;
    public float[] numbers = { };

    public override ISensor[] CreateSensors() => new ISensor[] { this };
    public string GetName() => name;
    public ObservationSpec GetObservationSpec() => new ObservationSpec { Shape = new InplaceArray<int>(shape) };
    public CompressionSpec GetCompressionSpec() => CompressionSpec.Default();
    public byte[] GetCompressedObservation() => null;
    public void Update() { }
    public void Reset() { }

    public int Write(ObservationWriter writer)
    {
        writer.AddList(numbers);
        return numbers.Length;
    }
}
