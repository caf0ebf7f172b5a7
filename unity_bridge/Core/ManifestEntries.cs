using System.Collections.Generic;
using System.Linq;

namespace Duplex
{
    /// <summary>An entry of the manifest that designers refer to by name.</summary>
    public interface INamed
    {
        string Name { get; }
    }

    public sealed class Character : INamed
    {
        public string Name { get; internal set; }
        public IReadOnlyList<float> Personality { get; internal set; }

        /// <summary>For each measured dial, the trait in the game's units at each of the dial's settings.</summary>
        public IReadOnlyDictionary<string, float[]> DialValues { get; internal set; }

        /// <summary>For each measured dial, whether it moves this character.</summary>
        public IReadOnlyDictionary<string, bool?> DialWorks { get; internal set; }
    }

    /// <summary>Two characters whose even blend was measured under the quality floor.</summary>
    public sealed class WeakBlend
    {
        public IReadOnlyList<string> Characters { get; internal set; }
        public float Quality { get; internal set; }
    }

    public sealed class Dial : INamed
    {
        public string Name { get; internal set; }
        public int Index { get; internal set; }

        /// <summary>Whether it moves every measured character. Null if it was not measured.</summary>
        public bool? Works { get; internal set; }

        public IReadOnlyList<float> Settings { get; internal set; }
    }

    /// <summary>A number from Low to High, or one of Choices.</summary>
    public sealed class Context : INamed
    {
        public string Name { get; internal set; }
        public int Index { get; internal set; }
        public float Low { get; internal set; }
        public float High { get; internal set; }

        /// <summary>Null for a number.</summary>
        public string[] Choices { get; internal set; }
    }

    /// <summary>An input or output of the model. The shape is one NPC's.</summary>
    public sealed class Port : INamed
    {
        internal Port(string name, string role, int[] shape, bool whole, Limits limits)
        {
            Name = name;
            Role = role;
            Shape = shape;
            Size = shape.Aggregate(1, (size, length) => size * length);
            Whole = whole;
            Limits = limits;
        }

        public string Name { get; }

        /// <summary>What it carries: observation, personality, context, action and so on.</summary>
        public string Role { get; }

        public IReadOnlyList<int> Shape { get; }
        public int Size { get; }
        public bool Whole { get; }
        internal Limits Limits { get; }
    }

    /// <summary>An ML-Agents sensor. The name is null where any will do.</summary>
    public sealed class Sensor
    {
        public Sensor(string name, int[] shape)
        {
            Name = name;
            Shape = shape;
        }

        public string Name { get; }
        public IReadOnlyList<int> Shape { get; }

        public override string ToString() => $"{Name ?? "a sensor"} [{string.Join(", ", Shape)}]";
    }

    /// <summary>One NPC's inputs and the outputs that they must give, by tensor name.</summary>
    public sealed class Reference
    {
        public IReadOnlyDictionary<string, float[]> Inputs { get; internal set; }
        public IReadOnlyDictionary<string, float[]> Outputs { get; internal set; }
    }

    public static class NamedExtensions
    {
        /// <summary>The entry of this name. Otherwise the error lists the names of this kind.</summary>
        public static T Named<T>(this IReadOnlyList<T> entries, string name, string kind) where T : INamed
        {
            for (var i = 0; i < entries.Count; i++)
                if (entries[i].Name == name)
                    return entries[i];
            throw CastException.Unknown(kind, name, entries.Select(entry => entry.Name));
        }
    }
}
