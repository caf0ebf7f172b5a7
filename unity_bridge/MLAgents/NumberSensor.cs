using System;
using Unity.MLAgents.Sensors;

namespace Duplex
{
    /// <summary>
    /// A sensor that reads its numbers from a component. It keeps no state of its own, because the Inspector of
    /// Behavior Parameters makes every sensor anew each time it is drawn.
    /// </summary>
    sealed class NumberSensor : ISensor
    {
        readonly string name;
        readonly ObservationSpec spec;
        readonly float[] numbers;
        readonly Action<float[]> read;

        public NumberSensor(string name, int size, ObservationType type, Action<float[]> read)
        {
            this.name = name;
            this.read = read;
            spec = ObservationSpec.Vector(size, type);
            numbers = new float[size];
        }

        /// <summary>Called once before each report.</summary>
        public Action OnUpdate { get; set; }

        /// <summary>Called after an episode's last report.</summary>
        public Action OnReset { get; set; }

        public string GetName() => name;
        public ObservationSpec GetObservationSpec() => spec;
        public CompressionSpec GetCompressionSpec() => CompressionSpec.Default();
        public byte[] GetCompressedObservation() => null;
        public void Update() => OnUpdate?.Invoke();
        public void Reset() => OnReset?.Invoke();

        public int Write(ObservationWriter writer)
        {
            read(numbers);
            writer.AddList(numbers);
            return numbers.Length;
        }
    }
}
