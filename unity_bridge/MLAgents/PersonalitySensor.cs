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
    /// Shows an agent's Personality to a model from `duplex export --target mlagents`, and checks at the start of
    /// play that the model, the manifest and the agent's sensors belong together.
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

        /// <summary>None before the first export: the trainer needs neither.</summary>
        public override ISensor[] CreateSensors()
        {
            var personality = GetComponent<Personality>();
            var sensors = new List<ISensor>();
            if (personality.manifest != null)
            {
                var cast = personality.Controls.Cast;
                AddSensor(sensors, cast.Input("context"), row => personality.Controls.WriteContext(row));
                AddSensor(sensors, cast.Input("personality"), row => personality.Controls.WritePersonality(row));
            }
            return sensors.ToArray();
        }

        static void AddSensor(List<ISensor> sensors, Port port, Action<float[]> read)
        {
            // The prefix sorts them last, so that the game's sensors keep their places.
            if (port != null)
                sensors.Add(new NumberSensor("zzz_" + port.Role, port.Size, ObservationType.GoalSignal, read));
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
