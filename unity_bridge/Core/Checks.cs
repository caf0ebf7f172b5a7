using System;
using System.Collections.Generic;
using System.Linq;

namespace Duplex
{
    /// <summary>Catches, before play, the mistakes that would only show as an NPC that plays badly.</summary>
    public static class Checks
    {
        const float Drift = 1e-4f; // relative, since engines round differently
        const string SameExport = "Use the model and the manifest of one export.";

        /// <summary>Throws unless these are the manifest's inputs. Shapes leave out the number of NPCs.</summary>
        public static void CheckInputs(this Manifest cast, IReadOnlyDictionary<string, int[]> shapes)
        {
            var expected = Describe(cast.Inputs.Select(port => new Sensor(port.Name, port.Shape.ToArray())));
            var found = Describe(shapes.Select(input => new Sensor(input.Key, input.Value)));
            if (found != expected)
                throw new CastException($"The model takes {found}, but its manifest says {expected}. {SameExport}");
        }

        /// <summary>Throws unless the network turns the manifest's reference inputs into their outputs.</summary>
        public static void CheckReferences(this Manifest cast, INetwork network)
        {
            foreach (var reference in cast.References)
            {
                foreach (var port in cast.Inputs)
                    network.SetInput(port, reference.Inputs[port.Name], 1);
                network.Run();
                foreach (var output in reference.Outputs)
                {
                    var found = new float[output.Value.Length];
                    network.GetOutput(cast.Outputs.Named(output.Key, "output"), found, 1);
                    for (var i = 0; i < found.Length; i++)
                        if (!(Math.Abs(found[i] - output.Value[i]) <= cast.Tolerance + Drift * Math.Abs(found[i])))
                            throw new CastException(
                                $"The model's {output.Key} is {found[i]} where its manifest expects " +
                                $"{output.Value[i]}. {SameExport}");
                }
            }
        }

        /// <summary>
        /// Throws unless an agent's sensors, in ML-Agents' order, start with those that the model reads.
        /// ML-Agents matches them by position alone, and ignores any that follow.
        /// </summary>
        public static void CheckSensors(this Manifest cast, IReadOnlyList<Sensor> sensors)
        {
            for (var i = 0; i < cast.Sensors.Count; i++)
            {
                var expected = cast.Sensors[i];
                var found = i < sensors.Count ? sensors[i] : null;
                if (found != null && StandsFor(found, expected, cast.Sensors, sensors)
                    && expected.Shape.SequenceEqual(found.Shape))
                    continue;
                throw new CastException(
                    $"Sensor {i} should be {expected}, but is {found?.ToString() ?? "missing"}. " +
                    $"The model reads: {string.Join(", ", cast.Sensors)}. " +
                    $"The agent has: {string.Join(", ", sensors)}. " +
                    "ML-Agents sorts sensors by name, so add, remove, rename or resize them until the lists agree.");
            }
        }

        // Teams often mirror a sensor under their own colour, so one of the game's may have been renamed.
        static bool StandsFor(Sensor found, Sensor expected, IEnumerable<Sensor> model, IEnumerable<Sensor> agent) =>
            expected.Name == null || expected.Name == found.Name
            || !(expected.Name.StartsWith("zz") || found.Name.StartsWith("zz")
                || model.Any(sensor => sensor.Name == found.Name) || agent.Any(sensor => sensor.Name == expected.Name));

        static string Describe(IEnumerable<Sensor> inputs) =>
            string.Join(", ", inputs.OrderBy(input => input.Name, StringComparer.Ordinal));
    }
}
