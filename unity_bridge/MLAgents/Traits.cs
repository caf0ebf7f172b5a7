using System.Collections.Generic;
using System.Linq;
using Unity.MLAgents.Sensors;
using UnityEngine;

namespace Duplex
{
    /// <summary>
    /// Reports to the trainer the numbers in which characters should differ. The policy never sees them.
    /// The config reads the trait NAME as {info: NAME}.
    /// </summary>
    [AddComponentMenu("Duplex/Traits")]
    [DisallowMultipleComponent]
    public sealed class Traits : SensorComponent
    {
        const string Prefix = "zz_trait_"; // sorts after the game's sensors, so that theirs keep their places

        [Tooltip("One name for each trait, as the config has it.")]
        public string[] names = new string[0];

        readonly Dictionary<string, Trait> traits = new Dictionary<string, Trait>();

        /// <summary>Sets a level, such as speed or distance, which holds until it is set again.</summary>
        public void Set(string trait, float value) => Find(trait).Level = value;

        /// <summary>Counts an event, such as a shot fired. Each decision reports those since the last.</summary>
        public void Add(string trait, float amount = 1) => Find(trait).Counting += amount;

        public override ISensor[] CreateSensors() => names.Distinct().Select(CreateSensor).ToArray();

        ISensor CreateSensor(string traitName)
        {
            var trait = Find(traitName);
            return new NumberSensor(Prefix + traitName, 1, ObservationType.Default, trait.Write)
            {
                OnUpdate = trait.CloseCount,
                OnReset = trait.CloseCount,
            };
        }

        Trait Find(string traitName)
        {
            if (traits.TryGetValue(traitName, out var trait))
                return trait;
            if (!names.Contains(traitName))
                throw new CastException($"{name} has no trait '{traitName}'. Add it to the Traits component's names.");
            return traits[traitName] = new Trait();
        }

        sealed class Trait
        {
            public float Level, Counting;
            float counted;

            public void Write(float[] numbers) => numbers[0] = Level + counted;

            public void CloseCount()
            {
                counted = Counting;
                Counting = 0;
            }
        }
    }
}
