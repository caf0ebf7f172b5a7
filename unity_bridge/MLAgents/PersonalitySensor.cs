using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;
using Unity.MLAgents;
using Unity.MLAgents.Policies;
using Unity.MLAgents.Sensors;
using UnityEngine;

namespace Duplex
{
    /// <summary>
    /// Shows an agent's Personality, and the start of each episode, to a model from `duplex export --target mlagents`.
    /// At the start of play it checks that the model, the manifest and the agent's sensors belong together.
    /// </summary>
    [AddComponentMenu("Duplex/Personality Sensor")]
    [DisallowMultipleComponent]
    [RequireComponent(typeof(Personality))]
    public sealed class PersonalitySensor : SensorComponent
    {
        // ML-Agents keeps the sorted list to itself, and asking components for sensors again disposes of their last.
        static readonly FieldInfo agentSensors =
            typeof(Agent).GetField("sensors", BindingFlags.Instance | BindingFlags.NonPublic);

        static readonly HashSet<Tuple<object, Manifest>> checkedModels = new HashSet<Tuple<object, Manifest>>();

        bool betweenEpisodes = true;
        bool starting;

        /// <summary>None before the first export: the trainer needs none of them.</summary>
        public override ISensor[] CreateSensors()
        {
            var personality = GetComponent<Personality>();
            var sensors = new List<ISensor>();
            if (personality.manifest != null)
            {
                var cast = personality.Controls.Cast;
                if (cast.Input("context") is Port context)
                    sensors.Add(SensorFor(context, row => personality.Controls.WriteContext(row)));
                if (cast.Input("personality") is Port vector)
                    sensors.Add(SensorFor(vector, row => personality.Controls.WritePersonality(row)));
                if (cast.Input("start") is Port start)
                    sensors.Add(StartSensor(start));
            }
            return sensors.ToArray();
        }

        // The prefix sorts them last, so that the game's sensors keep their places.
        static NumberSensor SensorFor(Port port, Action<float[]> read) =>
            new NumberSensor("zzz_" + port.Role, port.Size, ObservationType.GoalSignal, read);

        // It reads 1 at an episode's first decision, on which the model forgets the frames that ML-Agents has kept.
        NumberSensor StartSensor(Port port)
        {
            var sensor = SensorFor(port, row => row[0] = starting ? 1 : 0);
            sensor.OnReset = () => betweenEpisodes = true;
            sensor.OnUpdate = () =>
            {
                starting = betweenEpisodes;
                betweenEpisodes = false;
            };
            return sensor;
        }

        void Start()
        {
            var agent = GetComponentInParent<Agent>();
            if (agent == null)
                throw new CastException($"{name} has a Personality Sensor but no Agent. Put it on the agent.");
            var behavior = agent.GetComponent<BehaviorParameters>();
            if (Academy.Instance.IsCommunicatorOn || behavior.IsInHeuristicMode())
                return;

            var cast = GetComponent<Personality>().Controls.Cast;
            if (!cast.ForMLAgents)
                throw new CastException($"{name}'s manifest is for a Cast Runner. Export with --target mlagents.");
            CheckModel(behavior, cast);
            if (agentSensors.GetValue(agent) is List<ISensor> sensors) // null until the agent is first enabled
                cast.CheckSensors(sensors.Select(Describe).ToList());
            if (cast.Input("history") != null && cast.Input("start") == null)
                Debug.LogWarning(
                    $"{name}'s model starts each episode with frames from an old one. Export the run again.", this);
            var deterministic = cast.Plays == "action";
            if (behavior.DeterministicInference != deterministic)
                Debug.LogWarning(
                    $"{name} will not play as its cast was evaluated. " +
                    $"Turn Deterministic Inference {(deterministic ? "on" : "off")} in Behavior Parameters.", this);
        }

        static void CheckModel(BehaviorParameters behavior, Manifest cast)
        {
            var pair = Tuple.Create<object, Manifest>(behavior.Model, cast);
            if (checkedModels.Contains(pair))
                return;
            using (var network = new SentisNetwork(behavior.Model, cast))
                cast.CheckReferences(network);
            checkedModels.Add(pair);
        }

        static Sensor Describe(ISensor sensor)
        {
            var shape = sensor.GetObservationSpec().Shape;
            return new Sensor(sensor.GetName(), Enumerable.Range(0, shape.Length).Select(i => shape[i]).ToArray());
        }
    }
}
