// The members that the package uses of ML-Agents 3 and 4.
using System;
using System.Collections.Generic;
using System.Linq;
using Unity.MLAgents.Sensors;
using UnityEngine;
#if INFERENCE_ENGINE
using Unity.InferenceEngine;
#else
using Unity.Sentis;
#endif

namespace Unity.MLAgents
{
    public class Academy
    {
        public static Academy Instance { get; } = new Academy();
        public bool IsCommunicatorOn { get; set; }
    }

    public class Agent : MonoBehaviour
    {
        internal List<ISensor> sensors;

        /// <summary>Gathers the sensors and orders them, as enabling an agent does.</summary>
        public List<ISensor> Enable() => sensors = gameObject.GetComponents<SensorComponent>()
            .SelectMany(component => component.CreateSensors())
            .OrderBy(sensor => sensor.GetName(), StringComparer.InvariantCulture)
            .ToList();

        /// <summary>Updates the sensors and reads them, as a decision does.</summary>
        public List<float[]> Report() => sensors.Select(sensor =>
        {
            var writer = new ObservationWriter();
            sensor.Update();
            sensor.Write(writer);
            return writer.Written.ToArray();
        }).ToList();

        /// <summary>Makes the episode's last report, and only then resets the sensors.</summary>
        public void EndEpisode()
        {
            Report();
            sensors.ForEach(sensor => sensor.Reset());
        }
    }
}

namespace Unity.MLAgents.Policies
{
    public class BehaviorParameters : MonoBehaviour
    {
        public ModelAsset Model { get; set; }
        public bool DeterministicInference { get; set; }
        public bool IsInHeuristicMode() => Model == null;
    }
}

namespace Unity.MLAgents.Sensors
{
    public enum ObservationType { Default, GoalSignal }

    public interface ISensor
    {
        ObservationSpec GetObservationSpec();
        int Write(ObservationWriter writer);
        byte[] GetCompressedObservation();
        void Update();
        void Reset();
        CompressionSpec GetCompressionSpec();
        string GetName();
    }

    public abstract class SensorComponent : MonoBehaviour
    {
        public abstract ISensor[] CreateSensors();
    }

    public struct CompressionSpec
    {
        public static CompressionSpec Default() => new CompressionSpec();
    }

    public struct InplaceArray<T> where T : struct
    {
        readonly T[] items;

        public InplaceArray(params T[] items) => this.items = items;
        public int Length => items.Length;
        public T this[int index] => items[index];
    }

    public struct ObservationSpec
    {
        public InplaceArray<int> Shape { get; set; }

        public static ObservationSpec Vector(int length, ObservationType obsType = ObservationType.Default) =>
            new ObservationSpec { Shape = new InplaceArray<int>(length) };
    }

    public class ObservationWriter
    {
        public readonly List<float> Written = new List<float>();
        public void AddList(IList<float> data, int writeOffset = 0) => Written.AddRange(data);
    }
}
